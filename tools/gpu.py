"""`make test-gpu`: the CUDA tests and the placement matrix on this machine's GPU, into records.

python -m tools.gpu [FOLDER]

Under TRITON_INTERPRET=1 it rehearses the commands on a tiny graph, and times nothing.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from hopbench import Graph, NeighborSampler
from hopbench.backends.environments import installed_for
from hopbench.backends.registry import BASELINE
from hopbench.errors import HopbenchError
from hopbench.records.identity import SETUP, WORKLOAD, key_of
from hopbench.records.record import Record, Result
from hopbench.records.statistics import ratio
from hopbench.report.words import milliseconds, ratio_text
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.site import is_interpreting
from hopkernels.cache import CACHE_VARIABLE

MOST_SECONDS = 1e-3
# How many times as long as native each rival should take.
AIMS = {BASELINE: 5, "graphbolt": 2}
_WORK = ("--graph=products-like", "--fanouts=15,10,5", "--batch-size=1024", "--batches=8")
_REHEARSAL = ("--graph=tiny", "--fanouts=2", "--batch-size=4", "--batches=2", "--rounds=1", "--level=loader")


def aims(cells: Sequence[Result]) -> list[str]:
    """A line for each aim, at placement `cuda` with no workers. A missed aim is reported, and fails nothing."""
    timed = [
        each for each in cells if each["placement"] == "cuda" and not each["workers"] and each["seconds_per_batch"]
    ]
    lines = []
    for own in (cell for cell in timed if cell["backend"] == "native"):
        name, seconds = f"{own['level']}, frontier {own['frontier']}", own["seconds_per_batch"]
        outcome = "met" if seconds <= MOST_SECONDS else "missed"
        lines.append(f"{name}: {milliseconds(seconds)} a batch on {own['gpu']}; the H100's aim of 1 ms is {outcome}")
        for rival in timed:
            is_alike = key_of(rival, (*WORKLOAD, *SETUP)) == key_of(own, (*WORKLOAD, *SETUP))
            if is_alike and (aim := AIMS.get(rival["backend"])) and (found := ratio(rival, own)):
                outcome = "met" if found.value >= aim else "missed"
                lines.append(f"{name}: {rival['backend']} takes {ratio_text(found)} as long; {aim}× is {outcome}")
    return lines or ["Nothing was timed on a GPU, so no aim is judged."]


def _run(*arguments: object) -> int:
    print("+", *arguments, flush=True)
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], check=False).returncode


def main(folder: Path) -> int:
    """1 if a test fails, or if native has a bad verdict. A peer's is a finding."""
    if not find_spec("platformdirs"):
        os.environ.setdefault(CACHE_VARIABLE, str(Path("build/cache").absolute()))
    NeighborSampler(Graph.from_edges([0], [0]), [1], device="cuda")  # one error now, in place of hundreds
    folder.mkdir(parents=True, exist_ok=True)
    timings, checks, rehearsing = folder / "placements.json", folder / "conformance.json", is_interpreting()
    peers = [name for name in ("dgl", "graphbolt") if (found := installed_for(name, cuda=True)) and found.cuda]
    run = ("hopbench", "run", *(_REHEARSAL if rehearsing else _WORK), "--start-method=thread", f"--out={timings}")
    others = ",".join(name for name in PLACEMENTS if name != "cuda")
    statuses = [
        0 if rehearsing else _run("pytest", "tests/cuda", "--quiet"),
        _run(*run, "--placement=cuda", "--workers=0,2", f"--backend={','.join(['native', BASELINE, *peers])}"),
        _run(*run, f"--placement={others}", f"--workers={0 if rehearsing else '0,2'}", "--backend=native", "--resume"),
        _run(
            "hopbench",
            "check",
            "--backend=native",
            "--placement=cuda",
            f"--out={checks}",
            *["--check=no-seeds"] * rehearsing,
        ),
    ]
    if any(statuses[1:]):
        return 1
    timed, checked = (Record.load(path).cells for path in (timings, checks))
    print("", *aims(timed), f"The records are in {folder}", sep="\n")
    verdicts = {cell["verdict"] for cell in timed if cell["backend"] == "native"}
    return int(bool(statuses[0] or verdicts != {"ok"} or {cell["verdict"] for cell in checked} - {"ok", "skipped"}))


if __name__ == "__main__":
    try:
        sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/gpu")))
    except HopbenchError as error:
        sys.exit(f"error: {error}")
