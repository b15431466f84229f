"""Noticing that code has changed on disk. A new spawned worker would run the new code, and the others the old."""

import os
import sys
import sysconfig
from contextlib import suppress


class Sources:
    """The files of the imported modules that are not installed ones, as they are now."""

    def __init__(self) -> None:
        installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
        paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        self._states = {
            path: _state(path) for path in paths if isinstance(path, str) and not path.startswith(installed)
        }

    def changed(self) -> str | None:
        return next((path for path, state in self._states.items() if _state(path) != state), None)


def _state(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.stat(path)
        return found.st_mtime_ns, found.st_size
    return None
