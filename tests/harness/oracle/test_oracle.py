"""Every rule must be able to fail: each test breaks a correct batch in one way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import hopbench as hb
from support.graphs import star
from support.strategies import workloads

#                            0  1  2  3  4  5
GRAPH = hb.Graph.from_edges([1, 2, 3, 4, 0, 1], [0, 0, 0, 1, 2, 0], 6, features=np.eye(6, dtype="f4"))
SPEC = hb.Spec([2, 1])


def batch(node=(0, 1, 2, 4), row=(1, 2, 3, 0), col=(0, 0, 1, 2), edge=(0, 1, 3, 4), nodes=(1, 2, 1), edges=(2, 2)):
    tensors = [torch.tensor(values, dtype=torch.int64) for values in (node, row, col, edge)]
    return hb.Batch(*tensors, torch.eye(6)[tensors[0] % 6], list(nodes), list(edges))


def rules(broken, spec=SPEC, seeds=(0,), **options):
    return {violation.rule for violation in hb.check_batch(GRAPH, spec, seeds, broken, **options)}


def test_a_correct_batch_has_no_violation():
    assert rules(batch(), ordered=True) == set()


@pytest.mark.parametrize(
    ("broken", "rule"),
    [
        (batch(edge=(0, 2, 3, 4)), "edge-id"),
        (batch(node=(0, 1, 2, 5)), "real-edge"),
        (batch(row=(1, 2, 3), col=(0, 0, 1), edge=(0, 1, 3), edges=(2, 1)), "fanout"),
        (batch(row=(1, 2, 3, 0, 1), col=(0, 0, 1, 2, 0), edge=(0, 1, 3, 4, 0), edges=(2, 3)), "fanout"),
        (batch((0, 1, 4), (1, 1, 2), (0, 0, 1), (0, 0, 3), (1, 1, 1), (2, 1)), "repeat"),
        (batch((0, 1, 2, 4, 0), row=(1, 2, 3, 4), nodes=(1, 2, 2)), "unique-nodes"),
        (batch((0, 1, 2, 4, 5), nodes=(1, 2, 2)), "stray-node"),
        (batch(nodes=(1, 1, 2)), "counts"),
        (batch(edges=(4,)), "counts"),
        (batch(edges=(2, 1)), "counts"),
        (batch(row=(1, 2, 3, 4)), "range"),
        (batch(row=(1, 2, 3, -4)), "range"),
        (batch(edge=(0, 1, 3, 6)), "range"),
        (batch(node=(0, 1, 2, 10)), "range"),
        (batch(col=(0, 0, 1)), "form"),
        (replace(batch(), row=batch().row.int()), "form"),
        (replace(batch(), edge=None), "form"),
        (replace(batch(), node=[[0], [1, 2]]), "form"),
        (None, "form"),
        (replace(batch(), x=None), "features"),
        (replace(batch(), x=batch().x.double()), "features"),
        (replace(batch(), x=batch().x[[0, 1, 3, 2]]), "features"),
    ],
)
def test_each_fault_is_named(broken, rule):
    assert rules(broken) == {rule}


def test_seeds_come_first():
    assert rules(batch(), seeds=[1]) == {"seeds-first"}
    assert "seeds-first" in rules(batch(), seeds=[0] * 5)


def test_the_spec_decides():
    assert rules(batch(), hb.Spec([2, 1], frontier="all")) == {"fanout"}
    assert rules(batch(), hb.Spec([-1, 1])) == {"fanout"}
    assert rules(batch(), hb.Spec([2, 1], features=False)) == {"features"}
    twice = batch((0, 1, 4), (1, 1, 2), (0, 0, 1), (0, 0, 3), (1, 1, 1), (2, 1))
    assert rules(twice, hb.Spec([2, 1], replace=True)) == set()


def test_parallel_edges_are_no_repeat():
    assert rules(batch((0, 1, 4), (1, 1, 2), (0, 0, 1), (0, 5, 3), (1, 1, 1), (2, 1))) == set()


def test_order_is_judged_only_on_request():
    swapped = batch(node=(0, 2, 1, 4), row=(2, 1, 3, 0), col=(0, 0, 2, 1))
    assert (rules(swapped), rules(swapped, ordered=True)) == (set(), {"order"})
    second_copy = batch((0, 0, 2), (1,), (2,), (4,), (3, 0), (1,))
    assert "order" in rules(second_copy, hb.Spec([1]), [0, 0, 2], ordered=True)


def test_nan_features_match_themselves():
    sampler = hb.NeighborSampler(hb.Graph.from_edges([1], [0], features=[[np.nan], [1.0]]), [1])
    assert hb.check_batch(sampler.graph, sampler.spec, [0], sampler.sample([0])) == []


def test_a_heterogeneous_batch_needs_every_type(typed):
    sampler, seeds = hb.NeighborSampler(typed, [2]), {"paper": [0]}
    broken = sampler.sample(seeds)
    del broken.node["institution"]
    (violation,) = hb.check_batch(typed, sampler.spec, seeds, broken)
    assert "institution" in str(violation)


@pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
@given(workloads(), st.data())
def test_any_changed_node_id_is_caught(workload, data):
    graph, arguments, seeds = workload
    sampler = hb.NeighborSampler(graph, **arguments)
    broken = sampler.sample(seeds)
    ids = max(broken.node.values(), key=len) if graph.typed else broken.node
    assume(len(ids))
    ids[data.draw(st.integers(0, len(ids) - 1))] += data.draw(st.sampled_from([-20, -1, 1, 2]))
    assert hb.check_batch(graph, sampler.spec, seeds, broken)


@pytest.mark.parametrize(
    ("delivered", "options", "expected"),
    [
        ([[0, 1], [2, 3], [4]], {}, set()),
        ([[0, 1], [2, 3]], {}, {"each-seed-once"}),
        ([[0, 1], [2, 3]], {"drop_last": True}, set()),
        ([[0, 1]], {"drop_last": True}, {"each-seed-once"}),
        ([[0, 1], [0, 1], [4]], {"shuffle": True}, {"each-seed-once"}),
        ([[0, 1], [0, 1]], {"shuffle": True, "drop_last": True}, {"each-seed-once"}),
        ([[2, 3], [0, 1], [4]], {}, {"seed-order"}),
        ([[2, 3], [0, 1], [4]], {"shuffle": True}, set()),
        ([[0], [1, 2], [3, 4]], {}, {"batch-size"}),
        ([[0, 1], [2, 3], [4], []], {}, {"batch-size"}),
    ],
)
def test_an_epoch_has_each_seed_once(delivered, options, expected):
    sampler = hb.NeighborSampler(star(4), [2])
    found = hb.check_epoch(sampler.graph, sampler.spec, range(5), map(sampler.sample, delivered), 2, **options)
    assert {violation.rule for violation in found} == expected


def test_an_epoch_reports_which_batch_is_wrong():
    (violation,) = hb.check_epoch(GRAPH, SPEC, [0, 0], [batch(), batch(edge=(0, 2, 3, 4))], 1)
    assert str(violation) == "edge-id: batch 1: edge 2>0 has id 2, which is 3>0 (1 of 4 edges are wrong)"
