"""The table of axes as the page uses it. There each value is a text, which is also how a link spells it."""

from collections.abc import Sequence
from typing import Any

from hopbench.report.terminal import printable
from hopbench.schema.axes import Axis, Role
from hopbench.schema.cell import AXES, Cell
from hopbench.schema.options import Form

# Other details, such as the flags that a file was read with, tell no two results apart.
PAGE_AXES = {name: axis for name, axis in AXES.items() if axis.role is not Role.DETAIL or axis.words}


def value_text(axis: Axis, value: object) -> str:
    if value in axis.words:
        return axis.words[value]
    if axis.phrase:
        flag = axis.option.flag if axis.option else axis.label
        return f"without {flag}" if value == axis.default else printable(axis.phrase.format(value))
    if isinstance(value, tuple):
        return printable(",".join(map(str, value))) or "none"
    return "none" if value is None else printable(value)


def cell_texts(cell: Cell) -> dict[str, str]:
    return {name: value_text(axis, getattr(cell, name)) for name, axis in PAGE_AXES.items()}


def is_numeric(axis: Axis) -> bool:
    """Whether a chart can have it as its x, which takes a number in every cell."""
    option = axis.option
    is_integer = option is not None and option.kind is int and option.form is not Form.SEQUENCE
    return is_integer and not axis.incidental and axis.default is not None


def declared_values(axis: Axis) -> list[Any]:
    """The values that the table lists for it, whether or not a record has them."""
    values = [*axis.words, *(axis.option.choices if axis.option else ())]
    if axis.option and axis.option.kind is bool:
        values += [False, True]
    return list(dict.fromkeys(values))


def axis_data(axis: Axis, cells: Sequence[Cell]) -> dict[str, Any]:
    measured = list(dict.fromkeys(getattr(cell, axis.name) for cell in cells))
    if is_numeric(axis):
        measured.sort()
    values = dict.fromkeys([*declared_values(axis), *measured])
    return {
        "name": axis.name,
        "label": axis.label,
        "role": axis.role.name.lower(),
        "values": list(dict.fromkeys(value_text(axis, value) for value in values)),
        "declared": [value_text(axis, value) for value in declared_values(axis)],
        # The others are facts about a graph, or say only which batches were measured.
        "offered": bool(axis.option or axis.words) and not axis.incidental,
        "incidental": axis.incidental,
        "of_graph": axis.option is None,
        "numeric": is_numeric(axis),
    }
