"""Built copies of a project: one of a commit, or one of the working tree. The user's own files are only read."""

import json
import logging
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from hopbench.backends.backend_info import python_of
from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopbench.tracking.git import environment_without_git
from hopbench.tracking.project import Project, file_of
from hopsampler.errors import InputError

_log = logging.getLogger(__name__)

_DEFAULT_PATH = (".", "src")
_PIP_INSTALL = (
    f'{shlex.quote(sys.executable)} -m pip --python "$PYTHON" install --disable-pip-version-check --no-deps '
    '--target "$INSTALL_DIR" .'
)
# A build is hung if it uses no CPU for ten minutes, which leaves time for a download, or if it takes six hours.
_BUILD_TIMEOUTS = Timeouts(deadline=600.0, limit=6 * 3600.0)


class UnusableTreeError(InputError):
    """A copy cannot be built or measured. The message names it."""


@dataclass(frozen=True)
class Tree:
    project: Project
    name: str  # for messages, as in "the base"
    root: Path  # everything of this copy is inside it
    folder: Path  # the project's folder in it
    import_path: tuple[Path, ...]

    @classmethod
    def in_place(cls, project: Project) -> "Tree":
        """The working tree itself, for when the user has built and installed it."""
        folders = tuple(project.folder / entry for entry in project.settings.path or _DEFAULT_PATH)
        return cls(project, "the working tree", project.folder, project.folder, folders)

    @property
    def python_path(self) -> str:
        return os.pathsep.join(map(str, self.import_path))

    @property
    def is_copy(self) -> bool:
        return self.folder != self.project.folder


def build_tree(project: Project, backend: str, commit: str | None, root: Path, name: str) -> Tree:
    """Copy a commit, or the working tree for None, into `root`, and build it. A finished copy of a commit is reused."""
    settings, repository = project.settings, project.repository
    command, path = settings.build, tuple(settings.path or _DEFAULT_PATH)
    if command is None and settings.path is None and not file_of(backend):
        command, path = _PIP_INSTALL, ()
    folder = root / "source" / project.folder.relative_to(repository.root)
    install_folder = root / "installed"
    tree = Tree(project, name, root, folder, (install_folder, *(folder / entry for entry in path)))

    python = python_of(backend) if command else None
    marker, recipe = root / "built.json", json.dumps([commit, command, python])
    if commit and marker.is_file() and marker.read_text() == recipe:
        return tree
    shutil.rmtree(root, ignore_errors=True)
    try:
        if commit:
            repository.copy_commit(commit, root / "source")
        else:
            repository.copy_working_tree(root / "source")
    except InputError as error:
        raise UnusableTreeError(f"{name} cannot be copied: {error}") from None
    if not folder.is_dir():
        raise UnusableTreeError(f"{name} has no folder {project.folder.name}")
    install_folder.mkdir()
    if command and python:
        _run_build(tree, command, {"PYTHON": python, "INSTALL_DIR": str(install_folder)})
    marker.write_text(recipe)
    return tree


def _run_build(tree: Tree, command: str, variables: dict[str, str]) -> None:
    _log.info("building %s", tree.name, extra={"passing": True})
    script = f"cd {shlex.quote(str(tree.folder))}\n{command}"
    with Child(["sh", "-ec", script], environment_without_git() | variables, _BUILD_TIMEOUTS) as child:
        try:
            return child.dismiss()
        except ChildLostError as error:
            cause = error.reason.removeprefix("the process ")
        output = child.process_group.output
    log = tree.project.repository.git_path("hopbench/build.log")
    log.parent.mkdir(exist_ok=True)
    log.write_text(f"$ {command}\n{output}\n", encoding="utf-8", errors="backslashreplace")
    raise UnusableTreeError(
        f"the build of {tree.name} {cause}{_telling_line(output)}. Its output is in {log}. "
        "If the command is at fault, set build in [tool.hopbench]"
    )


def _telling_line(output: str) -> str:
    """The last line that names an error, or else the last line. pip ends with advice."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if "Error:" in line or "error:" in line.lower()]
    specific = [line for line in errors if "Error:" in line]
    return "".join(f" ({line[:200]})" for line in (specific or errors or lines)[-1:])
