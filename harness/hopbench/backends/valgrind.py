"""Finds Valgrind, under which instructions are counted, and declares the copy that hopbench can install."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hopbench.backends.framework import SNAPSHOT, Installation

INSTALL_COMMAND = "hopbench peers install valgrind"
_TRIAL_SECONDS = 120


@dataclass(frozen=True)
class Valgrind(Installation):
    specs: tuple[str, ...]  # conda match specs
    program = "valgrind"

    @property
    def pins(self) -> tuple[object, ...]:
        return self.specs, SNAPSHOT

    @property
    def alternative(self) -> str:
        return "put your system's valgrind on the path"


VALGRIND = Valgrind("valgrind", specs=("valgrind ==3.27.1",))


def find_valgrind() -> str | None:
    """The path of the `valgrind` program, or None if it is not installed. The cache's copy comes before the path's."""
    return VALGRIND.executable or shutil.which("valgrind")


def why_callgrind_fails(valgrind: str) -> str | None:
    """What goes wrong when this Valgrind counts the instructions of a trivial program, or None."""
    with tempfile.TemporaryDirectory() as folder:
        command = [valgrind, "--quiet", "--tool=callgrind", "--callgrind-out-file=counts", "/bin/sh", "-c", ":"]
        try:
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=_TRIAL_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if done.returncode:
            return done.stderr.strip().partition("\n")[0] or f"it exited with status {done.returncode}"
        counts = Path(folder, "counts")
        return None if counts.is_file() and b"\nsummary: " in counts.read_bytes() else "it wrote no instruction count"
