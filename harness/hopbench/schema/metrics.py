"""`Metric`: one measured figure, with its unit and format. The metrics themselves are fields of `TimingResult`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from hopsampler.system.limits import format_bytes


def figure(value: float, digits: int = 3) -> str:
    """`value` to about this many digits, never in exponent form."""
    places = digits - 1 - math.floor(math.log10(float(f"{value:.{digits}g}"))) if value > 0 else 0
    return f"{value:,.{max(0, places)}f}"


@dataclass(frozen=True)
class Unit:
    """How a stored value is shown. Times are stored in seconds, and sizes in bytes."""

    symbol: str  # what follows the number in a sentence. It is empty if `format` includes it
    format: Callable[[Any], str]
    is_integer: bool = False
    on_axis: tuple[str, float] = ("", 1.0)  # the unit of a chart's axis, and the factor that converts to it

    def text(self, value: float) -> str:
        return f"{self.format(value)} {self.symbol}".rstrip()


MILLISECONDS = Unit("ms", lambda seconds: figure(1e3 * seconds), on_axis=("ms", 1e3))
SECONDS = Unit("s", figure, on_axis=("s", 1.0))
BYTES = Unit("", format_bytes, is_integer=True, on_axis=("MB", 1e-6))
MEAN_BYTES = Unit("", format_bytes, on_axis=("MB", 1e-6))
COUNT = Unit("", "{:,}".format, is_integer=True)
MEAN_COUNT = Unit("", "{:,.0f}".format)
MILLIONS = Unit("M", lambda count: figure(count / 1e6), on_axis=("millions", 1e-6))
SHARE = Unit("", lambda share: f"{figure(100 * share, 2)}%", on_axis=("%", 100.0))
FINE_SHARE = Unit("", "{:.1%}".format, on_axis=("%", 100.0))


@dataclass(frozen=True)
class Metric:
    label: str
    unit: Unit
    help: str
    in_table: bool = False  # whether a run's table has a column for it, once some cell has a value
    higher_is_better: bool = False
    name: str = ""  # of its field, in a `TimingResult` and in a record

    def value(self, result: object) -> float | None:
        value: float | None = getattr(result, self.name, None)
        return value

    def text(self, result: object) -> str | None:
        """The result's value with its unit, or None if it has none."""
        value = self.value(result)
        return None if value is None else self.unit.text(value)


def metric(label: str, unit: Unit, help: str, in_table: bool = False, higher_is_better: bool = False) -> Any:
    """Declare a field of `TimingResult`. It is None where it was not measured."""
    return field(default=None, metadata={"metric": Metric(label, unit, help, in_table, higher_is_better)})


def metrics_of(cls: Any) -> dict[str, Metric]:
    return {
        declared.name: replace(declared.metadata["metric"], name=declared.name)
        for declared in fields(cls)
        if "metric" in declared.metadata
    }
