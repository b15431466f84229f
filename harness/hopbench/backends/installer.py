"""Installs and removes what `hopbench peers` manages. An install holds a lock, is verified, and ends with a marker."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from hopbench.backends import conda_forge
from hopbench.backends.backend_info import why_it_fails
from hopbench.backends.conda_forge import InstallError, download_folder
from hopbench.backends.framework import Environment, Installation, Overlay
from hopbench.backends.overlays import build_overlay
from hopbench.backends.valgrind import Valgrind, why_callgrind_fails
from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopkernels.cache import unwritable
from hopsampler.errors import InputError, ResourceError

_log = logging.getLogger(__name__)


def install_all(targets: Sequence[Installation], show_progress: bool) -> None:
    """Install the targets. One that fails does not stop the others, and all failures are raised at the end."""
    problems = []
    for target in targets:
        try:
            install(target, show_progress)
        except (InstallError, ResourceError) as error:
            problems.append(str(error))
    if problems:
        raise InstallError(". ".join(problems))


def install(target: Installation, show_progress: bool) -> None:
    """Build a target unless it is installed. The downloads of an interrupted attempt are reused."""
    if isinstance(target, Overlay) and not target.base.executable:
        install(target.base, show_progress)
    with _locked(target):
        if target.executable:
            _log.info("%s is already installed", target.name)
            return
        shutil.rmtree(target.folder, ignore_errors=True)
        _build(target, show_progress)
        target.marker.touch()
        shutil.rmtree(download_folder(target), ignore_errors=True)
        _log.info("%s is installed", target.name)


def remove(target: Installation) -> bool:
    """Delete a target, complete or not. Returns False if there was nothing to delete."""
    folders = [folder for folder in (target.folder, download_folder(target)) if folder.exists()]
    if folders:
        with _locked(target):
            target.marker.unlink(missing_ok=True)
            for folder in folders:
                if folder.exists():  # another process may have removed it while we waited for the lock
                    shutil.rmtree(folder)
    return bool(folders)


def _build(target: Installation, show_progress: bool) -> None:
    """Fill the target's folder, and verify that its program works."""
    program = str(target.folder / "bin" / target.program)
    if isinstance(target, Valgrind):
        conda_forge.unpack(target, conda_forge.solve(target, target.specs), show_progress)
        _require_no_failure(target, why_callgrind_fails(program))
        return
    assert isinstance(target, Environment | Overlay)
    if isinstance(target, Overlay):
        build_overlay(target, show_progress)
    else:
        records = conda_forge.solve(target, target.specs, target.cuda, target.dropped)
        conda_forge.unpack(target, records, show_progress)
    _compile_bytecode(program, target)
    for backend in target.backends:
        _require_no_failure(target, why_it_fails(backend, program))


def _require_no_failure(target: Installation, cause: str | None) -> None:
    if cause:
        raise InstallError(f"{target.name} was installed but does not work ({cause}): {target.alternative}")


def _compile_bytecode(python: str, target: Installation) -> None:
    """Without bytecode, each of a peer's workers would spend seconds on imports, and that would be timed."""
    _log.info("compiling its modules")
    command = [python, "-I", "-m", "compileall", "-qq", "-j0", "-x", "/site-packages/.*/tests?/"]
    command += [str(library) for library in target.folder.glob("lib/python3.??")]
    with Child(command, os.environ, Timeouts()) as child, suppress(ChildLostError):
        child.receive()  # it never replies, so this waits until it exits


@contextmanager
def _locked(target: Installation) -> Iterator[None]:
    lock = FileLock(target.folder.with_name(f"{target.name}.lock"))
    try:
        target.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            _log.info("waiting for another process that is installing or removing %s", target.name)
            lock.acquire()
    except OSError as error:
        raise InputError(unwritable(target.folder.parent, error)) from error
    try:
        yield
    finally:
        lock.release()
