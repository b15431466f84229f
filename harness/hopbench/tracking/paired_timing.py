"""Timing two sides against each other in fresh processes, again and again until each cell is settled."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hopbench.schema.results import TimingResult
from hopbench.timing.statistics import with_samples
from hopbench.tracking.cells import CellSettings
from hopbench.tracking.sides import Side, time_cells
from hopbench.tracking.slowdowns import MAX_PROCESSES
from hopsampler.errors import counted

ROUNDS = 16
SECONDS = 0.64  # for all the rounds of one process

# The old side's result and the new side's.
Pair = tuple[TimingResult, TimingResult]
# Called with what is about to be done.
Progress = Callable[[str], None]


def time_until_settled(
    old: Side,
    new: Side,
    cells: Sequence[CellSettings],
    is_settled: Callable[[Pair], bool],
    progress: Progress,
    timing_of: Callable[[TimingResult], TimingResult] = lambda result: result,
) -> list[Pair]:
    """Each cell's results, with the rounds of all its processes. A cell that is not timed on both sides is settled.

    `timing_of` can put another of a process's times in place of its rounds.
    """
    pairs: dict[int, Pair] = {}
    due = list(range(len(cells)))
    for attempt in range(MAX_PROCESSES):
        if not due:
            break
        progress(f"timing {counted(len(due), 'cell')}{' again' if attempt else ''} on each side")
        # Whichever side starts first may get better memory, so they alternate in that too.
        order = -1 if attempt % 2 else 1
        timed = time_cells([old, new][::order], [cells[number] for number in due], ROUNDS, SECONDS)
        for number, results in zip(due, timed, strict=True):
            latest = _with_paired_rounds(*map(timing_of, results[::order]))
            pairs[number] = combined(pairs[number], latest) if attempt else latest
        due = [number for number in due if _is_timed(pairs[number]) and not is_settled(pairs[number])]
    return [pairs[number] for number in range(len(cells))]


def _is_timed(pair: Pair) -> bool:
    return all(result.is_timed for result in pair)


def _with_paired_rounds(old: TimingResult, new: TimingResult) -> Pair:
    """A slow cell skips its later rounds, so only the rounds that both sides ran are kept."""
    if not _is_timed((old, new)):
        return old, new
    num_rounds = min(len(old.samples), len(new.samples))

    def cut(result: TimingResult) -> TimingResult:
        return replace(with_samples(result, result.samples[:num_rounds]), rounds_per_process=[num_rounds])

    return cut(old), cut(new)


def combined(earlier: Pair, later: Pair) -> Pair:
    """The rounds of both attempts. A side's bad verdict stands, even if its other processes were fine."""
    if not _is_timed(later):
        old, new = (second if not second.is_timed else first for first, second in zip(earlier, later, strict=True))
        return old, new

    def join(first: TimingResult, second: TimingResult) -> TimingResult:
        joined = with_samples(first if first.is_bad else second, first.samples + second.samples)
        return replace(joined, wave=first.wave, rounds_per_process=first.rounds_per_process + second.rounds_per_process)

    return join(earlier[0], later[0]), join(earlier[1], later[1])
