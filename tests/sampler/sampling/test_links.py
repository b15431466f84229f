from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopbench as hb
from support.graphs import star

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "bought_by", "user")
SHOP = hb.Graph.from_typed_edges({BUYS: ([0, 0], [0, 1]), BOUGHT: ([0, 1], [0, 0])})
RING = hb.Graph.from_edges(np.arange(200), (np.arange(200) + 1) % 200)
CROWDED = hb.Graph.from_edges(*zip(*(pair for pair in permutations(range(4), 2) if pair != (0, 3)), strict=True))


def edges(batch):
    return sorted(zip(batch.node[batch.row].tolist(), batch.node[batch.col].tolist(), strict=True))


def negatives(batch):
    return list(map(tuple, batch.node[batch.link_index[:, batch.num_links :]].T.tolist()))


def test_a_seed_link_and_its_reverse_are_absent_at_every_hop():
    triangle = hb.Graph.from_edges([0, 1, 1, 2, 2, 0], [1, 0, 2, 1, 0, 2])
    batch = hb.NeighborSampler(triangle, [-1, -1], frontier="all", exclude="reverse").sample(hb.Links([0], [1]))
    assert set(edges(batch)) == {(1, 2), (2, 1), (2, 0), (0, 2)}


def test_the_reverse_type_is_excluded_too():
    batch = hb.NeighborSampler(SHOP, [-1, -1], exclude="reverse").sample({BUYS: ([0], [0])})
    assert {kind: ids.tolist() for kind, ids in batch.edge.items()} == {BOUGHT: [1], BUYS: [1]}
    assert (batch.link_type, batch.link_index.tolist()) == (BUYS, [[0], [0]])


def test_an_excluded_edge_leaves_the_fanout_filled():
    sampler = hb.NeighborSampler(star(3), [2], exclude="self")
    assert all(edges(sampler.sample(hb.Links([1], [0]), key)) == [(2, 0), (3, 0)] for key in range(30))


def test_every_parallel_edge_of_a_seed_link_is_excluded():
    graph = hb.Graph.from_edges([1] * 500 + [2], [0] * 501)
    assert edges(hb.NeighborSampler(graph, [5], exclude="self").sample(hb.Links([1], [0]))) == [(2, 0)]


@pytest.mark.parametrize("mode", ["triplet", "binary"])
def test_the_one_free_pair_is_the_only_strict_negative(mode):
    sampler = hb.NeighborSampler(CROWDED, [1], negatives=hb.Negatives(1, mode, strict=True))
    assert all(negatives(sampler.sample(hb.Links([0], [1]), key)) == [(0, 3)] for key in range(10))


@pytest.mark.parametrize("mode", ["triplet", "binary"])
@pytest.mark.parametrize("strict", [False, True])
def test_as_many_negatives_come_as_were_asked_for(mode, strict):
    batch = hb.NeighborSampler(RING, [1], negatives=hb.Negatives(5, mode, strict)).sample(hb.Links(*RING.edges()))
    assert len(negatives(batch)) == 1_000
    assert batch.link_label.tolist() == [1] * 200 + [0] * 1_000


@given(st.data(), st.sampled_from(["triplet", "binary"]), st.integers(1, 4))
def test_strict_negatives_are_free_pairs_or_an_error_that_is_true(data, mode, amount):
    pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=20)
    linked, seeds = data.draw(pairs), data.draw(pairs)[:4]
    graph, links = hb.Graph.from_edges(*zip(*linked, strict=True), 5), hb.Links(*zip(*seeds, strict=True))
    free = set(permutations(range(5), 2)) - {*linked, *seeds}
    fewest = (
        min(sum(u == source for u, _ in free) for source, _ in seeds) if mode == "triplet" else len(free) / len(seeds)
    )
    sampler = hb.NeighborSampler(graph, [1], negatives=hb.Negatives(amount, mode, strict=True))
    if fewest < amount:
        with pytest.raises(hb.InputError, match=r"strict negatives?, and has only \d+: ask for fewer"):
            sampler.sample(links)
    else:
        batch = sampler.sample(links)
        assert set(negatives(batch)) <= free
        assert hb.check_batch(graph, sampler.spec, links, batch) == []


def test_strict_negatives_reach_every_free_pair():
    sampler = hb.NeighborSampler(star(3), [1], negatives=hb.Negatives(2, "binary", strict=True))
    drawn = {pair for key in range(100) for pair in negatives(sampler.sample(hb.Links([1], [2]), key))}
    assert drawn == set(permutations(range(4), 2)) - {(1, 0), (2, 0), (3, 0), (1, 2)}


def test_negatives_are_nodes_that_exist_by_the_links_time():
    graph = star(4).with_attributes(node_time=[1, 9, 2, 9, 3])
    sampler = hb.NeighborSampler(graph, [1], negatives=200)
    assert {v for _, v in negatives(sampler.sample(hb.Links([2], [0]), seed_time=[2]))} == {0, 2}
    with pytest.raises(hb.InputError, match="no node by time 0"):
        sampler.sample(hb.Links([2], [0]), seed_time=[0])


