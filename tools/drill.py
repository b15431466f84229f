"""Plants faults in a scratch clone, and counts which of them asv and the gate flag. See docs/tracking.md.

Exits with 1 if a fault goes unflagged, or if the gate fails on identical code.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import QUICK
from tools.gate.command import ROOT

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
    name: str
    file: str
    old: str  # a pattern that occurs once
    new: str
    series: str  # a pattern. A flag on any other series is luck, and does not count
    outcome: str  # in the gate's summary

    def planted_in(self, source: str) -> str:
        planted, count = re.subn(self.old, self.new, source)
        if count != 1:
            raise SystemExit(f"{self.old!r} occurs {count} times in {self.file}: bring the drill up to date")
        return planted


_KERNELS, _COUNTS = "kernels/hopkernels/cpu", r"correctness\.|track_violations"
FAULTS = (
    Fault("30% slower", f"{_KERNELS}/sampler.py", r"\Z", _SLOW_DRAW, r"kernels\.\S*track_relative", "slower"),
    # One draw in 16 takes its row's first edge. Every batch is still made of real, distinct edges.
    Fault(
        "biased",
        f"{_KERNELS}/draws.py",
        r"return (\(upper .* >> 32)\n",
        r"return (\1) * ((lower & 15) + 15 >> 4)\n",
        _COUNTS,
        "violation",
    ),
    Fault(
        "segfault",
        f"{_KERNELS}/read.py",
        r"entry = in_edges\[np\.uint64\(positions\[np\.uint64\(i\)\]\)\]",
        "entry = in_edges[np.uint64(positions[np.uint64(i)] + 2**50)]",
        _COUNTS,
        "violation",
    ),
)


class Clone:
    """A clone of the last commit, set up as a new user would. What its commands print goes to `log`."""

    def __init__(self, folder: Path, log: Path) -> None:
        self.folder, self._log = folder, log
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        self.must("make", "setup")
        self.must("git", "rm", "-rq", "--ignore-unmatch", "results/asv")

    def run(self, *command: str) -> tuple[int, str]:
        start = time.monotonic()
        done = subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with self._log.open("a") as log:
            log.write(f"$ {' '.join(command)}\n{done.stdout}[{done.returncode}, {time.monotonic() - start:.0f} s]\n\n")
        return done.returncode, done.stdout

    def must(self, *command: str) -> str:
        status, output = self.run(*command)
        if status:
            raise SystemExit(f"`{' '.join(command)}` ended with {status}: see {self._log}")
        return output.strip()

    def commit(self, subject: str) -> str:
        author = ("-c", "user.name=drill", "-c", "user.email=drill@localhost", "-c", "commit.gpgsign=false")
        self.must("git", *author, "commit", "--quiet", "--all", "--allow-empty", "--message", subject)
        return self.must("git", "rev-parse", "HEAD")

    def plant(self, fault: Fault, base: str) -> None:
        self.must("git", "checkout", "--quiet", "--detach", base)
        path = self.folder / fault.file
        path.write_text(fault.planted_in(path.read_text()))
        self.commit(fault.name)

    def continuous(self, base: str) -> list[str]:
        """The series that `asv continuous` fails on."""
        status, output = self.run(".venv/bin/asv", "continuous", "--bench", QUICK, base, "HEAD")
        return re.findall(r"^\| [+!] +\|.*\| (\S.*?) *\|$", output, re.MULTILINE) if status == 1 else []

    def publish(self) -> list[str]:
        """The series in which `asv publish` finds a regression at the last commit."""
        self.must(".venv/bin/asv", "publish")
        site, head = self.folder / "build" / "dashboard" / "asv", self.must("git", "rev-parse", "HEAD")
        commits = json.loads((site / "index.json").read_text())["revision_to_hash"]
        found = json.loads((site / "regressions.json").read_text())["regressions"]
        return [name for name, *_, jumps in found if any(commits[str(jump[1])] == head for jump in jumps)]

    def gate(self, base: str) -> tuple[int, str]:
        """Its exit status and its summary."""
        status, summary = self.run("make", "gate", f"BASE={base}")[0], self.folder / "build" / "gate" / "summary.md"
        return status, summary.read_text() if status in (0, 1) and summary.exists() else f"## Status {status}\n"


def drill_asv(clone: Clone, first: str, base: str) -> bool:
    clone.must("git", "checkout", "--quiet", "--detach", base)
    alarms = clone.continuous(first)
    report(f"identical code: asv continuous flags {len(alarms)} series, asv publish {len(clone.publish())}", alarms)
    passed = True
    for fault in FAULTS:
        clone.plant(fault, base)
        for tool, names in (("continuous", clone.continuous(base)), ("publish", clone.publish())):
            hits = [name for name in names if re.search(fault.series, name)]
            report(f"{fault.name}: asv {tool} {f'flags {len(hits)} series' if hits else 'MISSES it'}")
            passed &= bool(hits)
    return passed


def drill_gate(clone: Clone, base: str, quiet_runs: int) -> bool:
    passed = True
    for fault in FAULTS:
        clone.plant(fault, base)
        status, summary = clone.gate(base)
        hits = summary.count(f"| **{fault.outcome}** |") * (status == 1)
        report(f"{fault.name}: the gate {f'flags {hits} cells' if hits else 'MISSES it'}")
        passed &= bool(hits)
    clone.must("git", "checkout", "--quiet", "--detach", base)
    statuses = []
    for number in range(quiet_runs):
        status, summary = clone.gate(base)
        statuses.append(status)
        report(f"identical code, run {number + 1}: {summary.splitlines()[0].lstrip('# ')}")
    report(f"the gate stayed quiet on {statuses.count(0)} of {quiet_runs} runs of identical code")
    return passed and not any(statuses)


def report(text: str, names: list[str] | None = None) -> None:
    print(text, *(f"\n  {name}" for name in names or ()), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make drill", description=__doc__)
    parser.add_argument("--only", choices=("asv", "gate"))
    parser.add_argument("--quiet-runs", type=int, default=10, help="runs of the gate on identical code")
    arguments = parser.parse_args()
    log = ROOT / "build" / "drill.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text("")
    report(f"What each command prints is in {log.relative_to(ROOT)}")
    with tempfile.TemporaryDirectory() as folder:
        clone = Clone(Path(folder, "hopbench"), log)
        first, base = clone.commit("no change"), clone.commit("no change again")
        passed = arguments.only == "gate" or drill_asv(clone, first, base)
        passed &= arguments.only == "asv" or drill_gate(clone, base, arguments.quiet_runs)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
