"""Print the lowest versions that pyproject.toml allows, as requirements for pip."""

import tomllib
from pathlib import Path

# Their older releases bring gigabytes more.
HEAVY = ("open3d", "torch")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["e57"]:
    if not requirement.startswith(HEAVY):
        print(requirement.replace(">=", "=="))
