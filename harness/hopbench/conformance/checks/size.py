"""Size: faults that appear only with large ids, large batches, many hops or wide fanouts."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from hopbench.conformance.case import homogeneous, stars
from hopbench.conformance.checks.distribution import expect_uniform
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.oracle_cases import validate_batches
from hopbench.conformance.row_samples import DEGREE, edges_by_hop, sample_stars
from hopbench.oracle.significance import percent
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE

# Above this, float32 no longer holds every integer.
_LARGE = 2**24
_NUM_LATE_ROWS = 150_000
_NUM_DEEP_HOPS = 10
# Pairs of (fanout, in-degree), on both sides of the sizes of usual buffers and counters.
_WIDE_SIZES = ((33, 50), (65, 2_000), (129, 200), (257, 300), (300, 9_000), (1_025, 1_500), (5_000, 20_000))
_WIDEST_SIZE = (70_000, 80_000)


def _random_edges(random: np.random.RandomState, nodes: Array, count: int) -> Array:
    return np.asarray(nodes[random.randint(len(nodes), size=(count, 2))])


def large_ids(context: CheckContext) -> None:
    """Node ids, edge ids and positions in the index above 2**24. Many of the nodes share their low bits."""
    random = np.random.RandomState(0)
    strides = np.array([0, 2**15, 2**16, 2**20, _LARGE])
    nodes = (1_001 + np.arange(200)[:, None] + strides).ravel()
    # Self-loops on nodes that no seed reaches come first, in the edge list and in the index.
    filler = np.arange(1_000).repeat(_LARGE // 1_000 + 1)[:, None]
    edges = np.concatenate([np.broadcast_to(filler, (len(filler), 2)), _random_edges(random, nodes, 12_000)])
    summary = f"{nodes.max() + 1:,} nodes and {len(edges):,} edges, with seeds among the highest ids"
    case = homogeneous(edges, nodes[::-1][:300], [5, 3], num_nodes=int(nodes.max()) + 1, summary=summary)
    validate_batches(context, [case], batches_per_case=2, each_frontier=False)


def large_batches(context: CheckContext) -> None:
    """One batch of 70,000 seeds and three hops, with several hundred thousand nodes and over a million edges."""
    random = np.random.RandomState(0)
    num_nodes = 400_000
    edges = _random_edges(random, np.arange(num_nodes), 5 * num_nodes)
    seeds = random.permutation(num_nodes)[:70_000]
    summary = f"{num_nodes:,} nodes and {len(edges):,} random edges, with {len(seeds):,} seeds in one batch"
    case = homogeneous(edges, seeds, [4, 4, 3], num_nodes=num_nodes, summary=summary)
    validate_batches(context, [case], batches_per_case=1)


def late_rows(context: CheckContext) -> None:
    """Seeds late in a large batch draw uniformly, and do not repeat the draws of earlier ones at any distance."""
    for fanout, with_replacement in ((1, False), (3, False), (3, True)):
        (samples,) = sample_stars(context, stars(_NUM_LATE_ROWS, DEGREE, fanout, with_replacement), 1, DEGREE)
        for start in (2**bits for bits in range(12, _NUM_LATE_ROWS.bit_length())):
            try:
                expect_uniform(context, samples[start : 2 * start], DEGREE, with_replacement)
            except CheckFailedError as error:
                raise CheckFailedError(f"{error.expected}, also from seed {start:,} on", error.got) from None
        # A sum modulo the degree is uniform too, since the fanout and the degree have no common factor.
        _expect_no_period(context, samples.sum(axis=1) % DEGREE)


def _expect_no_period(context: CheckContext, values: Array) -> None:
    """For every distance, count the seeds whose value equals that of the seed so much later."""
    count = len(values)
    spectra = np.fft.rfft(values == np.arange(DEGREE)[:, None], 2 * count)
    num_equal = np.rint(np.fft.irfft((abs(spectra) ** 2).sum(axis=0))[1:count]).clip(0)
    num_pairs = count - np.arange(1, count)
    index = context.most_surprising(num_equal, num_pairs, 1 / DEGREE)
    if index is not None:
        expected = f"the same draw as the seed {index + 1:,} positions later for {percent(1 / DEGREE)} of seeds"
        raise CheckFailedError(expected, percent(num_equal[index] / num_pairs[index]))


def deep_hops(context: CheckContext) -> None:
    """Ten hops are all valid, uniform and independent of each other."""
    random = np.random.RandomState(0)
    sparse = _random_edges(random, np.arange(20_000), 60_000)
    summary = "20,000 nodes and 60,000 random edges, with 4 seeds"
    case = homogeneous(sparse, range(4), [2] * _NUM_DEEP_HOPS, num_nodes=20_000, summary=summary)
    validate_batches(context, [replace(case, frontier=context.frontier)], batches_per_case=2, each_frontier=False)

    # Each seed has its own layers of nodes, and every node has an edge from each node of the next layer.
    num_seeds, nodes_per_seed = 500, DEGREE * (_NUM_DEEP_HOPS + 1)
    seed, layer, dst, src = np.indices((num_seeds, _NUM_DEEP_HOPS, DEGREE, DEGREE)).reshape(4, -1)
    layer_start = seed * nodes_per_seed + layer * DEGREE
    edges = np.stack([layer_start + DEGREE + src, layer_start + dst], axis=1)
    summary = f"{num_seeds} seeds, each with {_NUM_DEEP_HOPS} layers of nodes that have {DEGREE} in-edges"
    case = homogeneous(edges, np.arange(num_seeds) * nodes_per_seed, [1] * _NUM_DEEP_HOPS, summary=summary)
    draws: list[list[Array]] = [[] for _ in range(_NUM_DEEP_HOPS)]
    for endpoints in edges_by_hop(context, case, num_batches=16):
        for hop, of_hop in enumerate(draws):
            sources, destinations = endpoints[EDGE, hop]
            of_hop.append(sources[destinations % nodes_per_seed // DEGREE == hop] % DEGREE)
            if len(of_hop[-1]) != num_seeds:
                raise CheckFailedError(f"one new edge per seed at hop {hop + 1}", f"{len(of_hop[-1])} for {num_seeds}")
    positions = [np.concatenate(of_hop) for of_hop in draws]
    for hop, at_hop in enumerate(positions, 1):
        index = context.most_surprising(np.bincount(at_hop, minlength=DEGREE), len(at_hop), 1 / DEGREE)
        if index is not None:
            expected = f"neighbor {index + 1} of {DEGREE} in {percent(1 / DEGREE)} of the draws at hop {hop}"
            raise CheckFailedError(expected, percent((at_hop == index).mean()))
    for (first_hop, first), (second_hop, second) in combinations(enumerate(positions, 1), 2):
        event = f"the same position at hops {first_hop} and {second_hop}"
        context.expect(event, (first == second).sum(), len(first), 1 / DEGREE, "samples")


def wide_fanouts(context: CheckContext) -> None:
    """Fanouts of 33 to 70,000 give that many edges, distinct unless with replacement, and cover the row evenly."""
    for fanout, degree in (*_WIDE_SIZES, _WIDEST_SIZE):
        for with_replacement in (False, True):
            validate_batches(
                context, [stars(2, degree, fanout, with_replacement)], batches_per_case=1, each_frontier=False
            )
    for fanout, degree in _WIDE_SIZES:
        for with_replacement in (False, True):
            num_seeds = max(2, 10_000 // fanout)
            draws = sample_stars(context, stars(num_seeds, degree, fanout, with_replacement), 5, degree).ravel()
            for tenth, count in enumerate(np.bincount(10 * draws // degree, minlength=10), 1):
                context.expect(f"decile {tenth} of the neighbors", count, len(draws), 1 / 10)
