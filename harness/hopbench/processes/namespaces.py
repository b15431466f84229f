"""The starts of commands that are to run in private namespaces, and whether this system allows those."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# The size of a private /dev/shm that is not meant to run short. A tmpfs takes memory only for what is in it.
AMPLE = 16 << 30
_SCRIPT = (sys.executable, "-I", "-S", str(Path(__file__).with_name("isolate.py")))


def isolating(shared_bytes: int = AMPLE, network: bool = False) -> list[str]:
    """With a /dev/shm of its own and, if asked, a network of only loopback."""
    return [*_SCRIPT, f"shm={shared_bytes}{',net' * network}"]


def joining(pid: int) -> list[str]:
    """In the namespaces of a process that was started with `isolating`."""
    return [*_SCRIPT, f"join={pid}"]


@cache
def no_namespace(network: bool = False) -> str | None:
    """Why `isolating` cannot work here, or None."""
    if any(Path(path).resolve().is_relative_to("/dev/shm") for path in (sys.prefix, __file__, tempfile.gettempdir())):
        return "a private /dev/shm would hide hopbench's own files"
    command = [*isolating(network=network), sys.executable, "-I", "-S", "-c", ""]
    tried = subprocess.run(command, capture_output=True, text=True)
    last_words, kind = (tried.stderr.strip().splitlines() or ["it failed"])[-1], "network" if network else "mount"
    return f"there is no private {kind} namespace here: {last_words}" if tried.returncode else None
