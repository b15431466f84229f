"""Every axis and every metric reaches every report. These tests list none, so they cover new ones too."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

import hopbench as hb
from hopbench.report import formatting
from hopbench.report.comparison import markdown
from hopbench.report.dashboard.axes import cell_texts
from hopbench.report.dashboard.details import record_details
from hopbench.report.dashboard.sources import Source
from hopbench.report.timings import show_timings
from hopbench.schema.axes import Role
from hopbench.schema.cell import AXES
from hopbench.schema.record import Record
from hopbench.schema.results import METRICS
from hopbench.tracking.comparison import compare
from support.results import MACHINE, result, saved

WITH_PHRASE = [axis for axis in AXES.values() if axis.phrase]
LABELS = {
    Role.WORKLOAD: (formatting.workload_label, formatting.workload_phrase, formatting.cell_phrase),
    Role.SETUP: (formatting.setup_label, formatting.setup_phrase, formatting.cell_phrase),
}


def other_than_default(axis):
    if axis.option.choices:
        return next(choice for choice in axis.option.choices if choice != axis.default)
    return {bool: not axis.default, int: 7, float: 7.5, str: "other"}[axis.option.kind]


def complete_result():
    """It has a value for every axis, and a different one for every metric."""
    optional = {axis.name: other_than_default(axis) for axis in WITH_PHRASE}
    metrics = {name: 11 + number for number, name in enumerate(METRICS)}
    made = result(
        typed=True,
        graph_digest="abc",
        seeds_digest="def",
        labels_digest="ghi",
        train_steps=3,
        train_runs=2,
        read_flags=("--undirected",),
        start_method="fork",
        **optional,
    )
    return replace(made, **metrics)


def table_of(*results):
    out = Console(file=io.StringIO())
    show_timings(out, results)
    return out.file.getvalue()


def details_of(timing):
    (details,) = record_details(Source("r.json", Record(MACHINE, [timing]), "digest")).values()
    return details


def test_the_frame_has_every_axis_and_metric(tmp_path):
    timing = complete_result()
    frame = hb.load_records(saved(tmp_path / "r.json", timing))
    for name in AXES:
        value = getattr(timing.cell, name)
        assert frame[name][0] == (",".join(map(str, value)) if isinstance(value, tuple) else value), name
    for name, metric in METRICS.items():
        assert frame[name][0] == metric.value(timing)
        assert frame[name].dtype == ("Int64" if metric.unit.is_integer else "float64")


def test_the_dashboards_details_have_every_axis_and_metric():
    timing = complete_result()
    facts = dict(details_of(timing)["facts"])
    labels = [described.label for described in (*AXES.values(), *METRICS.values())]
    assert len(set(labels)) == len(labels)
    assert set(labels) <= set(facts)
    for metric in METRICS.values():
        assert facts[metric.label] == metric.text(timing)


def test_the_table_has_a_column_for_each_table_metric_that_was_measured():
    timing = complete_result()
    (row,) = (line for line in table_of(timing).splitlines() if line.startswith("loader"))
    for metric in METRICS.values():
        if metric.in_table:
            assert f" {metric.unit.format(metric.value(timing))} " in row, metric.name
    assert "GPU" in table_of(timing)
    assert "GPU" not in table_of(result())


@pytest.mark.parametrize("axis", WITH_PHRASE, ids=lambda axis: axis.name)
def test_a_phrase_is_in_every_label_and_filter_unless_the_axis_is_at_its_default(axis):
    value = other_than_default(axis)
    phrase = axis.phrase.format(value)

    def texts(timing):
        record = Record(MACHINE, [timing])
        return [
            *(label(timing.cell) for label in LABELS[axis.role]),
            table_of(timing),
            markdown(compare(record, record), "old", "new"),
            details_of(timing)["title"],
            cell_texts(timing.cell)[axis.name],
        ]

    assert all(phrase in text for text in texts(result(**{axis.name: value})))
    assert not any(phrase in text for text in texts(result()))
