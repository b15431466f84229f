"""The defects that `hopbench check` last found in each backend, kept so that `hopbench run` can footnote them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from hopbench.errors import HopbenchError
from hopbench.files import atomic_write
from hopbench.running.contenders import Contender
from hopkernels.cache import cache_folder


def _place(contender: Contender, versions: dict[str, str]) -> Path:
    identity = json.dumps([contender.name, contender.python, versions], sort_keys=True)
    return cache_folder() / "findings" / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"


def recall(contender: Contender, versions: dict[str, str]) -> list[str] | None:
    """The checks that showed a defect in these versions, or None if they were never checked here."""
    with suppress(OSError, ValueError):
        if isinstance(checks := json.loads(_place(contender, versions).read_bytes()), list):
            return list(map(str, checks))
    return None


def remember(contender: Contender, versions: dict[str, str], check: str, defect: bool) -> None:
    checks = [each for each in recall(contender, versions) or [] if each != check] + [check] * defect
    with suppress(HopbenchError), atomic_write(_place(contender, versions)) as file:
        file.write(json.dumps(checks).encode())
