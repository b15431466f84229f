"""The defects that `hopbench check` last found in each backend, kept so that `hopbench run` can footnote them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.registry import locate
from hopbench.conformance.suite import CHECKS
from hopkernels.cache import cache_folder
from hopsampler.errors import HopbenchError, InputError, quote
from hopsampler.system.files import atomic_write


def _cache_file(backend: BackendInfo, versions: dict[str, str]) -> Path:
    identity = hashlib.sha256(json.dumps([backend.name, backend.python, versions], sort_keys=True).encode())
    with suppress(OSError, HopbenchError):
        if isinstance(source := locate(backend.name)[0], Path):  # a user's file has no version
            identity.update(source.read_bytes())
    return cache_folder() / "findings" / f"{identity.hexdigest()[:16]}.json"


def _outcomes(cache_file: Path) -> dict[str, bool]:
    """For each check that was run, whether it showed a defect."""
    with suppress(OSError, ValueError):
        if isinstance(outcomes := json.loads(cache_file.read_bytes()), dict):
            return outcomes
    return {}


def recall(backend: BackendInfo, versions: dict[str, str]) -> list[str] | None:
    """The checks that showed a defect in these versions. None if none did, but not all have been run here."""
    outcomes = _outcomes(_cache_file(backend, versions))
    defects = [check.name for check in CHECKS if outcomes.get(check.name)]
    return defects if defects or all(check.name in outcomes for check in CHECKS) else None


def remember(backend: BackendInfo, versions: dict[str, str], check: str, defect: bool) -> None:
    cache_file = _cache_file(backend, versions)
    with suppress(HopbenchError), atomic_write(cache_file) as file:
        file.write(json.dumps(_outcomes(cache_file) | {check: defect}).encode())


def require_known_excuses(backend: BackendInfo) -> None:
    """Refuse a backend that declares a difference, or no promise, for a check that does not exist."""
    known = {check.name for check in CHECKS}
    for name in (*backend.capabilities.differences, *backend.capabilities.unpromised):
        if name not in known:
            raise InputError(f"{backend.label} excuses {quote(name)}, which is no check: use a name from the table")
