"""Random streams: draws are independent across seed nodes, hops, edge types, batches, workers and epochs."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from hopbench.conformance.case import stars
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.row_samples import DEGREE, sample_rows, sample_two_edge_types, sample_two_hops
from hopbench.oracle.significance import is_surprising, percent
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.batch import Batch

# The loader checks sample one hub repeatedly, so that two independent samples rarely share an edge.
_HUB_DEGREE = 1_000
_HUB_FANOUT = 10
_BATCHES_PER_EPOCH = 8
# Spawn and forkserver get fewer workers, because each takes seconds to start.
_WORKERS_BY_START_METHOD = {None: 0, "fork": 4, "thread": 4, "spawn": 2, "forkserver": 2}


def _expect_independent(context: CheckContext, first: Array, second: Array, first_name: str, second_name: str) -> None:
    """Test the joint distribution of two draws, each indexed by batch and seed.

    The expected counts come from each seed's observed marginals, so that a bias is not mistaken for a dependence.
    """

    def marginals(positions: Array) -> Array:
        one_hot = positions.reshape(len(positions), -1, 1) == np.arange(DEGREE)
        return np.asarray(one_hot.sum(axis=0))

    observed = np.bincount(first.ravel() * DEGREE + second.ravel(), minlength=DEGREE**2).reshape(DEGREE, DEGREE)
    expected = marginals(first).T @ marginals(second) / len(first)
    for i, j in product(range(DEGREE), repeat=2):
        if trials := int(observed[i].sum()):
            context.expect(
                event=f"neighbor {j + 1} as {second_name}",
                count=int(observed[i, j]),
                trials=trials,
                probability=min(1.0, expected[i, j] / trials),
                unit=f"the samples with neighbor {i + 1} as {first_name}",
            )


def seeds(context: CheckContext) -> None:
    """The seeds of one batch draw independently, whether they are adjacent or far apart."""
    for with_replacement in (False, True):
        positions = sample_rows(context, DEGREE, 1, with_replacement)[:, :, 0]
        num_batches, num_seeds = positions.shape
        for gap in (1, 2, 64, 256, 1024, num_seeds // 2):
            # In each block of 2 * gap seeds, the first half is paired with the second.
            num_paired = num_seeds - num_seeds % (2 * gap)
            blocks = positions[:, :num_paired].reshape(num_batches, -1, 2, gap)
            second_name = f"the draw of the seed {gap} positions later"
            _expect_independent(context, blocks[:, :, 0], blocks[:, :, 1], "a seed's draw", second_name)


def hops(context: CheckContext) -> None:
    """The second hop draws independently of the first."""
    for (first_name, first), (second_name, second) in combinations(sample_two_hops(context).items(), 2):
        _expect_independent(context, first, second, first_name, second_name)


def edge_types(context: CheckContext) -> None:
    """A seed draws independently for each edge type."""
    first, second = sample_two_edge_types(context)
    _expect_independent(context, first, second, "the draw for the first edge type", "the draw for the second edge type")


def batches(context: CheckContext) -> None:
    """Successive batches draw independently, and one's stream is not the other's shifted by one seed."""
    positions = sample_rows(context, DEGREE, 1)[:, :, 0]
    first, second = positions[:-1:2], positions[1::2]
    repeat_rate = (first == second).mean()
    if repeat_rate > 1 / 2:  # far more than chance, or any bias short of a fixed choice, would give
        expected = f"the same draw in the next batch for {percent(1 / DEGREE)} of seeds"
        raise CheckFailedError(expected, percent(repeat_rate))
    for shift, whose in ((0, "the same seed's"), (1, "the previous seed's"), (-1, "the next seed's")):
        shifted = np.roll(second, shift, axis=1)
        _expect_independent(context, first, shifted, "a seed's draw", f"{whose} draw in the next batch")


def _hub_samples(context: CheckContext, start_method: str | None) -> list[list[set[int]]]:
    """Return the edge ids of each batch in two epochs. Starting workers is slow, so two checks share the result."""
    context.require_independent_rows()
    if start_method not in context.cache:
        case = replace(
            stars(1, _HUB_DEGREE, _HUB_FANOUT),
            seeds={NODE: [0] * _BATCHES_PER_EPOCH},
            summary=f"a node with {_HUB_DEGREE:,} in-edges, used as the seed {_BATCHES_PER_EPOCH} times",
        )

        def edge_ids(batch: Batch) -> set[int]:
            _, edges = context.read(case, batch)
            return set(edges[EDGE].ids.tolist())

        num_workers = _WORKERS_BY_START_METHOD[start_method]
        two_epochs = context.epochs(case, batch_size=1, workers=num_workers, start_method=start_method, count=2)
        samples = [[edge_ids(batch) for batch in epoch] for epoch in two_epochs]
        context.cache[start_method] = (context.input, samples)
    description, (first_epoch, second_epoch) = context.cache[start_method]
    context.announce(description)
    if not len(first_epoch) == len(second_epoch) == _BATCHES_PER_EPOCH:
        got = f"{len(first_epoch)}, then {len(second_epoch)}"
        raise CheckFailedError(f"{_BATCHES_PER_EPOCH} batches per epoch", got)
    return [first_epoch, second_epoch]


def _expect_little_overlap(context: CheckContext, pairs: list[tuple[str, set[int], set[int]]]) -> None:
    """`pairs` holds a description and two samples of the hub."""
    context.comparisons += len(pairs)
    findings = [
        f"{description} share {len(first & second)} of their {_HUB_FANOUT} edges"
        for description, first, second in pairs
        if is_surprising(len(first & second), _HUB_FANOUT, _HUB_FANOUT / _HUB_DEGREE)
    ]
    if findings:
        got = f"{findings[0]} ({len(findings)} of {len(pairs)} pairs overlap too much)"
        raise CheckFailedError("samples with almost no edges in common", got)


def workers(context: CheckContext, start_method: str) -> None:
    """Workers draw different samples for the same seed node."""
    pairs = [
        (f"batches {i} and {j} of epoch {number}", epoch[i], epoch[j])
        for number, epoch in enumerate(_hub_samples(context, start_method))
        for i, j in combinations(range(_BATCHES_PER_EPOCH), 2)
    ]
    _expect_little_overlap(context, pairs)


def epochs(context: CheckContext, start_method: str | None = None) -> None:
    """The second epoch does not replay the first."""
    first, second = _hub_samples(context, start_method)
    pairs = [
        (f"batch {i} of epoch 0 and batch {j} of epoch 1", first[i], second[j])
        for i, j in product(range(_BATCHES_PER_EPOCH), repeat=2)
    ]
    _expect_little_overlap(context, pairs)
