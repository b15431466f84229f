"""Short descriptions of workloads, configurations, times and ratios, for tables and sentences.

Every label of a workload or a configuration ends with `Cell.phrases`, so a new axis with a phrase appears in all.
"""

import math
from statistics import geometric_mean

from hopbench.schema.axes import Role
from hopbench.schema.capabilities import REPLICATED
from hopbench.schema.cell import Cell
from hopbench.schema.metrics import MILLISECONDS, figure
from hopbench.schema.results import CheckResult, HazardResult, Result, TimingResult
from hopbench.schema.workloads import PLAIN_WORKLOAD
from hopbench.timing.statistics import Ratio, against_floor
from hopsampler.errors import counted
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.spec import NEIGHBOR


def milliseconds(seconds: float) -> str:
    return MILLISECONDS.text(seconds)


def ratio_text(ratio: Ratio) -> str:
    """`7.1× (6.5–7.8)`."""
    digits = 3 if ratio.value < 2 else 2
    interval = f"{figure(ratio.low, digits)}–{figure(ratio.high, digits)}" if ratio.high < math.inf else "one round"
    return f"{figure(ratio.value, digits)}× ({interval})"


def floor_text(result: TimingResult) -> str | None:
    """`4.1× (3.9–4.3) the memory floor of 5.2 ms`, or None if the floor was not timed."""
    ratio = against_floor(result)
    if ratio is None:
        return None
    return f"{ratio_text(ratio)} the memory floor of {milliseconds(geometric_mean(result.floor_rounds))}"


def wait_per_batch(result: TimingResult) -> float | None:
    """The seconds that a training step waits for its batch, or None if no model was trained."""
    if result.waiting_share is None or result.seconds_per_batch is None:
        return None
    return result.waiting_share * result.seconds_per_batch


def versions_text(result: Result) -> str:
    """`python 3.11.7, torch 2.3.1`."""
    return ", ".join(f"{package} {version}" for package, version in result.versions.items())


def ranks_text(cell: Cell) -> str:
    """`1 rank`, `2 ranks`, or `2 ranks, hash partitions`."""
    ranks = counted(cell.ranks, "rank")
    return ranks if cell.partition == REPLICATED else f"{ranks}, {cell.partition} partitions"


def _workers_text(cell: Cell) -> str:
    return counted(cell.workers, f"{cell.start_method} worker") if cell.workers else "no workers"


def setup_label(cell: Cell, placement: bool = True) -> str:
    """A configuration without its backend: `2 spawn workers`, or `no workers, 2 threads, on cuda`."""
    words = ["bare sampler" if cell.level == "sampler" else _workers_text(cell)]
    if cell.threads > 1:
        words.append(counted(cell.threads, "thread"))
    if placement and cell.placement != "cpu":
        words.append(f"on {cell.placement}")
    if cell.is_distributed:
        words.append(ranks_text(cell))
    return ", ".join(words + cell.phrases(Role.SETUP))


def setup_phrase(cell: Cell) -> str:
    """A configuration with its backend, for a sentence: `native with 2 spawn workers`."""
    if cell.is_distributed or cell.phrases(Role.SETUP):
        return f"{cell.backend} with {setup_label(cell)}"
    if cell.placement != "cpu":
        on_device = f"{cell.backend} on {cell.placement}"
        return on_device if cell.level == "sampler" else f"{on_device} with {setup_label(cell, placement=False)}"
    threads = counted(cell.threads, "thread")
    if cell.level == "sampler":
        return f"{cell.backend} on {threads}"
    if not cell.workers:
        return f"{cell.backend} with no workers on {threads}"
    if cell.threads > 1:
        return f"{cell.backend} with {_workers_text(cell)} of {threads} each"
    return f"{cell.backend} with {_workers_text(cell)}"


def _workload_words(cell: Cell, with_sizes: bool) -> list[str]:
    is_plain = cell.workload == PLAIN_WORKLOAD
    words = [] if is_plain else [cell.workload]
    if cell.algorithm not in (NEIGHBOR, WALK, cell.workload):
        words.append(f"algorithm {cell.algorithm}")
    if with_sizes and cell.fanouts:
        words.append(f"fanouts {','.join(map(str, cell.fanouts))}")
    if is_plain or len(cell.fanouts) >= 2:  # the frontier rule has no effect without a second hop
        words.append(f"frontier {cell.frontier}")
    if with_sizes:
        words.append(f"batches of {cell.batch_size:,}")
    return words + cell.phrases(Role.WORKLOAD)


def workload_label(cell: Cell) -> str:
    """`links, frontier all`."""
    return ", ".join(_workload_words(cell, with_sizes=False))


def workload_details(cell: Cell) -> str:
    """`links, fanouts 15,10,5, frontier new, batches of 256`."""
    return ", ".join(_workload_words(cell, with_sizes=True))


def workload_phrase(cell: Cell) -> str:
    """`arxiv-like: fanouts 15,10,5, frontier new, batches of 256`."""
    return f"{cell.graph}: {workload_details(cell)}"


def cell_phrase(cell: Cell) -> str:
    """`arxiv-like, frontier new, loader: native with 2 spawn workers`."""
    return f"{cell.graph}, {workload_label(cell)}, {cell.level}: {setup_phrase(cell)}"


def result_phrase(result: Result) -> str:
    """What was run, for any kind of result."""
    if isinstance(result, TimingResult):
        return cell_phrase(result.cell)
    if isinstance(result, CheckResult):
        return f"{result.backend}, check {result.check}"
    if isinstance(result, HazardResult):
        return f"{result.backend}, hazard {result.hazard}"
    return result.backend
