"""Solves and unpacks conda-forge packages through rattler, which needs neither conda nor root."""

import asyncio
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

from hopbench.backends.framework import SNAPSHOT, Installation
from hopkernels.cache import CACHE_VARIABLE
from hopsampler.errors import HopbenchError, ResourceError, counted
from hopsampler.system.limits import format_bytes

_log = logging.getLogger(__name__)
# An unpacked environment and its downloads together take up to this many times the size of the downloads.
_DISK_PER_DOWNLOADED_BYTE = 7
# The CUDA version to solve for when this machine has no driver, as on a cluster's login node.
_ASSUMED_CUDA = "12.9"


class InstallError(HopbenchError):
    """An environment or a tool could not be installed."""


def download_folder(target: Installation) -> Path:
    return target.folder.with_name(f"{target.name}.downloads")


def solve(target: Installation, specs: Sequence[str], cuda: bool = False, dropped: tuple[str, ...] = ()) -> list[Any]:
    """The package records that `specs` need, from before `SNAPSHOT` if possible. See `Environment` for the rest."""
    _log.info("solving %s: %s", target.name, ", ".join(specs))
    with _reporting_failures(target):
        return _without_dropped(asyncio.run(_solve(target, specs, cuda)), specs, dropped)


def unpack(target: Installation, records: Sequence[Any], show_progress: bool) -> None:
    """Download these packages and unpack them in the target's folder."""
    import rattler

    download_bytes = sum(record.size or 0 for record in records)
    needed_bytes = _DISK_PER_DOWNLOADED_BYTE * download_bytes
    free_bytes = shutil.disk_usage(target.folder.parent).free
    if free_bytes < needed_bytes:
        raise ResourceError(
            f"{target.name} needs about {format_bytes(needed_bytes)} of disk and {format_bytes(free_bytes)} is "
            f"free: free some, or set {CACHE_VARIABLE} to a folder on another disk"
        )
    _log.info("downloading and unpacking %s, %s", counted(len(records), "package"), format_bytes(download_bytes))
    with _reporting_failures(target):
        asyncio.run(
            rattler.install(
                list(records),
                target.folder,
                cache_dir=download_folder(target) / "packages",
                execute_link_scripts=False,
                show_progress=show_progress,
            )
        )


@contextmanager
def _reporting_failures(target: Installation) -> Iterator[None]:
    try:
        yield
    except HopbenchError:
        raise
    except Exception as error:
        problem = f"cannot install {target.name} from conda-forge ({shorten(str(error), 500)})"
        raise InstallError(f"{problem}: check the network, or {target.alternative}") from error


async def _solve(target: Installation, specs: Sequence[str], cuda: bool) -> list[Any]:
    import rattler
    from rattler.exceptions import SolverError

    attempt = partial(
        rattler.solve,
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=download_folder(target) / "index"),
        virtual_packages=_virtual_packages(cuda),
    )
    try:
        day = datetime.fromisoformat(SNAPSHOT).replace(tzinfo=UTC)
        return await attempt(exclude_newer=day, timestamp_policy="allow-missing")
    except SolverError:
        _log.info("no solution has only packages from before %s, so newer dependencies are tried", SNAPSHOT)
    try:
        return await attempt()
    except SolverError as error:
        cause = shorten(str(error), 800)
        raise InstallError(
            f"conda-forge has no {target.name} for this machine ({cause}): {target.alternative}"
        ) from error


def _virtual_packages(cuda: bool) -> list[Any]:
    """This machine as the solver should see it: with a CUDA driver if and only if `cuda` is set."""
    import rattler

    detected = rattler.VirtualPackage.detect()
    without_driver = [package for package in detected if package.into_generic().name.normalized != "__cuda"]
    if not cuda:
        return without_driver
    if len(without_driver) < len(detected):
        return detected
    return rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides(cuda=rattler.Override.string(_ASSUMED_CUDA)))


def _without_dropped(records: Sequence[Any], specs: Sequence[str], dropped: tuple[str, ...]) -> list[Any]:
    """The records that the specs depend on, directly or not, other than through a dropped package."""
    import rattler

    by_name = {record.name.normalized: record for record in records}
    needed: dict[str, Any] = {}
    wanted = list(specs)
    for spec in wanted:  # the list grows as dependencies are found
        name = rattler.MatchSpec(spec).name.normalized
        if name in by_name and name not in needed and not name.startswith(dropped):
            needed[name] = by_name[name]
            wanted += by_name[name].depends
    return list(needed.values())
