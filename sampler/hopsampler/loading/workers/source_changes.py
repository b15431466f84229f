"""Detects edits to source files. A newly spawned worker would run the edited code, while the others run the old."""

import os
import sys
import sysconfig
from contextlib import suppress


class SourceSnapshot:
    """The modification time and size of every imported module, apart from the standard library and site-packages."""

    def __init__(self) -> None:
        install_folders = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
        # Reading `__dict__` avoids triggering a lazy module's `__getattr__`.
        paths = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        self._signatures = {
            path: _signature(path) for path in paths if isinstance(path, str) and not path.startswith(install_folders)
        }

    def changed_file(self) -> str | None:
        """The path of a file that has changed since the snapshot, if any has."""
        return next((path for path, signature in self._signatures.items() if _signature(path) != signature), None)


def _signature(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size
    return None