def test_the_stream_of_negatives_is_pinned():
    links, drawn = hb.Links([3, 7], [4, 8]), []
    for mode, strict in (("triplet", False), ("binary", False), ("triplet", True), ("binary", True)):
        drawn += negatives(hb.NeighborSampler(RING, [1], negatives=hb.Negatives(1, mode, strict)).sample(links, 5))
    assert drawn == [(3, 13), (7, 78), (183, 13), (41, 78), (3, 79), (7, 79), (77, 193), (13, 167)]


TWO_WAYS_BACK = hb.Graph.from_typed_edges(dict.fromkeys([BUYS, BOUGHT, ("item", "seen_by", "user")], ([0], [0])))


def test_an_unclear_reverse_type_can_be_named():
    sampler = hb.NeighborSampler(TWO_WAYS_BACK, [-1], exclude="reverse", reverse_types={BOUGHT: BUYS})
    assert [len(ids) for ids in sampler.sample({BUYS: ([0], [0])}).edge.values()] == [0, 1, 0]


@pytest.mark.parametrize(
    ("graph", "rules", "seeds", "message"),
    [
        (SHOP, {}, hb.Links([0], [0], edge_type=("user", "likes", "item")), "unknown edge type .*likes.*the graph has"),
        (SHOP, {}, hb.Links([0], [0]), "need an edge type.*bought_by"),
        (SHOP, {}, {BUYS: ([0], [0]), BOUGHT: ([0], [0])}, "of one edge type"),
        (SHOP, {}, {BUYS: ([1], [0])}, "link source 1 is out of range: node type 'user' has 1 node"),
        (RING, {}, hb.Links([0], [-1]), "link destination -1 is out of range"),
        (RING, {}, hb.Links([0, 1], [1]), "2 sources and 1 of dst"),
        (RING, {}, hb.Links([0], [1], label=[1, 2]), "1 source and 2 of label"),
        (RING, {"negatives": 1}, [0], "need seeds that are links"),
        (RING, {"negatives": 0.5}, hb.Links([0], [1]), "amount of triplet negatives must be a whole number"),
        (RING, {"exclude": "self", "subgraph": "bidirectional"}, hb.Links([0], [1]), "use exclude='reverse'"),
        (SHOP, {"reverse_types": {None: BUYS}}, {BUYS: ([0], [0])}, "from edge types to edge types"),
        (SHOP, {}, hb.Links([0], [0], edge_type=("user", ["buys"], "item")), "unknown edge type"),
        (RING, {"exclude": True}, hb.Links([0], [1]), "unknown exclude True"),
        (CROWDED, {"negatives": hb.Negatives(2, strict=True)}, hb.Links([0], [1]), "source 0 needs 2 .* only 1"),
        (CROWDED, {"negatives": hb.Negatives(1, strict=True)}, hb.Links([0], [3]), "has only 0"),
        (TWO_WAYS_BACK, {"exclude": "reverse"}, {BUYS: ([0], [0])}, "not clear whether .* reverse_types="),
        (SHOP, {"exclude": "reverse", "reverse_types": {BUYS: BUYS}}, {BUYS: ([0], [0])}, "does not run the other way"),
    ],
)
def test_bad_input(graph, rules, seeds, message):
    with pytest.raises(hb.InputError, match=message):
        hb.NeighborSampler(graph, [2], **rules).sample(seeds)


def test_more_negatives_than_memory_holds_are_refused():
    with pytest.raises(hb.ResourceError, match="this batch needs"):
        hb.NeighborSampler(RING, [1], negatives=2**31 - 1).sample(hb.Links(*RING.edges()))


def test_a_type_that_may_not_be_its_own_reverse_gets_a_warning(recwarn):
    cites, cited = ("p", "cites", "p"), ("p", "cited_by", "p")
    graph = hb.Graph.from_typed_edges({cites: ([0], [1]), cited: ([1], [0])})
    named = hb.NeighborSampler(graph, [-1], exclude="reverse", reverse_types={cites: cited}).sample({cites: ([0], [1])})
    assert ([len(ids) for ids in named.edge.values()], len(recwarn)) == ([0, 0], 0)
    with pytest.warns(hb.HopbenchWarning, match="its own reverse, and not .*cited_by"):
        hb.NeighborSampler(graph, [-1], exclude="reverse").sample({cites: ([0], [1])})


def test_in_a_disjoint_batch_triplets_share_their_source():
    batch = hb.NeighborSampler(RING, [1], negatives=3, disjoint=True).sample(hb.Links([5, 5], [6, 7]))
    assert batch.link_index.tolist() == [[0, 1, 0, 0, 0, 1, 1, 1], list(range(2, 10))]
