"""Counting a side's instructions: through its entry point, or through the public API of an older hopbench."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hopbench.schema.outcome import Outcome
from hopbench.schema.results import TimingResult
from hopbench.schema.workloads import PLAIN_WORKLOAD
from hopbench.supervisor.child_process import Child, ChildLostError
from hopbench.supervisor.driver import temporary_folder
from hopbench.timing.cell_runner import CellRunner
from hopbench.timing.counting import public_api_child
from hopbench.timing.counting.launch import Launch, rehearsal, under_valgrind, why_no_counts
from hopbench.timing.counting.runner import Counted
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.tracking.cells import TIMEOUTS, CellSettings, results_of_counts, runners_of
from hopbench.tracking.sides import Side, take_turns
from hopbench.tracking.versions import COUNTING
from hopsampler.graph.builtin import parse_name


def count_cells(sides: Sequence[Side], cells: Sequence[CellSettings]) -> list[list[TimingResult]]:
    """For each side, each cell's result, which has a count and no time. The sides count at the same time."""
    able = [side for side in sides if COUNTING in side.capabilities]
    for side in able:
        side.send({"do": "count", "cells": cells})
    results = {side: _through_public_api(side, cells) for side in sides if side not in able}
    take_turns(able)
    results |= {side: [side.received(number, TimingResult) for number in range(len(cells))] for side in able}
    return [results[side] for side in sides]


def _through_public_api(side: Side, cells: Sequence[CellSettings]) -> list[TimingResult]:
    planned = runners_of(cells)
    counts: dict[CellRunner, Counted] = {}
    runners = []
    for runner in planned:
        if isinstance(runner, CellRunner):
            if reason := why_no_counts() or _why_not_through_public_api(runner):
                counts[runner] = Outcome(verdict="skipped", reason=reason)
            else:
                runners.append(runner)
    if runners:
        counts.update(zip(runners, _count_in_child(side, runners), strict=True))
    return results_of_counts(planned, counts)


def _why_not_through_public_api(runner: CellRunner) -> str | None:
    cell = runner.cell
    is_plain = cell.workload == PLAIN_WORKLOAD and not cell.feature_dtype and parse_name(cell.graph)
    if cell.backend == "native" and is_plain:
        return None
    return "this commit cannot count, and its public API serves only native's node sampling on built-in graphs"


def _count_in_child(side: Side, runners: Sequence[CellRunner]) -> Sequence[Counted]:
    with temporary_folder() as folder, under_valgrind(TIMEOUTS) as counting:
        jobs_file, counts_file = Path(folder, "jobs.json"), Path(folder, "counts.json")
        jobs_file.write_text(json.dumps([_job_of(runner) for runner in runners]))
        for launch in (rehearsal(TIMEOUTS), counting):
            command = [runners[0].backend.python, public_api_child.__file__, str(jobs_file), str(counts_file)]
            if failure := _failure_of(command, launch, side):
                return [failure] * len(runners)
        counts: list[float] = json.loads(counts_file.read_text())
        return counts


def _job_of(runner: CellRunner) -> public_api_child.Job:
    cell = runner.cell
    built_in = parse_name(cell.graph)
    assert built_in
    node_type_number = runner.graph.node_types.index(cell.seed_type)
    return {
        "graph": built_in[0],
        "scale": built_in[1],
        "spec": {"fanouts": cell.fanouts, "replace": cell.replace, "frontier": cell.frontier},
        "level": cell.level,
        "seed": cell.seed,
        "seed_type": cell.seed_type if cell.typed else None,
        "batches": [seeds.lists[node_type_number].tolist() for seeds in epoch_seeds(runner.graph, cell).batches()],
    }


def _failure_of(command: list[str], launch: Launch, side: Side) -> Outcome | None:
    with Child([*launch.launcher, *command], side.environment | launch.variables, launch.timeouts) as child:
        try:
            child.dismiss()
        except ChildLostError as error:
            last_line = child.process_group.output.splitlines()[-1:]
            return Outcome(verdict=error.verdict, reason=side.without_folders(": ".join([error.reason, *last_line])))
    return None


def with_count(timed: TimingResult, counted: TimingResult) -> TimingResult:
    """A timed result, with the count that was taken apart from it."""
    return replace(
        timed,
        instructions_per_batch=counted.instructions_per_batch,
        count_error=counted.count_error,
        rerun=counted.rerun,
    )
