"""Building and removing the peers' environments, from conda-forge, with no conda program."""

import asyncio
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

from filelock import FileLock, Timeout

from hopbench.backends.environments import SNAPSHOT, Environment
from hopbench.errors import HopbenchError, InputError, ResourceError
from hopbench.processes.limits import format_bytes
from hopbench.processes.supervisor import Child, ChildLostError, Patience
from hopbench.running.environment import ask_child
from hopkernels.cache import CACHE_VARIABLE, unwritable

_log = logging.getLogger(__name__)
# Unpacked, with the downloads beside it, an environment takes up to this many times its download.
_GROWTH = 7
# The driver to solve for where this machine has none, as on a cluster's login node.
_ASSUMED_CUDA = "12.9"


class InstallError(HopbenchError):
    """A peer's environment could not be built."""


def install_all(environments: Sequence[Environment], show_progress: bool) -> None:
    """Install each. One that fails does not keep the others from being installed."""
    problems = []
    for environment in environments:
        try:
            install(environment, show_progress)
        except (InstallError, ResourceError) as error:
            problems.append(str(error))
    if problems:
        raise InstallError(". ".join(problems))


def install(environment: Environment, show_progress: bool) -> None:
    """Build an environment unless it is there. What an interrupted attempt downloaded is used again."""
    with _locked(environment):
        if environment.python:
            _log.info("%s is installed already", environment.name)
            return
        shutil.rmtree(environment.folder, ignore_errors=True)
        try:
            asyncio.run(_build(environment, show_progress))
        except HopbenchError:
            raise
        except Exception as error:
            cause = shorten(str(error), 500)
            problem = f"cannot install {environment.name} from conda-forge ({cause})"
            raise InstallError(f"{problem}: check the network, or {_own(environment)}") from error
        python = str(environment.folder / "bin" / "python")
        _compile(python, environment)
        for backend in environment.backends:
            reply = ask_child(python, {"do": "load", "backend": backend}, Patience())
            if "error" in reply:
                raise InstallError(f"{environment.name} was installed but does not work: {reply['error']}")
        environment.marker.touch()
        shutil.rmtree(_downloads(environment), ignore_errors=True)
        _log.info("%s is installed", environment.name)


def remove(environment: Environment) -> bool:
    """Delete an environment, whole or partial. False if there was none."""
    folders = [folder for folder in (environment.folder, _downloads(environment)) if folder.exists()]
    if folders:
        with _locked(environment):
            environment.marker.unlink(missing_ok=True)
            for folder in filter(lambda folder: folder.exists(), folders):
                shutil.rmtree(folder)
    return bool(folders)


def _compile(python: str, environment: Environment) -> None:
    """Without bytecode, each of a peer's workers would spend seconds on imports, and that would be timed."""
    _log.info("compiling its modules")
    command = [python, "-I", "-m", "compileall", "-qq", "-j0", "-x", "/site-packages/.*/tests?/"]
    with (
        Child([*command, *map(str, environment.folder.glob("lib/python3.??"))], os.environ, Patience()) as child,
        suppress(ChildLostError),
    ):
        child.receive()  # it never replies, so this waits for its end


def _own(environment: Environment) -> str:
    return f"bring your own with --backend {environment.backends[0]}=PATH/bin/python"


def _downloads(environment: Environment) -> Path:
    return environment.folder.with_name(f"{environment.name}.downloads")


@contextmanager
def _locked(environment: Environment) -> Iterator[None]:
    lock = FileLock(environment.folder.with_name(f"{environment.name}.lock"))
    try:
        environment.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            _log.info("waiting for another process that is installing or removing %s", environment.name)
            lock.acquire()
    except OSError as error:
        raise InputError(unwritable(environment.folder.parent, error)) from error
    try:
        yield
    finally:
        lock.release()


async def solve(environment: Environment) -> list[Any]:
    """The packages of an environment."""
    import rattler
    from rattler.exceptions import SolverError

    driver = rattler.VirtualPackageOverrides(cuda=rattler.Override.string(_ASSUMED_CUDA))
    machine = rattler.VirtualPackage.detect()
    if environment.cuda and all(package.into_generic().name.normalized != "__cuda" for package in machine):
        machine = rattler.VirtualPackage.detect(driver)
    attempt = partial(
        rattler.solve,
        ["conda-forge"],
        environment.specs,
        gateway=rattler.Gateway(cache_dir=_downloads(environment) / "index"),
        virtual_packages=[
            package for package in machine if environment.cuda or package.into_generic().name.normalized != "__cuda"
        ],
    )
    try:
        day = datetime.fromisoformat(SNAPSHOT).replace(tzinfo=UTC)
        records = await attempt(exclude_newer=day, timestamp_policy="allow-missing")
    except SolverError:
        _log.info("no solution has only packages from before %s, so newer dependencies are tried", SNAPSHOT)
        try:
            records = await attempt()
        except SolverError as error:
            cause = shorten(str(error), 800)
            raise InstallError(
                f"conda-forge has no {environment.name} for this machine ({cause}): {_own(environment)}"
            ) from error
    return _needed(records, environment)


def _needed(records: Sequence[Any], environment: Environment) -> list[Any]:
    """The records that the specs reach without going through a dropped package."""
    import rattler

    by_name = {record.name.normalized: record for record in records}
    needed: dict[str, Any] = {}
    specs = list(environment.specs)
    for spec in specs:
        name = rattler.MatchSpec(spec).name.normalized
        if name in by_name and name not in needed and not name.startswith(environment.dropped):
            needed[name] = by_name[name]
            specs += by_name[name].depends
    return list(needed.values())


async def _build(environment: Environment, show_progress: bool) -> None:
    import rattler

    _log.info("solving %s: %s", environment.name, ", ".join(environment.specs))
    records = await solve(environment)
    download = sum(record.size or 0 for record in records)
    if (free := shutil.disk_usage(environment.folder.parent).free) < _GROWTH * download:
        raise ResourceError(
            f"{environment.name} needs about {format_bytes(_GROWTH * download)} of disk and {format_bytes(free)} is "
            f"free: free some, or set {CACHE_VARIABLE} to a folder on another disk"
        )
    _log.info("downloading and unpacking %d packages, %s", len(records), format_bytes(download))
    await rattler.install(
        records,
        environment.folder,
        cache_dir=_downloads(environment) / "packages",
        execute_link_scripts=False,
        show_progress=show_progress,
    )
