"""Judges the working tree against a base commit, measuring the two in turns. See docs/comparing.md.

Exits with 1 on a slowdown or a new violation, and with 2 if there is nothing to compare with.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks import correctness, kernels, loader, typed
from benchmarks.fetch import cell_needs, check_needs
from hopbench.errors import HopbenchError, InputError, counted, quote
from hopbench.files import atomic_write
from hopbench.records.comparison import THRESHOLD, Comparison, compare
from hopbench.records.identity import CELL, key_of
from hopbench.records.privacy import without_paths
from hopbench.report.comparison import code_span, markdown, show_comparison
from hopbench.report.terminal import console, printable, say
from tools.sides import SOURCES, BrokenSideError, Side, run_checks, time_cells

ROOT = Path(__file__).resolve().parent.parent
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


def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=False)


def resolve(base: str) -> str:
    found = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
    if not base or found.returncode:
        raise InputError(f"no commit here is called {quote(base)}: name one, as in `make gate BASE=main`, or fetch it")
    commit = found.stdout.decode().strip()
    if git("cat-file", "-e", f"{commit}:harness/hopbench/tracking.py").returncode:
        raise InputError(f"{quote(base)} is older than the entry point that the gate calls: name a later commit")
    return commit


def unpack(commit: str) -> Path:
    """The commit's sources, in a folder that git ignores. The working tree and the index are not touched."""
    tree = ROOT / "build" / "bases" / commit
    tree.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", tree], input=git("archive", commit, *SOURCES).stdout, check=True)
    return tree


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


def gate(base_name: str, out: Path, threshold: float) -> int:
    commit = resolve(base_name)
    for name in ("summary.md", "base.json", "head.json"):  # so that an earlier run's are not taken for this one's
        (out / name).unlink(missing_ok=True)
    with Side(unpack(commit)) as base, Side(ROOT) as head:
        try:
            comparison = measure(base, head, threshold)
        except BrokenSideError as error:
            cause = without_paths(str(error))
            if error.side is base:
                raise InputError(f"{quote(base_name)} cannot be measured ({cause}): name another commit") from None
            say(console(), f"Regression: the working tree cannot be measured: {cause}", "bold red")
            _write(out / "summary.md", f"## Regression: the working tree cannot be measured.\n\n{code_span(cause)}\n")
            return 1
    base.record.extra["commit"] = commit
    base.record.save(out / "base.json")
    head.record.save(out / "head.json")
    _write(out / "summary.md", markdown(comparison, commit[:12], "the working tree"))
    show_comparison(console(), comparison)
    say(console(), f"The summary is in {out / 'summary.md'}")
    return int(comparison.judgement == "regression")


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gate", description=__doc__)
    parser.add_argument("base", metavar="BASE", help="a commit, branch or tag")
    parser.add_argument("--out", type=Path, default=Path("build/gate"), help="for summary.md and the two records")
    parser.add_argument("--threshold", type=float, default=THRESHOLD, help="the least slowdown that counts")
    arguments = parser.parse_args()
    try:
        return gate(arguments.base, arguments.out, arguments.threshold)
    except (HopbenchError, OSError) as error:
        print(f"gate: {printable(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
