"""Runs actionlint on the workflows. If none is on the path, it is installed from conda-forge, with shellcheck."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

SPECS = ("actionlint ==1.7.11", "shellcheck")
FOLDER = Path("build/actionlint").absolute()


async def install() -> None:
    records = await rattler.solve(["conda-forge"], SPECS, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, FOLDER, show_progress=False)


if __name__ == "__main__":
    os.environ["PATH"] += f"{os.pathsep}{FOLDER / 'bin'}"
    if not shutil.which("actionlint"):
        asyncio.run(install())
    sys.exit(subprocess.run(["actionlint", *sorted(Path(".github/workflows").glob("*.yml"))], check=False).returncode)
