"""Times hopbench's loader on a profiled loader's work, and predicts the epoch after a switch."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopbench.live.base import LoaderSettings
from hopbench.profiling.waits import Waits
from hopsampler.graph.graph import Graph
from hopsampler.loading.loader import Loader
from hopsampler.sampling.by_spec import sampler_of
from hopsampler.system.limits import sampler_threads, usable_cores

_WARM_UP_SECONDS, _TIMED_SECONDS = 0.3, 1.5
# A switch that saves less than this share of an epoch is not worth making.
_WORTHWHILE_SAVING = 0.1


@dataclass(frozen=True)
class Replacement:
    seconds_per_batch: float  # measured, with nothing else running
    epoch_seconds: float  # predicted
    would_help: bool
    is_model_bound: bool


def time_replacement(graph: Graph, settings: LoaderSettings, waits: Waits, torch_threads: int) -> Replacement:
    """The loader gets the threads and workers that a drop-in loader would get from the same arguments."""
    spec = replace(settings.spec, features=True, exclude=settings.exclude)
    threads = 1 if settings.workers else sampler_threads(torch_threads)
    with Loader(
        sampler_of(_with_placeholder_attributes(graph, settings), spec, threads=threads),
        settings.seeds,
        settings.batch_size or max(1, len(settings.seeds) // max(1, waits.batches_per_epoch)),
        shuffle=settings.shuffle,
        drop_last=settings.drop_last,
        num_workers=settings.workers,
        start_method="thread",
        seed_time=settings.seed_time,
        shard=False,
    ) as loader:
        next(iter(loader))  # it compiles the kernels
        _time_batches(loader, _WARM_UP_SECONDS)
        seconds, cpu_seconds = _time_batches(loader, _TIMED_SECONDS)

    if settings.workers:  # the loader overlaps with the model, as far as the cores allow
        per_batch = max(waits.step_per_batch, seconds, (waits.step_cpu_per_batch + cpu_seconds) / usable_cores())
    else:
        per_batch = waits.step_per_batch + seconds
    epoch_seconds = waits.batches_per_epoch * per_batch
    return Replacement(
        seconds_per_batch=seconds,
        epoch_seconds=epoch_seconds,
        would_help=epoch_seconds < (1 - _WORTHWHILE_SAVING) * waits.epoch_seconds,
        is_model_bound=waits.wait_per_batch < waits.step_per_batch,
    )


def _with_placeholder_attributes(graph: Graph, settings: LoaderSettings) -> Graph:
    """Rows of the same sizes as the script's. Their values do not affect the time, so they were never copied."""
    graph = graph.without_named_attributes()
    node_attrs: dict[Any, dict[str, Any]] = {}
    edge_attrs: dict[Any, dict[str, Any]] = {}
    for (type_name, name), row_bytes in settings.row_bytes.items():
        is_node_type = isinstance(type_name, str)
        count = (graph.schema.num_nodes if is_node_type else graph.schema.num_edges).get(type_name)
        if count is not None:
            word_bytes = max(size for size in (1, 2, 4) if row_bytes % size == 0)
            rows = np.broadcast_to(np.ones((), f"i{word_bytes}"), (count, row_bytes // word_bytes))
            (node_attrs if is_node_type else edge_attrs).setdefault(type_name, {})[name] = rows
    if graph.typed:
        return graph.with_attributes(node_attrs=node_attrs, edge_attrs=edge_attrs)
    return graph.with_attributes(
        node_attrs=node_attrs.get(graph.node_types[0]), edge_attrs=edge_attrs.get(graph.edge_types[0])
    )


def _time_batches(loader: Loader, seconds: float) -> tuple[float, float]:
    """The wall time and the CPU time per batch. A short epoch is always finished, since its last batch is smaller."""
    start, cpu_start = time.perf_counter(), time.process_time()
    num_batches = 0
    while time.perf_counter() < start + seconds:
        for _ in loader:
            num_batches += 1
            if time.perf_counter() > start + 2 * seconds:
                break
    return (time.perf_counter() - start) / num_batches, (time.process_time() - cpu_start) / num_batches
