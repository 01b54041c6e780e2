"""Print the lowest versions that pyproject.toml allows, as requirements for pip."""

import tomllib
from pathlib import Path

# Each weighs a gigabyte or more with what it brings, too much to install twice.
HEAVY = ("open3d", "torch")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["e57"]:
    if not requirement.startswith(HEAVY):
        print(requirement.replace(">=", "=="))
