"""Time to accuracy: the table that the terminal and the dashboard show for the curves of one training job."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from rich.console import Console

from hopbench.report.algorithms import NAME_HEADERS, job_phrase, name_entries
from hopbench.report.terminal import say, show_table
from hopbench.schema.identity import by_job
from hopbench.schema.metrics import figure
from hopbench.schema.results import TimingResult
from hopbench.timing.time_to_accuracy import common_target, reached
from hopsampler.errors import counted

FIGURE_HEADERS = ("final accuracy (%)", "batches", "loader wait (s)", "model (s)")


def training_jobs(results: Sequence[TimingResult]) -> list[list[TimingResult]]:
    return by_job(result for result in results if result.curves)


def learning_rows(job: Sequence[TimingResult]) -> list[list[str]]:
    """A row for each result, under `NAME_HEADERS` and `FIGURE_HEADERS`."""
    target, rows = common_target(job), []
    for result in job:
        batches, waits, models = zip(*(reached(curve, target) for curve in result.curves), strict=True)
        rows.append(
            [
                *name_entries(result),
                _spread([100 * curve.accuracy[-1] for curve in result.curves], "{:.2f}".format),
                _spread(batches, "{:,.1f}".format),
                _spread(waits, figure),
                _spread(models, figure),
            ]
        )
    return rows


def learning_notes(job: Sequence[TimingResult]) -> list[str]:
    runs = len(job[0].curves)
    notes = [f"Batches and times are until a validation accuracy of {common_target(job):.1%}, which every run reaches."]
    if runs > 1:
        notes.append(f"Figures are the mean ± the standard deviation over {counted(runs, 'seed')}.")
    if len({result.versions.get("torch") for result in job}) > 1:
        notes.append("The models ran on different builds of torch, so compare their times only within one backend.")
    return notes


def _spread(values: Sequence[float], text: Callable[[float], str]) -> str:
    return text(fmean(values)) if len(values) < 2 else f"{text(fmean(values))} ± {text(stdev(values))}"


def show_learning(out: Console, results: Sequence[TimingResult]) -> None:
    for job in training_jobs(results):
        say(out)
        say(out, f"{job_phrase(job[0])}: time to accuracy", "bold")
        show_table(out, [*NAME_HEADERS, *FIGURE_HEADERS], learning_rows(job), left=NAME_HEADERS)
        for note in learning_notes(job):
            say(out, note)
