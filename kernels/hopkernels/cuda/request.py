"""A request as the kernels read it: int64 arrays that go to the device in one copy."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from hopkernels import random_stream
from hopkernels.cuda.sampler_config import SamplerConfig
from hopkernels.interface import Array, Request

_EMPTY: Array = np.empty(0, np.int64)

Words = Any  # an int64 array or tensor. A NamedTuple cannot be generic before Python 3.11.


class RequestArrays(NamedTuple):
    """NumPy arrays on the host, or tensors on the device. The last four are what `find_holes` takes."""

    counts: Words  # rows of counts, concatenated: one of zeros, one of the seeds, and one for each hop to fill
    states: Words  # of the random stream, for each hop and one more
    seeds: Words  # as a node list
    spans: Words
    row_starts: Words
    edge_starts: Words
    first_pairs: Words
    excluded_sources: Words


def encode(config: SamplerConfig, offsets: Array, request: Request) -> RequestArrays:
    """`offsets` is the host's copy of the index's."""
    num_hops = len(config.rules.fanouts)
    counts = np.zeros((num_hops + 2) * config.num_counts, np.int64)
    seed_totals = list(accumulate(map(len, request.seeds)))
    counts[config.num_counts + 1 : config.num_counts + config.edge_counts_start] = seed_totals

    draws = random_stream.fork(request.key, random_stream.DRAWS)
    states = np.array([random_stream.fork(draws, hop) for hop in range(num_hops + 1)], np.uint64).view(np.int64)

    seeds = np.concatenate([_EMPTY, *request.seeds])
    if config.rules.disjoint:
        if len(seeds) << config.owner_shift >= 2**62:
            raise OverflowError
        seeds |= np.arange(len(seeds)) << config.owner_shift

    spans = _EMPTY if request.spans is None else request.spans.reshape(-1)
    exclusions = (_EMPTY,) * 4 if request.excluded is None else _exclusions(offsets, *request.excluded)
    return RequestArrays(counts, states, seeds, spans, *exclusions)


def _exclusions(offsets: Array, rows: Array, sources: Array) -> tuple[Array, Array, Array, Array]:
    """The excluded (row, source) pairs, grouped by row."""
    order = np.lexsort((sources, rows))
    rows, first_pairs = np.unique(rows[order], return_index=True)
    edge_starts = np.append(0, np.cumsum(offsets[rows + 1] - offsets[rows], dtype=np.int64))
    return offsets[rows], edge_starts, np.append(first_pairs, len(sources)), sources[order]
