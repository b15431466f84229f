"""Compares the configuration that `hopbench tune` picks with a full sweep. See docs/reference/performance.md.

python -m tools.tuning [GRAPH ...]
"""

import json
import subprocess
import sys
from dataclasses import replace
from typing import Any

from hopbench.backends.backend_info import BackendInfo
from hopbench.report.formatting import milliseconds, ratio_text, setup_phrase
from hopbench.schema.cell import Cell
from hopbench.schema.identity import key_of
from hopbench.schema.results import TimingResult
from hopbench.timing.cell_runner import CellRunner
from hopbench.timing.interleave import plan_waves, run_wave
from hopbench.timing.statistics import ratio_of_rounds
from hopbench.tuning.problem import Problem
from hopbench.tuning.space import epoch_length
from hopsampler.system.limits import usable_cores

GRAPHS = ("arxiv-like@0.1", "mag-like@0.01", "reddit-like@0.01")
_SWEEP_ROUNDS, _SWEEP_SECONDS = 3, 1.0
_FINAL_ROUNDS, _FINAL_SECONDS = 20, 6.0
_NUM_FINALISTS = 4
_SWEPT_AXES = ("backend", "frontier", "workers", "start_method", "threads")


def every_setup(problem: Problem, backend: BackendInfo) -> list[Cell]:
    cell = problem.cell_of(backend)
    counts = range(1, int(usable_cores()) + 1)
    worker_options: list[tuple[int, str | None]] = [(0, None)]
    worker_options += [(workers, method) for workers in counts for method in backend.capabilities.start_methods]
    return [
        replace(cell, workers=workers, start_method=method, threads=threads, batches=epoch_length(workers))
        for workers, method in worker_options
        for threads in (counts if backend.capabilities.our_loader or not workers else [1])
    ]


def seconds_of(result: TimingResult) -> float:
    assert result.seconds_per_batch is not None
    return result.seconds_per_batch


def measure(problem: Problem, waves: list[list[Cell]], rounds: int, seconds: float) -> list[TimingResult]:
    """The results that are ok, fastest first."""
    backends = {backend.label: backend for backend in problem.backends}
    results = []
    for wave in waves:
        runners = [CellRunner(cell, backends[cell.backend], problem.graph, problem.matrix.timeouts) for cell in wave]
        results += [result for _, result in run_wave(runners, rounds, seconds, lambda *_: None)]
    return sorted((result for result in results if result.verdict == "ok"), key=seconds_of)


def recommended_cell(template: Cell, recommendation: dict[str, Any]) -> Cell:
    """The cell of one entry of `backends` in the JSON of `hopbench tune`."""
    cell = replace(template, **{name: recommendation[name] for name in (*_SWEPT_AXES, "defaults")})
    return replace(cell, batches=epoch_length(cell.workers))


def print_place_in_sweep(cell: Cell, sweep: list[TimingResult]) -> None:
    """How a backend's recommended configuration compares with its fastest in the sweep."""
    rivals = [result for result in sweep if result.backend == cell.backend and result.cell.frontier == cell.frontier]
    matches = [result for result in rivals if key_of(result.cell, _SWEPT_AXES) == key_of(cell, _SWEPT_AXES)]
    if matches:
        factor = seconds_of(matches[0]) / seconds_of(rivals[0])
        fastest = setup_phrase(rivals[0].cell)
        print(f"  in the sweep alone, {setup_phrase(cell)} takes {factor:.2f} times {fastest}", flush=True)


def evaluate(graph: str) -> None:
    command = [sys.executable, "-m", "hopbench", "tune", graph, "--json"]
    advice = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    problem = Problem({"graphs": (graph,)})
    backends = [backend for backend in problem.backends if not problem.is_spare(backend)]
    cells = [cell for backend in backends for cell in every_setup(problem, backend)]
    sweep = measure(problem, plan_waves(cells), _SWEEP_ROUNDS, _SWEEP_SECONDS)
    recommended = [recommended_cell(cells[0], recommendation) for recommendation in advice["backends"]]
    pick = recommended[0]

    # A sweep's fastest cell is partly its luckiest, so the pick and the fastest few are timed again, interleaved.
    finalists = {pick, *(result.cell for result in sweep[:_NUM_FINALISTS])}
    final = measure(problem, [list(finalists)], _FINAL_ROUNDS, _FINAL_SECONDS)
    (picked,) = (result for result in final if result.cell == pick)
    best = final[0]
    ratio = ratio_of_rounds(picked.rounds, best.rounds, paired=True)

    print(f"{graph}: of {len(cells)} configurations, tune tried {len(advice['attempts'])} in {advice['seconds']:.0f} s")
    print(f"  it picked {setup_phrase(pick)}: {milliseconds(seconds_of(picked))}")
    print(f"  the best is {setup_phrase(best.cell)}; the pick takes {ratio_text(ratio)} as long (target 1.10)")
    for cell in recommended:
        if cell.backend != pick.backend:
            print_place_in_sweep(cell, sweep)


if __name__ == "__main__":
    for name in sys.argv[1:] or GRAPHS:
        evaluate(name)
