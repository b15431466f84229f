"""The data of the Algorithms view: each job that several algorithms did, and the accuracy curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopbench.report import algorithms, learning
from hopbench.report.dashboard.sources import Source
from hopbench.report.terminal import printable
from hopbench.schema.results import TimingResult
from hopbench.timing.time_to_accuracy import common_target


def algorithm_data(sources: Sequence[Source]) -> dict[str, Any]:
    training, work = [], []
    for source in sources:
        for job in learning.training_jobs(source.record.timings):
            headers = [*algorithms.NAME_HEADERS, *learning.FIGURE_HEADERS]
            table = _table(source, job, headers, learning.learning_rows(job))
            details = {"notes": learning.learning_notes(job), "target": 100 * common_target(job)}
            training.append(table | details | {"curves": list(map(_mean_curve, job))})
        for best in algorithms.compared_jobs(source.record.timings):
            headers = [*algorithms.NAME_HEADERS, *algorithms.FIGURE_HEADERS]
            work.append(_table(source, best, headers, algorithms.work_rows(best)))
    return {"training": training, "work": work}


def _table(source: Source, job: Sequence[TimingResult], headers: list[str], rows: list[list[str]]) -> dict[str, Any]:
    return {
        "title": printable(algorithms.job_phrase(job[0])),
        "ids": list(map(source.id_of, job)),
        "headers": headers,
        "rows": [list(map(printable, row)) for row in rows],
    }


def _mean_curve(result: TimingResult) -> dict[str, list[float]]:
    """The mean over its runs at each evaluation, with the lowest and the highest accuracy."""
    length = min(len(curve.batches) for curve in result.curves)
    batches, accuracy, waits, models = np.array(
        [
            [values[:length] for values in (curve.batches, curve.accuracy, curve.wait_seconds, curve.model_seconds)]
            for curve in result.curves
        ]
    ).transpose(1, 0, 2)
    columns = {
        "batches": batches.mean(axis=0),
        "wait": waits.mean(axis=0),
        "total": (waits + models).mean(axis=0),
        "accuracy": 100 * accuracy.mean(axis=0),
        "lowest": 100 * accuracy.min(axis=0),
        "highest": 100 * accuracy.max(axis=0),
    }
    return {name: values.round(4).tolist() for name, values in columns.items()}
