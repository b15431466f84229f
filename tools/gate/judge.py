"""What the gate measures on the two sides, and what it makes of that."""

from pathlib import Path

from benchmarks import correctness, kernels, loader, typed
from benchmarks.fetch import cell_needs, check_needs
from hopbench.errors import HopbenchError, counted
from hopbench.records.comparison import THRESHOLD, Comparison, compare
from hopbench.records.identity import CELL, key_of
from hopbench.records.privacy import without_paths
from hopbench.report.comparison import markdown, show_comparison
from hopbench.report.terminal import console, say
from tools.gate.command import ROOT, SUMMARY, BadInputError, BrokenTreeError
from tools.gate.sides import BrokenSideError, Side, run_checks, time_cells

CELLS = (
    kernels.Uniform().cell(1, "new"),
    kernels.Uniform().cell(2, "all"),
    typed.Sampler().cell(1),
    loader.NoWorkers().cell(1),
    loader.Workers().cell(2, "fork"),
    loader.Workers().cell(2, "spawn"),
)
ROUNDS, SECONDS = 16, 1.6
# One process can be slow for all its life by bad luck. So a cell that is slower, or in doubt, is timed again
# in new processes, and judged on all its rounds.
ATTEMPTS = 3


def measure(base: Side, head: Side, threshold: float) -> Comparison:
    sides, progress = (base, head), console(stderr=True)
    compare(base.record, head.record, threshold)  # a bad threshold is refused before the work
    head.greet()
    base.greet()
    cells = [cell for cell in CELLS if cell_needs(cell) <= base.capabilities & head.capabilities]
    left_out = len(CELLS) - len(cells)
    for attempt in range(ATTEMPTS):
        if cells:
            say(progress, f"timing {counted(len(cells), 'cell')}{' again' * bool(attempt)} on each side", "dim")
            keys = time_cells(sides, cells, ROUNDS, SECONDS)
            changes = compare(base.record, head.record, threshold).changes
            again = {key_of(each.cell, CELL) for each in changes if each.outcome in ("slower", "inconclusive")}
            cells = [cell for cell, key in zip(cells, keys, strict=True) if key in again]
    say(progress, "running the conformance checks on each side", "dim")
    needs = {name: check_needs("native", name, version) for name, version in correctness.ALL.items()}
    run_checks({side: [name for name in needs if needs[name] <= side.capabilities] for side in sides})
    comparison = compare(base.record, head.record, threshold)
    if left_out:
        comparison.warnings.append(f"{counted(left_out, 'cell')} went untimed: one side lacks a capability")
    return comparison


def judge(tree: Path, commit: str, out: Path, threshold: float | None) -> int:
    """Compare the working tree with `commit`, whose sources are in `tree`. Gives the exit status."""
    with Side(tree) as base, Side(ROOT) as head:
        try:
            comparison = measure(base, head, THRESHOLD if threshold is None else threshold)
            base.record.extra["commit"] = commit
            base.record.save(out / "base.json")
            head.record.save(out / "head.json")
        except HopbenchError as error:
            raise BadInputError(str(error)) from None
        except BrokenSideError as error:
            cause = without_paths(str(error))
            if error.side is head:
                raise BrokenTreeError(cause) from None
            raise BadInputError(f"the base cannot be measured ({cause}): name another commit") from None
    (out / SUMMARY).write_text(markdown(comparison, commit[:12], "the working tree"), encoding="utf-8")
    show_comparison(console(), comparison)
    say(console(), f"The summary is in {out / SUMMARY}")
    return int(comparison.judgement == "regression")
