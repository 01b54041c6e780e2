"""python -m edgeseg, which is how torchrun starts it."""

from .cli.main import script

script()
