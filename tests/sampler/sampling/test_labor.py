import pickle
import random

import numpy as np
import pytest

import hopbench as hb
from support.algorithms import labor_workload
from support.graphs import plain

pytestmark = pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")


@pytest.mark.parametrize("case", range(150))
def test_any_options_pass_the_oracle(case):
    sampler, seeds = labor_workload(random.Random(case))
    assert hb.check_batch(sampler.graph, sampler.spec, seeds, sampler.sample(seeds, case), ordered=True) == []


@pytest.mark.parametrize("exact", [False, True])
def test_threads_and_pickles_change_no_batch(exact):
    graph, seeds = hb.load_graph("arxiv-like@0.1"), np.arange(2_000)
    sampler = hb.LaborSampler(graph, [10, 5], exact=exact)
    expected = plain(sampler.sample(seeds, 7))
    assert plain(sampler.with_threads(3).sample(seeds, 7)) == expected
    assert plain(pickle.loads(pickle.dumps(sampler)).sample(seeds, 7)) == expected
    assert plain(sampler.sample(seeds, 8)) != expected


@pytest.mark.parametrize("start_method", ["thread", "fork"])
def test_workers_change_no_batch(tiny, start_method):
    def epoch(**workers):
        with hb.Loader(hb.LaborSampler(tiny, [3, 2]), range(300), 64, shuffle=True, seed=1, **workers) as loader:
            return list(map(plain, loader))

    assert epoch(num_workers=2, start_method=start_method) == epoch()


def test_a_batch_has_fewer_nodes_than_with_neighbor_sampling():
    graph = hb.load_graph("reddit-like@0.02")
    labor, neighbor = (kind(graph, [10]).sample(range(512)) for kind in (hb.LaborSampler, hb.NeighborSampler))
    assert len(labor.node) < 0.6 * len(neighbor.node)
    assert 0.7 < len(labor.edge) / len(neighbor.edge) < 1.3


def test_values_are_shared_by_node_and_not_by_id():
    """Two edge types from one node type keep the same neighbors. Another type's nodes with the same ids do not."""
    star = np.arange(1_000), np.zeros(1_000, int)
    first, second, other = edge_types = ("a", "r", "seed"), ("a", "s", "seed"), ("b", "r", "seed")
    graph = hb.Graph.from_typed_edges(dict.fromkeys(edge_types, star), {"a": 1_000, "b": 1_000, "seed": 1})
    kept = {name: set(ids.tolist()) for name, ids in hb.LaborSampler(graph, [50]).sample({"seed": [0]}).edge.items()}
    assert kept[first] == kept[second]
    assert len(kept[first] & kept[other]) < 15 < len(kept[other])


@pytest.mark.parametrize("option", [{"replace": True}, {"disjoint": True}, {"temporal": "last"}, {"subgraph": "tree"}])
def test_an_option_that_it_lacks_is_refused(tiny, option):
    with pytest.raises(hb.InputError, match="LABOR"):
        hb.LaborSampler(tiny, [2], **option)
