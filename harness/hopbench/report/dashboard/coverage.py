"""What the records lack, and which combinations of axis values cannot be measured at all."""

from collections.abc import Iterator, Sequence
from typing import Any

from hopbench.backends.base import capabilities_of
from hopbench.backends.registry import BUILT_IN, backend_class
from hopbench.report.dashboard.axes import PAGE_AXES, declared_values, is_numeric, value_text
from hopbench.report.dashboard.sources import Source
from hopbench.report.terminal import printable
from hopbench.schema.axes import Role
from hopbench.schema.capabilities import PARTITIONS, Capabilities, Requirements, missing_capability
from hopbench.schema.cell import Cell
from hopbench.schema.workloads import WORKLOADS
from hopsampler.errors import counted
from hopsampler.options import PROCESS_START_METHODS, START_METHODS
from hopsampler.sampling.algorithms import spec_of
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import FRONTIERS


def not_timed(sources: Sequence[Source]) -> list[str]:
    """What none of these records has a time for, the largest gaps first."""
    cells = [result.cell for source in sources for result in source.record.timings if result.is_timed]
    if not cells:
        return ["any timing"]
    gaps = []
    has_gpu = any(cell.place.uses_gpu for cell in cells if cell.placement in PLACEMENTS)
    if not has_gpu:
        gaps.append("GPU placements")
    for name, axis in PAGE_AXES.items():
        if axis.role is Role.SETUP and is_numeric(axis):
            most = max(getattr(cell, name) for cell in cells)
            gaps.append(f"more than {counted(most, axis.label.removesuffix('s'))}" if most else axis.label)
    for name, axis in PAGE_AXES.items():
        measured = {getattr(cell, name) for cell in cells}
        missing = [value_text(axis, value) for value in declared_values(axis) if value not in measured]
        if missing and (has_gpu or name != "placement"):
            gaps.append(", ".join(missing) if axis.phrase else f"{axis.label} {', '.join(missing)}")
    return gaps


def hazards_never_run(sources: Sequence[Source]) -> list[str]:
    """Those that every backend skipped."""
    results = [result for source in sources for result in source.record.hazards]
    ran = {result.hazard for result in results if result.verdict != "skipped"}
    return [printable(hazard) for hazard in dict.fromkeys(result.hazard for result in results) if hazard not in ran]


def impossible_combinations(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """Each has a `reason`, and applies `when` every axis that it names has one of the listed values."""
    with_workers = sorted({cell.workers for cell in cells} - {0})
    sampling_on_gpu = [name for name, placement in PLACEMENTS.items() if placement.samples_on_gpu]
    rules = [
        _rule("a bare sampler has no workers", level=["sampler"], workers=with_workers),
        _rule("a bare sampler has no workers", level=["sampler"], start_method=START_METHODS),
        _rule("a start method needs workers", workers=[0], start_method=START_METHODS),
        _rule("workers need a start method", workers=with_workers, start_method=[None]),
        _rule("worker processes cannot sample on a GPU", placement=sampling_on_gpu, start_method=PROCESS_START_METHODS),
    ]
    for backend in dict.fromkeys(cell.backend for cell in cells):
        rules += _unsupported(backend)
    return rules


def _rule(reason: str, **values_by_axis: Sequence[object]) -> dict[str, Any]:
    when = {name: [value_text(PAGE_AXES[name], value) for value in values] for name, values in values_by_axis.items()}
    return {"reason": printable(reason), "when": when}


def _unsupported(backend: str) -> Iterator[dict[str, Any]]:
    """From a built-in backend's declarations. A record does not say what other backends support."""
    name = backend.partition("@")[0]
    if name not in BUILT_IN:
        return
    capabilities = capabilities_of(backend_class(name))
    for axis, value, needs in _requirements(capabilities):
        if missing := missing_capability(capabilities, needs):
            yield _rule(f"{name} {missing}", backend=[backend], **{axis: [value]})


def _requirements(capabilities: Capabilities) -> Iterator[tuple[str, object, Requirements]]:
    """What each value of an axis needs of a backend, if the other axes suit it."""
    partition, algorithms, fixed_abilities = (
        capabilities.partitions[0],
        capabilities.algorithms,
        capabilities.fixed_abilities,
    )
    for name, workload in WORKLOADS.items():
        fanouts = (1, 1) if workload.fanouts is None else workload.fanouts
        abilities = set(spec_of(workload.algorithms[0], fanouts, **workload.options).needs)
        if workload.seeds == "links":
            abilities.add("links")
        algorithm = next((each for each in workload.algorithms if each in algorithms), workload.algorithms[0])
        abilities |= set(fixed_abilities) & {"no-edge-ids"}  # a run leaves them out for such a backend
        yield "workload", name, Requirements(algorithm=algorithm, abilities=abilities, partition=partition)
    for method in START_METHODS:
        yield "start_method", method, Requirements(start_method=method, partition=partition)
    for placement in PLACEMENTS:
        yield "placement", placement, Requirements(placement=placement, partition=partition)
    for frontier in FRONTIERS:
        yield "frontier", frontier, Requirements(frontier=frontier, partition=partition)
    for other_partition in PARTITIONS:
        yield "partition", other_partition, Requirements(partition=other_partition)
    yield "typed", True, Requirements(heterogeneous=True, partition=partition)
