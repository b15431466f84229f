"""Compiling the CPU kernels ahead of time, by sampling a tiny graph in every way that needs other kernels."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from hopkernels.cache import unwritable
from hopkernels.cpu.csc import fill_offsets
from hopkernels.cpu.gather_mapped import gather_mapped
from hopkernels.cpu.jit import build_folder
from hopkernels.cpu.thread_pool import ThreadPool
from hopsampler.errors import ResourceError, one_of
from hopsampler.graph.graph import Graph, GraphCollection
from hopsampler.options import KERNEL_SETS
from hopsampler.sampling.base import NativeSampler
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.graph_batcher import GraphBatcher
from hopsampler.sampling.labor import LaborSampler
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.seeds import Links, read_seeds
from hopsampler.sampling.spec import SUBGRAPHS, Negatives
from hopsampler.sampling.walk import RandomWalkSampler

_FANOUTS = [2, 2]


def precompile(names: Sequence[str], report: Callable[[str, float], None]) -> Path:
    """Compile these `KERNEL_SETS`, and report the seconds that each took. Returns the folder that they are in."""
    for name in names:
        one_of("set of kernels", name, KERNEL_SETS)
    folder = build_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ResourceError(unwritable(folder, error)) from error
    for name in dict.fromkeys(names):
        start = time.perf_counter()
        _compile(name)
        report(name, time.perf_counter() - start)
    return folder


def _compile(name: str) -> None:
    src, dst = np.array([[0, 1, 2, 3, 1, 2], [1, 2, 3, 0, 0, 0]])
    graph = Graph.from_edges(src, dst, 8, weight=1.0 + src, time=src, features=np.zeros((8, 2), np.float32))
    match name:
        case "neighbor":
            _run(NeighborSampler(graph, _FANOUTS))
            gather_mapped(np.zeros((1, 1)), np.zeros(1, np.int64), BufferPool(), ThreadPool(0))
            for dtype in (np.int32, np.int64):
                fill_offsets(np.zeros(1, np.int64), np.zeros(2, dtype))
        case "int32":
            _run(NeighborSampler(graph, _FANOUTS, id_dtype="int32"))
            _run(LaborSampler(graph, _FANOUTS, id_dtype="int32"))
        case "links":
            for mode in ("triplet", "binary"):
                negatives = Negatives(1, mode, strict=True)
                _run(NeighborSampler(graph, _FANOUTS, negatives=negatives, exclude="reverse"), Links([0], [1]))
        case "weighted":
            _run(NeighborSampler(graph, _FANOUTS, weighted=True))
        case "temporal":
            for weighted in (False, True):
                _run(NeighborSampler(graph, _FANOUTS, weighted=weighted), seed_time=3)
        case "subgraphs":
            for subgraph in SUBGRAPHS:
                for disjoint in (False, True):
                    _run(NeighborSampler(graph, _FANOUTS, subgraph=subgraph, disjoint=disjoint))
        case "labor":
            _run(LaborSampler(graph, _FANOUTS))
        case "walks":
            for weighted in (False, True):
                for q in (1, 2):
                    _run(RandomWalkSampler(graph, 3, q=q, weighted=weighted))
        case "graphs":
            _run(GraphBatcher(GraphCollection.from_graphs([graph])))


def _run(sampler: NativeSampler, seeds: Any = (0,), seed_time: int | None = None) -> None:
    """The fused kernel is used from the second batch on."""
    valid_seeds = read_seeds(sampler.graph, sampler.spec, seeds, seed_time)
    for key in range(2):
        sampler.sample_packed(valid_seeds, key, BufferPool())
