"""Print pip constraints that hold each declared dependency to its lowest version."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (own for name, own in project["optional-dependencies"].items() if name != "dev")
for requirement in (item for own in (project["dependencies"], *extras) for item in own):
    if found := re.match(r"([\w-]+)>=([\d.]+)", requirement):
        print(f"{found[1]}=={found[2]}")
