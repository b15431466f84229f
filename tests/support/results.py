"""Results with made-up figures, for code that only reads results."""

from dataclasses import replace

from hopbench.schema.cell import AXES, Cell
from hopbench.schema.record import Record
from hopbench.schema.results import CheckResult, TimingResult
from hopbench.timing.statistics import with_samples

MACHINE = {"cpu": "a CPU", "architecture": "x86_64", "cores": 2}
CELL = Cell(
    backend="native",
    graph="tiny",
    num_nodes=10,
    num_edges=20,
    seed_type="node",
    fanouts=(5, 5),
    frontier="new",
    batch_size=4,
    batches=8,
    level="loader",
    workers=0,
    start_method=None,
    threads=1,
)


def result(rounds=(1.0, 1.0, 1.0), verdict="ok", edges=100.0, **changes):
    """`changes` are fields of the result or of its cell."""
    made = TimingResult(
        cell=replace(CELL, **{name: changes.pop(name) for name in AXES if name in changes}),
        verdict=verdict,
        reason="" if verdict == "ok" else "a reason",
        first_batch_seconds=1.0,
        peak_memory_bytes=10**8,
        wave="w",
        rerun="hopbench run",
    )
    if rounds:
        made = with_samples(replace(made, edges_per_batch=edges), [[seconds] for seconds in rounds])
    return replace(made, **changes)


def check_result(check="hubs", verdict="ok", **changes):
    made = CheckResult(
        backend="native",
        check=check,
        group="distribution",
        verdict=verdict,
        reason="",
        rerun=f"hopbench check --check={check}",
    )
    if verdict != "ok":
        made = replace(made, reason="a reason", finding="defect", input="a hub", expected="half", got="all")
    return replace(made, **changes)


def saved(path, *results, machine=MACHINE):
    Record(machine, list(results)).save(path)
    return path
