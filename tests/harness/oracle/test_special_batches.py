"""The oracle on batches with weights, times, links and other kinds of subgraph."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hopbench as hb
from support.strategies import special_workloads

pytestmark = pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
GRAPH = hb.Graph.from_edges([1, 2, 1, 3, 4], [0, 0, 2, 1, 3], time=[1, 2, 3, 4, 5], edge_attrs={"y": range(5)})


def rules_broken(batch, seeds=(0,), fanouts=(-1,), **rules):
    spec = hb.Spec(fanouts, features=False, **rules)
    return {violation.rule for violation in hb.check_batch(GRAPH, spec, seeds, batch)}


def drawn(seeds=(0,), fanouts=(-1,), **rules):
    return hb.NeighborSampler(GRAPH, fanouts, features=False, **rules).sample(seeds)


def without_last_edge(batch):
    fields = [name for name in ("row", "col", "edge", "mirrored") if getattr(batch, name) is not None]
    return replace(batch, **{name: getattr(batch, name)[:-1] for name in fields})


@pytest.mark.parametrize("subgraph", ["induced", "bidirectional"])
def test_an_induced_or_bidirectional_batch_is_held_to_its_edges_and_its_fanouts(subgraph):
    assert rules_broken(without_last_edge(drawn(subgraph=subgraph)), subgraph=subgraph) == {subgraph}
    assert rules_broken(drawn(fanouts=[1], subgraph=subgraph), subgraph=subgraph) == {"fanout"}
    assert rules_broken(drawn(subgraph=subgraph), fanouts=[1], subgraph=subgraph) == {"fanout"}
    too_far = drawn(fanouts=[-1, -1], subgraph=subgraph)
    assert rules_broken(replace(too_far, num_sampled_nodes=[1, 3]), subgraph=subgraph) == {"stray-node"}
    too_near = drawn(fanouts=[-1, 0], subgraph=subgraph)
    assert rules_broken(too_near, fanouts=[-1, -1], subgraph=subgraph) == {"fanout"}


def test_a_tree_merges_no_nodes_and_a_disjoint_batch_does():
    assert rules_broken(drawn(fanouts=[-1, -1], disjoint=True), fanouts=[-1, -1], subgraph="tree") == {"tree"}
    assert rules_broken(drawn(fanouts=[-1, -1], subgraph="tree"), fanouts=[-1, -1], disjoint=True) == {"unique-nodes"}


def test_the_given_seed_time_outranks_the_batchs_own():
    batch = hb.NeighborSampler(GRAPH, [-1]).sample([0], seed_time=2)
    assert hb.check_batch(GRAPH, hb.Spec([-1]), [0], batch) == []
    found = hb.check_batch(GRAPH, hb.Spec([-1]), [0], batch, seed_time=1)
    assert [violation.rule for violation in found[:2]] == ["seeds-first", "future"]
    assert hb.check_batch(GRAPH, hb.Spec([-1]), [0], replace(batch, seed_time=torch.ones(3)))[0].rule == "form"


DAMAGE = (None, "text", torch.tensor(-1), torch.tensor([2**40]), torch.zeros(2, 2), {}, -1)
FIELDS = ("batch", "mirrored", "link_index", "link_label", "num_links", "node_attrs", "edge_attrs", "row", "edge")


@given(special_workloads(), st.sampled_from(FIELDS), st.data())
def test_a_malformed_field_is_a_violation_and_never_an_error(workload, field, data):
    graph, arguments, seeds, seed_time = workload
    sampler = hb.NeighborSampler(graph, **arguments)
    batch = sampler.sample(seeds, 0, seed_time)
    sound, damage = getattr(batch, field), data.draw(st.sampled_from(DAMAGE))
    found = hb.check_batch(graph, sampler.spec, seeds, replace(batch, **{field: damage}), seed_time=seed_time)
    assert bool(found) == (sound is not None)
