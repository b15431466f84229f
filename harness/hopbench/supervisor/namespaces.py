"""Command prefixes that run a program in private namespaces through `isolate.py`, and a test of whether they work."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# The size of a private /dev/shm that should never fill up. A tmpfs uses memory only for its contents.
AMPLE_SHM_BYTES = 16 << 30
_SCRIPT = (sys.executable, "-I", "-S", str(Path(__file__).with_name("isolate.py")))


def isolating(shared_bytes: int = AMPLE_SHM_BYTES, network: bool = False) -> list[str]:
    """Return the prefix for a private /dev/shm and, with `network`, a private network that has only loopback."""
    return [*_SCRIPT, f"shm={shared_bytes},net" if network else f"shm={shared_bytes}"]


def joining(pid: int) -> list[str]:
    """Return the prefix for the namespaces of a process that was started with `isolating`."""
    return [*_SCRIPT, f"join={pid}"]


@cache
def namespace_error(network: bool = False) -> str | None:
    """Return why `isolating` cannot work on this system, or None if it can."""
    if any(Path(path).resolve().is_relative_to("/dev/shm") for path in (sys.prefix, __file__, tempfile.gettempdir())):
        return "a private /dev/shm would hide hopbench's own files"
    command = [*isolating(network=network), sys.executable, "-I", "-S", "-c", ""]
    attempt = subprocess.run(command, capture_output=True, text=True)
    if attempt.returncode == 0:
        return None
    error_lines = attempt.stderr.strip().splitlines() or ["it failed"]
    return f"there is no private {'network' if network else 'mount'} namespace here: {error_lines[-1]}"
