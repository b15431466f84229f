"""`python -m tools.lowest_versions FOLDER` builds an environment with each dependency at its lowest declared version.

Torch comes from the `old-torch` environment, since PyPI's build of it brings gigabytes of CUDA libraries.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from hopbench.backends.interpreters import interpreter

ROOT = Path(__file__).resolve().parents[1]
# What the quick tests import, besides hopbench's own dependencies.
_TEST_PACKAGES = re.compile(r"(asv|hypothesis|import-linter|pymetis|pytest-(timeout|xdist)|playwright|triton)\b")


def main(folder: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    bounds = [*project["dependencies"], *extras["pyg"], *extras["pytest"]]
    pins = [bound.replace(">=", "==") for bound in bounds if not bound.startswith("torch>")]
    subprocess.run([sys.executable, "-m", "hopbench", "peers", "install", "old-torch"], check=True)
    subprocess.run([interpreter("old-torch"), "-m", "venv", "--clear", "--system-site-packages", folder], check=True)
    install = [f"{folder}/bin/python", "-m", "pip", "install", "--quiet", "--no-compile", "--editable", str(ROOT)]
    subprocess.run([*install, *pins, *filter(_TEST_PACKAGES.match, extras["dev"])], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
