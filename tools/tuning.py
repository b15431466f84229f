"""Holds the pick of `hopbench tune` to a full sweep. docs/performance.md explains the figures.

python -m tools.tuning [GRAPH ...]
"""

import json
import subprocess
import sys
from dataclasses import replace

from hopbench.processes.limits import usable_cores
from hopbench.records.record import Result
from hopbench.records.statistics import ratio_of_rounds
from hopbench.report.words import milliseconds, ratio_text, setup_phrase
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.trial import Trial
from hopbench.running.waves import plan_waves, run_wave
from hopbench.tuning.problem import Problem
from hopbench.tuning.space import epoch_length

GRAPHS = ("arxiv-like@0.1", "mag-like@0.01", "reddit-like@0.01")
_RIVALS, _ROUNDS, _SECONDS = 4, 20, 6.0


def every_setup(problem: Problem, contender: Contender) -> list[Cell]:
    cell, counts = problem.cell_of(contender), range(1, int(usable_cores()) + 1)
    crews = [(0, None), *((workers, method) for workers in counts for method in contender.start_methods)]
    return [
        replace(cell, workers=workers, start_method=method, threads=threads, batches=epoch_length(workers))
        for workers, method in crews
        for threads in (counts if contender.our_loader or not workers else [1])
    ]


def measured(problem: Problem, waves: list[list[Cell]], rounds: int, seconds: float) -> list[Result]:
    contenders = {own.label: own for own in problem.contenders}
    trials = (
        [Trial(cell, contenders[cell.backend], problem.graph, problem.matrix.patience) for cell in own] for own in waves
    )
    results = [result for own in trials for _, result in run_wave(own, rounds, seconds, lambda *_: None)]
    return sorted((own for own in results if own["verdict"] == "ok"), key=lambda own: own["seconds_per_batch"])


def judge(graph: str) -> None:
    """A sweep's fastest cell is partly its luckiest, so the pick and the first few are timed again, side by side."""
    done = subprocess.run([sys.executable, "-m", "hopbench", "tune", graph, "--json"], capture_output=True, check=True)
    advice, problem = json.loads(done.stdout), Problem({"graphs": (graph,)})
    cells = [cell for own in problem.contenders if not problem.is_spare(own) for cell in every_setup(problem, own)]
    swept = measured(problem, plan_waves(cells), 3, 1.0)
    names = ("backend", "frontier", "workers", "start_method", "threads", "defaults")
    pick = replace(cells[0], **{name: advice["backends"][0][name] for name in names})
    pick = replace(pick, batches=epoch_length(pick.workers))
    final = measured(problem, [list({pick, *map(Cell.from_json, swept[:_RIVALS])})], _ROUNDS, _SECONDS)
    (ours,) = (own for own in final if Cell.from_json(own) == pick)
    ratio = ratio_of_rounds(ours["rounds"], final[0]["rounds"], paired=True)
    print(f"{graph}: of {len(cells)} set-ups, tune tried {len(advice['attempts'])} in {advice['seconds']:.0f} s")
    print(f"  it picked {setup_phrase(ours)}: {milliseconds(ours['seconds_per_batch'])}")
    print(f"  the best is {setup_phrase(final[0])}; the pick takes {ratio_text(ratio)} as long (target 1.10)")
    for own in advice["backends"]:
        rows = [each for each in swept if (each["backend"], each["frontier"]) == (own["backend"], own["frontier"])]
        same = [each for each in rows if all(each[name] == own[name] for name in names[:-1])]
        if same and own["backend"] != ours["backend"]:
            share = same[0]["seconds_per_batch"] / rows[0]["seconds_per_batch"]
            print(
                f"  in the sweep alone, {setup_phrase(own)} takes {share:.2f} times {setup_phrase(rows[0])}", flush=True
            )


if __name__ == "__main__":
    for name in sys.argv[1:] or GRAPHS:
        judge(name)
