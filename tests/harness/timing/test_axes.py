"""Everything that lists the axes derives from the one table."""

import shlex
from dataclasses import replace

import pytest
import typer

from hopbench.cli.main import app
from hopbench.schema.axes import Role
from hopbench.schema.cell import AXES
from hopbench.schema.identity import identity_of
from hopbench.schema.settings import OPTIONS
from hopbench.timing.matrix import Matrix
from hopbench.tracking.cells import runners_of
from hopbench.tracking.entry_point import capabilities
from support.results import CELL, result

WITH_A_FLAG = [name for name, axis in AXES.items() if axis.option]


def another_value(name):
    value = getattr(CELL, name)
    if choices := AXES[name].option.choices:
        return next(choice for choice in choices if choice != value)
    if isinstance(value, bool | str):
        return not value if isinstance(value, bool) else f"{value}2"
    if name == "seeds":
        return "train"
    return (*value, 1) if isinstance(value, tuple) else (value or 0) + 1


@pytest.mark.parametrize("name", WITH_A_FLAG)
def test_an_axis_is_in_the_command_line_the_identity_the_rerun_command_and_the_tracking_protocol(name):
    option, value = AXES[name].option, another_value(name)
    run_command = typer.main.get_command(app).commands["run"]
    assert option.flag in [parameter.opts[0] for parameter in run_command.params]
    assert (identity_of(result(**{name: value})) == identity_of(result())) == (AXES[name].role is Role.DETAIL)
    assert any(capability.partition("=")[0] == name for capability in capabilities())
    if AXES[name].role is not Role.BACKEND:
        assert option.spelled(value) in shlex.split(replace(CELL, typed=True, **{name: value}).rerun("native"))


def test_the_matrix_declares_only_options_that_exist_and_stores_them_all():
    assert set(Matrix.__annotations__) <= set(OPTIONS) <= set(Matrix().to_json())
    with pytest.raises(TypeError, match="no worker"):
        Matrix(worker=(1,))


def test_the_tracking_entry_point_takes_a_pause_and_default_settings():
    fields = {"backend": "native", "graph": "tiny", "level": "loader", "step_ms": 2.0, "defaults": True}
    (runner,) = runners_of([fields])
    assert (runner.cell.step_ms, runner.cell.defaults) == (2.0, True)
