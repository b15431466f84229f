"""Which results belong together: those of one workload, of one configuration, or of one thing in two records."""

from collections.abc import Hashable, Iterable, Sequence

from hopbench.schema.axes import Role
from hopbench.schema.capabilities import REPLICATED
from hopbench.schema.cell import AXES, Cell
from hopbench.schema.results import CheckResult, HazardResult, Result, TimingResult
from hopbench.schema.workloads import LABOR_WORKLOAD, PLAIN_WORKLOAD

WORKLOAD_AXES = tuple(name for name, axis in AXES.items() if axis.role is Role.WORKLOAD)
SETUP_AXES = tuple(name for name, axis in AXES.items() if axis.role is Role.SETUP)
# Backends compete only where these agree. Each may choose its own workers, threads and settings.
COMPARISON_AXES = (*WORKLOAD_AXES, "level", "placement", "ranks", "partition")
# Where these agree, two algorithms do the same job, with work that differs by design.
JOB_AXES = tuple(name for name in COMPARISON_AXES if name not in ("algorithm", "workload", "skip_attributes"))

Key = tuple[Hashable, ...]


def key_of(cell: Cell, axes: Sequence[str]) -> Key:
    return tuple(getattr(cell, name) for name in axes)


def identity_of(result: Result) -> Key:
    """Equal for results of the same thing, in any record."""
    if isinstance(result, TimingResult):
        return "timing", result.backend, *key_of(result.cell, (*WORKLOAD_AXES, *SETUP_AXES))
    if isinstance(result, CheckResult):
        return "check", result.backend, result.check, result.placement
    if isinstance(result, HazardResult):
        return "hazard", result.backend, result.hazard
    return "unknown", result.backend


def grouped(results: Iterable[TimingResult], axes: Sequence[str]) -> dict[Key, list[TimingResult]]:
    """The results that agree in these axes, in order of first appearance."""
    groups: dict[Key, list[TimingResult]] = {}
    for result in results:
        groups.setdefault(key_of(result.cell, axes), []).append(result)
    return groups


def by_job(results: Iterable[TimingResult]) -> list[list[TimingResult]]:
    """The timed results that do the same job, by any algorithm. The workload `labor` does that of `nodes`."""
    groups: dict[Key, list[TimingResult]] = {}
    for result in results:
        if result.is_timed:
            workload = PLAIN_WORKLOAD if result.cell.workload == LABOR_WORKLOAD else result.cell.workload
            groups.setdefault((workload, *key_of(result.cell, JOB_AXES)), []).append(result)
    return list(groups.values())


def setup_order(cell: Cell) -> tuple[object, ...]:
    """Sort by this: bare samplers first, then loaders by their ranks and workers."""
    ranks = (cell.ranks, cell.partition != REPLICATED, cell.partition)
    return cell.level != "sampler", ranks, cell.placement, cell.workers, cell.start_method or "", cell.threads


def backends_of(results: Iterable[Result]) -> list[str]:
    """Native, then the others in order of first appearance."""
    return sorted(dict.fromkeys(result.backend for result in results), key=lambda name: name != "native")
