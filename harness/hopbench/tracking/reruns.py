"""Confirming a timed step of a history, by timing its two commits against each other."""

import math
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import product
from pathlib import Path

from hopbench.schema.privacy import without_paths
from hopbench.schema.results import TimingResult
from hopbench.timing.statistics import with_samples
from hopbench.tracking.cells import CellSettings
from hopbench.tracking.gate import Plan, built_side
from hopbench.tracking.paired_timing import Progress, time_until_settled
from hopbench.tracking.project import Project
from hopbench.tracking.regressions import Step
from hopbench.tracking.rerun_log import Rerun
from hopbench.tracking.sides import why_untimable
from hopbench.tracking.slowdowns import Finding, judge_times
from hopbench.tracking.suites.series import Cells, Counts, FirstBatch, Suite
from hopsampler.errors import InputError, quote


def rerun_steps(project: Project, suites_folder: Path, steps: Sequence[Step], progress: Progress) -> Iterator[Rerun]:
    """A step that cannot be rerun is inconclusive, with the reason."""
    for step in steps:
        series = step.series
        suite_name = series.benchmark.rpartition(".")[0]
        progress(f"rerunning {series.name} on {step.previous[:12]} and {step.commit[:12]}")
        try:
            suite = _find_suite(suites_folder, suite_name)
            finding = _time_both(project, suite, _find_cell(suite, series.parameters), step, len(steps))
        except InputError as error:
            finding = Finding("inconclusive", note=str(error))
        ratio = finding.ratio
        yield Rerun.model_validate(
            {
                "suite": suite_name,
                "parameters": series.parameters,
                "cpu": series.cpu,
                "previous": step.previous,
                "commit": step.commit,
                "outcome": finding.outcome,
                "ratio": (ratio.value, ratio.low, ratio.high) if ratio and math.isfinite(ratio.high) else None,
                "note": without_paths(finding.note),
            }
        )


def _find_suite(folder: Path, name: str) -> Suite:
    module_name, _, class_name = name.rpartition(".")
    if str(folder.parent) not in sys.path:
        sys.path.insert(0, str(folder.parent))
    try:
        suite = getattr(import_module(f"{folder.name}.{module_name}".rstrip(".")), class_name)()
    except Exception as error:  # the user's own code
        raise InputError(f"cannot load the suite {name} ({type(error).__name__}: {error})") from None
    if not isinstance(suite, Cells | Counts):
        raise InputError(f"{name} is not one of hopbench's suites of cells")
    return suite


def _find_cell(suite: Suite, parameters: dict[str, str]) -> CellSettings:
    for values in product(*suite.params):
        if [repr(value).strip("'") for value in values] == list(parameters.values()):
            return suite.cell(*values)
    raise InputError(f"its suite no longer has the parameters {quote(parameters)}")


def _time_both(project: Project, suite: Suite, cell: CellSettings, step: Step, num_steps: int) -> Finding:
    backend = project.backend(cell["backend"])
    plan = Plan.of(project, backend)
    cell = project.located(cell | {"backend": backend})

    def judge(old: TimingResult, new: TimingResult) -> Finding:
        return judge_times(old, new, plan.thresholds.time, num_steps)

    with (
        built_side(plan, project.repository.resolve(step.previous), step.previous[:12]) as old_side,
        built_side(plan, project.repository.resolve(step.commit), step.commit[:12]) as new_side,
    ):
        if obstacle := why_untimable(cell, old_side, new_side):
            raise InputError(obstacle)
        ((old, new),) = time_until_settled(
            old_side,
            new_side,
            [cell],
            is_settled=lambda pair: judge(*pair).outcome != "inconclusive",
            progress=lambda _text: None,
            timing_of=_first_batch if isinstance(suite, FirstBatch) else lambda result: result,
        )
    if not (old.is_timed and new.is_timed):
        raise InputError(f"it was not timed: {new.reason or old.reason}")
    return judge(old, new)


def _first_batch(result: TimingResult) -> TimingResult:
    """The result with the wait for its first batch as its only round."""
    return with_samples(result, [[result.first_batch_seconds]]) if result.first_batch_seconds else result
