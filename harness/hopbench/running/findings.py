"""The defects that `hopbench check` last found in each backend, kept so that `hopbench run` can footnote them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from hopbench.backends.registry import locate
from hopbench.conformance.suite import CHECKS
from hopbench.errors import HopbenchError
from hopbench.files import atomic_write
from hopbench.running.contenders import Contender
from hopkernels.cache import cache_folder


def _place(contender: Contender, versions: dict[str, str]) -> Path:
    identity = hashlib.sha256(json.dumps([contender.name, contender.python, versions], sort_keys=True).encode())
    with suppress(OSError, HopbenchError):
        if isinstance(source := locate(contender.name)[0], Path):  # a user's file has no version
            identity.update(source.read_bytes())
    return cache_folder() / "findings" / f"{identity.hexdigest()[:16]}.json"


def _outcomes(place: Path) -> dict[str, bool]:
    """For each check that was run, whether it showed a defect."""
    with suppress(OSError, ValueError):
        if isinstance(outcomes := json.loads(place.read_bytes()), dict):
            return outcomes
    return {}


def recall(contender: Contender, versions: dict[str, str]) -> list[str] | None:
    """The checks that showed a defect in these versions. None if none did, and not all were run here."""
    outcomes = _outcomes(_place(contender, versions))
    defects = [check.name for check in CHECKS if outcomes.get(check.name)]
    return defects if defects or all(check.name in outcomes for check in CHECKS) else None


def remember(contender: Contender, versions: dict[str, str], check: str, defect: bool) -> None:
    place = _place(contender, versions)
    with suppress(HopbenchError), atomic_write(place) as file:
        file.write(json.dumps(_outcomes(place) | {check: defect}).encode())
