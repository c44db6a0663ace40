"""Print a constraint for pip that holds each dependency at the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
for requirement in dict.fromkeys([*project["dependencies"], *extras]):
    if bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement):
        print(f"{bound[1]}=={bound[2]}")
