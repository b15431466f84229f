"""Distributions. Keys are fixed, so each test gives the same result every time."""

from collections import Counter
from math import comb

import numpy as np
import pytest
from scipy import stats

import hopbench as hb
from support.graphs import plain, star


def draws(degree, fanout, rows, replace=False, key=0):
    batch = hb.NeighborSampler(star(degree), [fanout], replace).sample(np.zeros(rows, int), key)
    return batch.edge.numpy().reshape(rows, fanout)


def assert_even(counts, kinds):
    assert len(counts) == kinds
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


@pytest.mark.parametrize(("degree", "fanout"), [(3, 1), (4, 2), (7, 3), (10, 9)])
def test_every_subset_is_as_likely(degree, fanout):
    subsets = Counter(frozenset(row) for row in draws(degree, fanout, 30_000).tolist())
    assert {len(subset) for subset in subsets} == {fanout}
    assert_even(subsets, comb(degree, fanout))


def test_every_sequence_is_as_likely_with_replacement():
    assert_even(Counter(map(tuple, draws(3, 4, 30_000, replace=True).tolist())), 3**4)


@pytest.mark.parametrize("replace", [False, True])
def test_a_hub_has_no_favoured_part(replace):
    drawn = draws(40_000, 25, 8_000, replace).ravel()
    assert (drawn < 20_000).mean() == pytest.approx(0.5, abs=0.005)
    assert_even(Counter((drawn // 400).tolist()), 100)
    assert_even(Counter((drawn % 128).tolist()), 128)


def test_consecutive_keys_hops_and_edge_types_are_independent():
    edges = (np.arange(1, 5), np.zeros(4, int))
    graph = hb.Graph.from_typed_edges({("n", "a", "n"): edges, ("n", "b", "n"): edges})
    sampler = hb.NeighborSampler(graph, [1, 1], frontier="all")
    picks = [plain(sampler.sample({"n": [0]}, key))["edge"] for key in range(4_000)]
    first, second = ([own["n", name, "n"] for own in picks] for name in "ab")
    assert_even(Counter((a[0], a[1], b[0]) for a, b in zip(first, second, strict=True)), 4**3)
    assert_even(Counter((a[0], b[0]) for a, b in zip(first[::2], first[1::2], strict=True)), 4**2)
