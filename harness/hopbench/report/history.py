"""The regressions of an asv history, as text."""

from collections.abc import Callable, Sequence

from rich.console import Console

from hopbench.report.formatting import milliseconds, ratio_text
from hopbench.report.terminal import say
from hopbench.schema.metrics import MILLIONS, figure
from hopbench.timing.statistics import Ratio
from hopbench.tracking.history import History
from hopbench.tracking.regressions import Step
from hopsampler.errors import counted
from hopsampler.system.limits import format_bytes

_FORMATS: dict[str, Callable[[float], str]] = {
    "seconds": milliseconds,
    "bytes": format_bytes,
    "instructions": MILLIONS.text,
}


def value_text(unit: str, value: float) -> str:
    return _FORMATS.get(unit, "{:.4g}".format)(value)


def change_text(step: Step) -> str:
    """`1.00 ms → 2.00 ms (2.00×)`, or `0 → 1 violations`."""
    unit = step.series.unit
    if step.after is None:
        return f"{value_text(unit, step.before)} → no result"
    text = f"{value_text(unit, step.before)} → {value_text(unit, step.after)}"
    if unit not in (*_FORMATS, "ratio"):
        text += f" {unit}"
    if step.before > 0 and unit != "violations":
        text += f" ({figure(step.after / step.before)}×)"
    return text


def status_text(step: Step) -> str:
    """`confirmed by a rerun, 1.31× (1.28–1.33)`."""
    if step.rerun is None:
        return step.status
    if step.status == "unconfirmed":
        return f"unconfirmed, since its rerun was inconclusive: {step.rerun.note}"
    ratio = f", {ratio_text(Ratio(*step.rerun.ratio))}" if step.rerun.ratio else ""
    if step.series.unit == "instructions":
        return f"{step.status}. Its time in a rerun: {step.rerun.outcome}{ratio}"
    return f"{step.status} by a rerun{ratio}"


def show_regressions(out: Console, history: History, regressions: Sequence[Step]) -> None:
    """By commit, the oldest first."""
    has_several_machines = len({series.machine for series in history.series}) > 1
    for commit in history.commits:
        steps = [step for step in regressions if step.commit == commit.hash]
        if steps:
            say(out, f"{commit.hash[:12]} {commit.subject}", "bold")
        for step in steps:
            name = step.series.name + (f" on {step.series.machine}" if has_several_machines else "")
            say(out, f"  {name}: {change_text(step)} since {step.previous[:12]}, {status_text(step)}")
    num_unconfirmed = sum(step.status == "unconfirmed" for step in regressions)
    summary = f"{counted(len(regressions) - num_unconfirmed, 'confirmed regression')} and {num_unconfirmed} unconfirmed"
    say(out, f"{summary}, in {len(history.series)} series over {counted(len(history.commits), 'commit')}.", "bold")
