"""How a process is started for counting, and which cells and machines allow it.

A change to what is counted, or to these settings, must raise `tracking.versions.COUNTING`.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hopbench.backends.valgrind import INSTALL_COMMAND, find_valgrind
from hopbench.schema.cell import Cell
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import temporary_folder
from hopbench.timing.counting.callgrind import DUMPS_VARIABLE

COUNTABLE = "one thread, no workers, one rank and no GPU"
# Counted code runs about this many times slower.
_SLOWDOWN = 50

_REPEATABLE = {
    "PYTHONHASHSEED": "0",
    # Idle threads spin, and would be counted.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Valgrind lacks AVX-512. A fixed target also lets it load the kernels that the rehearsal compiled.
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}


@dataclass(frozen=True)
class Launch:
    launcher: list[str]  # a command that executes the one that follows it
    variables: dict[str, str]
    timeouts: Timeouts


def is_countable(cell: Cell) -> bool:
    return cell.threads == 1 and not (cell.workers or cell.is_distributed or cell.place.uses_gpu)


def why_no_counts() -> str | None:
    """Why this machine cannot count instructions, with the fix, or None."""
    if platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text().split():
        return "counting instructions needs an x86-64 CPU with AVX2: use another machine"
    return None if find_valgrind() else f"counting instructions needs Valgrind: run `{INSTALL_COMMAND}`"


def rehearsal(timeouts: Timeouts) -> Launch:
    """The same work outside Valgrind. It fills the caches of compiled code, which would take minutes under it."""
    return Launch([], _REPEATABLE, timeouts)


@contextmanager
def under_valgrind(timeouts: Timeouts) -> Iterator[Launch]:
    valgrind = find_valgrind()
    assert valgrind
    with temporary_folder() as folder:
        options = [
            "--tool=callgrind",
            "--command-line-only=yes",  # a user's .valgrindrc could change what is counted
            "--quiet",
            "--instr-atstart=no",
            "--vgdb=no",
            "--dump-line=no",
            f"--callgrind-out-file={folder.replace('%', '%%')}/%p",
        ]
        patient = Timeouts(timeouts.deadline, _SLOWDOWN * timeouts.limit)
        yield Launch([valgrind, *options], _REPEATABLE | {DUMPS_VARIABLE: folder}, patient)
