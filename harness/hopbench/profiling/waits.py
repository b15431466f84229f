"""How long a script waited for one loader, from the recorder's events."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from hopbench.profiling.recorder import BATCH, END, EVENT

# A stall is a wait of at least this many seconds, and this many times a batch's usual wait and step together.
_STALL_SECONDS, _STALL_FACTOR = 0.1, 10


class _Event(NamedTuple):
    kind: int
    loop: int
    began: float
    returned: float
    finished: float
    cpu_at_begin: float
    cpu_at_finish: float

    @property
    def wait(self) -> float:
        return self.returned - self.began


@dataclass(frozen=True)
class Waits:
    """Times are in seconds. A step is what the script does between two batches."""

    epochs: int
    batches: int
    waiting: float  # in all
    stepping: float
    recording: float  # hopbench's own work in the script's process
    first_batch: float | None  # from the start of the first loop
    stalls: int
    longest_stall: float
    # These are means. They leave out the first epoch, with its warm-up, if there is a later whole one.
    wait_per_batch: float
    step_per_batch: float
    step_cpu_per_batch: float  # of all the process's threads
    batches_per_epoch: int
    epoch_seconds: float  # measured or, if no epoch was finished, extrapolated
    has_whole_epoch: bool


def read_waits(path: Path, length: int | None) -> Waits:
    """`length` is that of the loader, if it has one."""
    data = path.read_bytes()
    loops: dict[int, list[_Event]] = {}
    for event in map(_Event._make, EVENT.iter_unpack(data[: len(data) - len(data) % EVENT.size])):
        loops.setdefault(event.loop, []).append(event)
    used = [loop for loop in loops.values() if _num_batches(loop)]
    whole = [loop for loop in used if loop[-1].kind == END]
    typical = whole[1:] or whole or used

    startup = _mean([_startup_wait(loop) for loop in typical])
    later_wait = _mean([event.wait for loop in typical for event in loop[2:] if event.kind == BATCH])
    steps = [pair for loop in typical for pair in _steps(loop)]
    step = _mean([after.began - before.finished for before, after in steps])
    size = round(fmean(map(_num_batches, typical))) if whole else length or max(map(_num_batches, used), default=0)
    epoch_wait = startup + max(0, size - 1) * later_wait

    cycles = [after.returned - before.finished for loop in used for before, after in _steps(loop)]
    shortest_stall = max(_STALL_SECONDS, _STALL_FACTOR * median(cycles or [0]))
    stalls = [event.wait for loop in used for event in loop[2:] if event.wait > shortest_stall]
    return Waits(
        epochs=len(used),
        batches=sum(map(_num_batches, used)),
        waiting=sum(event.wait for loop in loops.values() for event in loop),
        stepping=sum(after.began - before.finished for loop in used for before, after in _steps(loop)),
        recording=sum(event.finished - event.returned for loop in loops.values() for event in loop),
        first_batch=used[0][0].wait + used[0][1].wait if used else None,
        stalls=len(stalls),
        longest_stall=max(stalls, default=0.0),
        wait_per_batch=epoch_wait / max(1, size),
        step_per_batch=step,
        step_cpu_per_batch=_mean([after.cpu_at_begin - before.cpu_at_finish for before, after in steps]),
        batches_per_epoch=size,
        epoch_seconds=epoch_wait + size * step,
        has_whole_epoch=bool(whole),
    )


def _num_batches(loop: list[_Event]) -> int:
    return sum(event.kind == BATCH for event in loop)


def _startup_wait(loop: list[_Event]) -> float:
    """The waits that come once per epoch: for the iterator, for the first batch, and for the workers to stop."""
    return sum(event.wait for number, event in enumerate(loop) if number < 2 or event.kind == END)


def _steps(loop: list[_Event]) -> list[tuple[_Event, _Event]]:
    return [(before, after) for before, after in pairwise(loop) if before.kind == BATCH]


def _mean(values: list[float]) -> float:
    return fmean(values) if values else 0.0
