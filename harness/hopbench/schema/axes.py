"""`Axis`: one way in which cells differ. The axes themselves are the fields of `cell.Cell`."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from enum import Enum, auto
from typing import Any

from hopbench.schema.options import Option


class Role(Enum):
    BACKEND = auto()
    WORKLOAD = auto()  # what is sampled. Times are compared only between cells that agree in all of these
    SETUP = auto()  # how it is run
    DETAIL = auto()  # recorded, and no part of a cell's identity


@dataclass(frozen=True)
class Axis:
    role: Role
    option: Option | None = None  # None for a fact about the graph, which no flag chooses
    name: str = ""  # of its field, in a `Cell` and in a record
    label: str = ""  # for people. By default it is the name, with spaces
    default: Any = None  # what a record means if it lacks the field, or `dataclasses.MISSING`
    # How tables word a value other than the default, as a format string. Axes without one have their own columns.
    phrase: str | None = None
    words: Mapping[Any, str] = field(default_factory=dict)  # for the values that do not speak for themselves
    # Whether it only chooses which batches are measured, so that times at different values can stand side by side.
    incidental: bool = False
    # Whether `timing.planning` chooses its values. Otherwise it takes every value that the flag was given.
    planned: bool = False
    loader_only: bool = False  # whether the bare sampler ignores it, and so keeps the default
    applies: Callable[[Any], bool] = lambda cell: True  # whether its flag has any effect on this cell


def axis(role: Role, option: Option | None = None, *, default: Any = MISSING, **details: Any) -> Any:
    """Declare a field of `Cell`. `details` are the other fields of `Axis`."""
    return field(default=default, metadata={"axis": Axis(role, option, default=default, **details)})


def axes_of(cls: Any) -> dict[str, Axis]:
    axes = {}
    for declared in fields(cls):
        described = declared.metadata["axis"]
        label = described.label or declared.name.replace("_", " ")
        axes[declared.name] = replace(described, name=declared.name, label=label)
    return axes
