"""The asv environment type `hopbench`, which runs the suites under asv's own interpreter.

asv's other types would install torch and hopbench again, which takes gigabytes. This one installs nothing. It only
tells the suites which commit is due, and they build it as the gate does.
"""

import os
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import Environment

from hopbench.tracking.git import Repository
from hopsampler.errors import HopbenchError

# Their versions are part of the environment's name, so an upgrade starts new series and is not blamed on a commit.
_NAMING_PACKAGES = ("numba", "numpy", "torch")


class HopbenchEnvironment(Environment):  # type: ignore[misc]
    tool_name = "hopbench"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: dict[str, str], tagged_env_vars: dict[Any, str]) -> None:
        own_python = f"{sys.version_info.major}.{sys.version_info.minor}"
        if requirements or python != own_python:
            raise util.UserError(
                "the environment type hopbench uses the packages that are installed beside asv: "
                "remove `pythons` and the requirements in `matrix` from asv.conf.json"
            )
        self._requirements = {}
        for package in _NAMING_PACKAGES:
            with suppress(PackageNotFoundError):
                self._requirements[package] = version(package).partition("+")[0]
        self._commit: str | None = None
        self._repository_folder = Path(conf.repo).absolute()
        super().__init__(conf, python, self._requirements, tagged_env_vars)

    @property
    def installed_commit_hash(self) -> str | None:
        return self._commit

    def create(self) -> None:
        try:
            is_shallow = Repository.around(self._repository_folder).is_shallow
        except HopbenchError as error:
            raise util.UserError(str(error)) from None
        if is_shallow:
            raise util.UserError("in a shallow clone, asv would lose the history: run `git fetch --unshallow`")
        os.makedirs(self._path, exist_ok=True)

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self._commit = commit_hash
        self._set_commit_hash(commit_hash)

    def run(self, args: list[str], **options: Any) -> Any:
        options["env"] = {**options.get("env", os.environ), **self._global_env_vars}
        return util.check_output([sys.executable, *args], **options)
