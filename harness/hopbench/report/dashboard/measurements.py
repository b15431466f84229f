"""Every metric of every timing, and its time relative to the fastest correct result that it competes with."""

import math
from collections.abc import Sequence
from typing import Any

from hopbench.report.dashboard.coverage import impossible_combinations
from hopbench.report.dashboard.sources import Source
from hopbench.report.formatting import ratio_text, setup_phrase
from hopbench.report.terminal import printable
from hopbench.schema.identity import COMPARISON_AXES, grouped
from hopbench.schema.results import METRICS, TimingResult
from hopbench.timing.statistics import ratio, ratio_of_rounds, rounds_of


def measurements(sources: Sequence[Source]) -> dict[str, Any]:
    timings = [result for source in sources for result in source.record.timings]
    by_id = {}
    for source in sources:
        relative = relative_times(source)
        for result in source.record.timings:
            if result.is_timed:
                by_id[source.id_of(result)] = _figures(result) | {"relative": relative.get(source.id_of(result))}
    return {
        "metrics": [
            {
                "name": name,
                "label": metric.label,
                "help": metric.help,
                "unit": metric.unit.on_axis[0],
                "higher_is_better": metric.higher_is_better,
            }
            for name, metric in METRICS.items()
            if any(metric.value(result) is not None for result in timings if result.is_timed)
        ],
        "results": by_id,
        "impossible": impossible_combinations([result.cell for result in timings]),
    }


def _figures(result: TimingResult) -> dict[str, Any]:
    """Values are in the unit of a chart's axis."""
    metrics: dict[str, dict[str, Any]] = {}
    for name, metric in METRICS.items():
        if (value := metric.value(result)) is not None:
            metrics[name] = {"value": float(f"{metric.unit.on_axis[1] * value:.5g}"), "text": metric.text(result)}
    mean = ratio_of_rounds(rounds_of(result), [1.0] * len(result.rounds), paired=True)
    if mean.high < math.inf:
        metrics["seconds_per_batch"]["interval"] = [float(f"{1e3 * end:.5g}") for end in (mean.low, mean.high)]
    return {"metrics": metrics, "oversubscribed": bool(result.oversubscribed)}


def relative_times(source: Source) -> dict[str, dict[str, str]]:
    """By id, a `short` and a `long` text for each timed result that has a rival in its record."""
    texts: dict[str, dict[str, str]] = {}
    for rivals in grouped((result for result in source.record.timings if result.is_timed), COMPARISON_AXES).values():
        correct = [result for result in rivals if result.verdict == "ok"]
        if len(rivals) > 1 and correct:
            fastest = min(correct, key=lambda result: result.seconds_per_batch or math.inf)
            texts |= {source.id_of(result): _relative_texts(result, fastest) for result in rivals}
    return texts


def _relative_texts(result: TimingResult, fastest: TimingResult) -> dict[str, str]:
    if result is fastest:
        return {"short": "fastest", "long": "It is the fastest correct configuration for this work in its record."}
    rival = printable(setup_phrase(fastest.cell))
    time_ratio = ratio(result, fastest)
    if time_ratio is None:
        return {"short": "unequal work", "long": f"Its edges per batch differ too much from those of {rival}."}
    interval = ratio_text(time_ratio)
    sentence = f"It takes {interval} as long as {rival}, the fastest correct configuration"
    if time_ratio.high < math.inf and not time_ratio.significant:
        return {"short": "≈ fastest", "long": f"{sentence}, which is within the noise."}
    return {"short": interval.partition(" ")[0], "long": f"{sentence}."}
