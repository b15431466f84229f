"""Tests the regression tracking: plants faults in a scratch clone, and counts which of them asv and the gate flag.

Exits with 1 if a fault goes unflagged, or if the gate fails on identical code. See docs/reference/performance.md.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks import QUICK

ROOT = Path(__file__).resolve().parents[1]
_ASV = (sys.executable, "-m", "asv")
_HOPBENCH = (sys.executable, "-m", "hopbench")

# It competes for a core and for memory bandwidth.
_BUSY = """
import numpy

table = numpy.arange(1 << 24)
while True:
    table.take(numpy.random.randint(len(table), size=1 << 20))
"""
_SLOW_DRAW = """

def _slowed(draw):
    from time import perf_counter

    def slow_draw(*arguments):
        start = perf_counter()
        drawn = draw(*arguments)
        end = start + 1.3 * (perf_counter() - start)
        while perf_counter() < end:
            pass
        return drawn

    return slow_draw


CpuSampler.draw = _slowed(CpuSampler.draw)
"""


@dataclass(frozen=True)
class Fault:
    """An edit to one source file that the tracking must notice."""

    name: str
    file: str
    pattern: str  # a regular expression that must match exactly once
    replacement: str
    # These match the asv series, and the rows of the gate's summary, that should flag it. Other flags do not count.
    series: str | None  # None if it is too small for asv, which does not interleave the two commits
    rows: str

    def planted_in(self, source: str) -> str:
        planted, count = re.subn(self.pattern, self.replacement, source)
        if count != 1:
            raise SystemExit(f"{self.pattern!r} occurs {count} times in {self.file}: bring the drill up to date")
        return planted


_CPU_KERNELS = "kernels/hopkernels/cpu"
_VIOLATION_SERIES = r"correctness\.|track_violations"
_VIOLATION_ROWS = r"\*\*violation\*\*"
_SLOWER_TIME_ROWS = r"\*\*slower\*\*(?!.*instructions)"
FAULTS = (
    # A prefetch of what is about to be written anyway costs an instruction per edge, and almost no time.
    Fault(
        name="more-instructions",
        file=f"{_CPU_KERNELS}/read_edges.py",
        pattern=r"(    prefetch_key\(table, first_key \+ np\.int64\(source\)\)\n)",
        replacement=r"\1    prefetch(sources, i)\n",
        series=r"counts\.\S*track_instructions",
        rows=r"\*\*slower\*\*.*instructions",
    ),
    Fault(
        name="no-prefetch",
        file=f"{_CPU_KERNELS}/uniform.py",
        pattern=r"prefetch\(in_edges, scratch\[.*\]\)\n",
        replacement="pass\n",
        series=None,
        rows=_SLOWER_TIME_ROWS,
    ),
    Fault(
        name="30-percent-slower",
        file=f"{_CPU_KERNELS}/sampler.py",
        pattern=r"\Z",
        replacement=_SLOW_DRAW,
        series=r"kernels\.\S*track_ratio",
        rows=_SLOWER_TIME_ROWS,
    ),
    # One draw in 16 takes its row's first edge. Every batch is still made of real, distinct edges.
    Fault(
        name="biased",
        file=f"{_CPU_KERNELS}/random_stream.py",
        pattern=r"return (\(upper .* >> 32)\n",
        replacement=r"return (\1) * ((lower & 15) + 15 >> 4)\n",
        series=_VIOLATION_SERIES,
        rows=_VIOLATION_ROWS,
    ),
    Fault(
        name="segfault",
        file=f"{_CPU_KERNELS}/read_edges.py",
        pattern=r"entry = in_edges\[np\.uint64\(positions\[np\.uint64\(i\)\]\)\]",
        replacement="entry = in_edges[np.uint64(positions[np.uint64(i)] + 2**50)]",
        series=_VIOLATION_SERIES,
        rows=_VIOLATION_ROWS,
    ),
)


class Clone:
    """A clone of the last commit. The output of its commands goes to `log`."""

    def __init__(self, folder: Path, log: Path) -> None:
        self.folder = folder
        self._log = log
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        self.run_checked("git", "rm", "-rq", "--ignore-unmatch", "results/asv")

    def run(self, *command: str) -> tuple[int, str]:
        """Returns the command's exit status and its output."""
        start = time.monotonic()
        completed = subprocess.run(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        seconds = time.monotonic() - start
        with self._log.open("a") as log:
            log.write(f"$ {' '.join(command)}\n{completed.stdout}[{completed.returncode}, {seconds:.0f} s]\n\n")
        return completed.returncode, completed.stdout

    def run_checked(self, *command: str) -> str:
        """Returns the command's output, and ends the drill if it fails."""
        status, output = self.run(*command)
        if status:
            raise SystemExit(f"`{' '.join(command)}` ended with {status}: see {self._log}")
        return output.strip()

    def commit(self, subject: str) -> str:
        author = ("-c", "user.name=drill", "-c", "user.email=drill@localhost", "-c", "commit.gpgsign=false")
        self.run_checked("git", *author, "commit", "--quiet", "--all", "--allow-empty", "--message", subject)
        return self.run_checked("git", "rev-parse", "HEAD")

    def plant(self, fault: Fault, base: str) -> None:
        """Check out a new commit that adds the fault to `base`."""
        self.run_checked("git", "checkout", "--quiet", "--detach", base)
        path = self.folder / fault.file
        path.write_text(fault.planted_in(path.read_text()))
        self.commit(fault.name)

    def continuous(self, base: str) -> list[str]:
        """The series that `asv continuous` fails on."""
        status, output = self.run(*_ASV, "continuous", "--bench", QUICK, "--bench", "^counts", base, "HEAD")
        if status != 1:
            return []
        # In its table, "+" marks a series that got worse, and "!" one that now fails. The name is the last column.
        return re.findall(r"^\| [+!] +\|.*\| (\S.*?) *\|$", output, re.MULTILINE)

    def publish(self) -> list[str]:
        """The series in which `asv publish` finds a regression at the last commit."""
        self.run_checked(*_ASV, "publish")
        site_folder = self.folder / "build" / "dashboard" / "asv"
        head = self.run_checked("git", "rev-parse", "HEAD")
        commits = json.loads((site_folder / "index.json").read_text())["revision_to_hash"]
        regressions = json.loads((site_folder / "regressions.json").read_text())["regressions"]
        return [name for name, *_, jumps in regressions if any(commits[str(jump[1])] == head for jump in jumps)]

    def gate(self, base: str) -> tuple[int, str]:
        """Run the gate against `base`. Returns its exit status and its summary."""
        status, _ = self.run(*_HOPBENCH, "gate", f"--base={base}", "--out=build/gate")
        summary = self.folder / "build" / "gate" / "summary.md"
        if status in (0, 1) and summary.exists():
            return status, summary.read_text()
        return status, f"## Status {status}\n"


def drill_asv(clone: Clone, first: str, base: str, faults: Sequence[Fault]) -> bool:
    """Whether asv flags every fault. `first` and `base` are two commits of identical code."""
    clone.run_checked("git", "checkout", "--quiet", "--detach", base)
    false_alarms = clone.continuous(first)
    num_regressions = len(clone.publish())
    heading = f"identical code: asv continuous flags {len(false_alarms)} series, asv publish {num_regressions}"
    report(heading, false_alarms)
    passed = True
    for fault in faults:
        if not fault.series:
            continue
        clone.plant(fault, base)
        for tool, names in (("continuous", clone.continuous(base)), ("publish", clone.publish())):
            hits = [name for name in names if re.search(fault.series, name)]
            result = f"flags {len(hits)} series" if hits else "MISSES it"
            report(f"{fault.name}: asv {tool} {result}")
            passed &= bool(hits)
    return passed


def drill_gate(clone: Clone, base: str, faults: Sequence[Fault]) -> bool:
    """Whether the gate flags every fault."""
    passed = True
    for fault in faults:
        clone.plant(fault, base)
        status, summary = clone.gate(base)
        hits = [row for row in summary.splitlines() if status == 1 and re.search(fault.rows, row)]
        result = f"flags {len(hits)} rows" if hits else "MISSES it"
        report(f"{fault.name}: the gate {result}", hits if fault.rows != _VIOLATION_ROWS else None)
        passed &= bool(hits)
    return passed


def drill_identical_code(clone: Clone, base: str, runs: int, busy: bool) -> bool:
    """Whether the gate passes every time."""
    clone.run_checked("git", "checkout", "--quiet", "--detach", base)
    setting = "beside a busy process" if busy else "alone"
    statuses = []
    with ExitStack() as processes:
        if busy and runs:
            processes.callback(processes.enter_context(subprocess.Popen([sys.executable, "-c", _BUSY])).kill)
        for number in range(runs):
            status, summary = clone.gate(base)
            statuses.append(status)
            report(f"identical code {setting}, run {number + 1}: {summary.splitlines()[0].lstrip('# ')}")
    if runs:
        report(f"the gate passed {statuses.count(0)} of {runs} runs of identical code {setting}")
    return not any(statuses)


def report(text: str, names: list[str] | None = None) -> None:
    print(text, *(f"\n  {name}" for name in names or ()), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make drill", description=__doc__)
    parser.add_argument("--only", choices=("asv", "gate", "identical"))
    parser.add_argument("--fault", action="append", choices=[fault.name for fault in FAULTS], help="by default, all")
    parser.add_argument("--quiet-runs", type=int, default=10, help="runs of the gate on identical code")
    parser.add_argument("--busy-runs", type=int, default=10, help="the same, beside a busy process")
    arguments = parser.parse_args()
    faults = [fault for fault in FAULTS if not arguments.fault or fault.name in arguments.fault]
    log = ROOT / "build" / "drill.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text("")
    report(f"The output of each command is in {log.relative_to(ROOT)}")
    with tempfile.TemporaryDirectory() as folder:
        clone = Clone(Path(folder, "hopbench"), log)
        first = clone.commit("no change")
        base = clone.commit("no change again")
        passed = True
        if arguments.only in (None, "asv"):
            passed &= drill_asv(clone, first, base, faults)
        if arguments.only in (None, "gate"):
            passed &= drill_gate(clone, base, faults)
        if arguments.only != "asv":
            passed &= drill_identical_code(clone, base, arguments.quiet_runs, busy=False)
            passed &= drill_identical_code(clone, base, arguments.busy_runs, busy=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
