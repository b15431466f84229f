"""Different algorithms on one job: each one's time, with its work beside it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rich.console import Console

from hopbench.report.formatting import ratio_text, setup_label, workload_phrase
from hopbench.report.terminal import say, show_table
from hopbench.schema.identity import by_job, grouped
from hopbench.schema.results import METRICS, TimingResult
from hopbench.schema.workloads import LABOR_WORKLOAD, PLAIN_WORKLOAD
from hopbench.timing.statistics import interleaved, ratio_of_rounds, rounds_of
from hopsampler.sampling.spec import NEIGHBOR

_FIGURES = ("seconds_per_batch", "nodes_per_batch", "edges_per_batch", "bytes_per_batch")
NAME_HEADERS = ("algorithm", "backend", "configuration", "verdict")
FIGURE_HEADERS = (*(METRICS[name].label for name in _FIGURES), "relative time")


def job_phrase(result: TimingResult) -> str:
    """`workload_phrase` without the algorithm."""
    cell = replace(result.cell, algorithm=NEIGHBOR, skip_attributes=False)
    return workload_phrase(replace(cell, workload=PLAIN_WORKLOAD) if cell.workload == LABOR_WORKLOAD else cell)


def compared_jobs(results: Sequence[TimingResult]) -> list[list[TimingResult]]:
    """For each job that several algorithms did: each backend's fastest result by each, a correct one if it has any."""
    jobs = []
    for job in by_job(results):
        if len({result.cell.algorithm for result in job}) > 1:
            best = [
                min(alike, key=lambda result: (result.verdict != "ok", result.seconds_per_batch or math.inf))
                for alike in grouped(job, ("algorithm", "backend")).values()
            ]
            jobs.append(
                sorted(
                    best,
                    key=lambda each: (each.cell.algorithm != NEIGHBOR, each.cell.algorithm, each.backend != "native"),
                )
            )
    return jobs


def work_rows(best: Sequence[TimingResult]) -> list[list[str]]:
    """A row for each result, under `NAME_HEADERS` and `FIGURE_HEADERS`. Times are relative to the first."""
    rows = []
    for result in best:
        ratio = ratio_of_rounds(rounds_of(result), rounds_of(best[0]), interleaved(result, best[0]))
        figures = [METRICS[name].text(result) or "-" for name in _FIGURES]
        rows.append([*name_entries(result), *figures, "1" if result is best[0] else ratio_text(ratio)])
    return rows


def name_entries(result: TimingResult) -> list[str]:
    """The entries under `NAME_HEADERS`."""
    verdict = f"{result.verdict}, with waivers" if result.waived else result.verdict
    return [result.cell.algorithm, result.backend, setup_label(result.cell), verdict]


def show_algorithms(out: Console, results: Sequence[TimingResult]) -> None:
    for best in compared_jobs(results):
        say(out)
        say(out, f"{job_phrase(best[0])}: the algorithms side by side", "bold")
        show_table(out, [*NAME_HEADERS, *FIGURE_HEADERS], work_rows(best), left=NAME_HEADERS)
        if not best[0].curves:
            say(out, "Their work differs by design. --workload training compares what they achieve, given labels.")
