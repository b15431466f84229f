import numpy as np
import pytest
import torch

import hopbench as hb
from hopsampler.graph import index
from hopsampler.graph.schema import EDGE, NODE, Schema

BUYS = ("user", "buys", "item")


def test_a_graph_is_a_snapshot():
    src, dst, features = np.array([0, 1], "i4"), torch.tensor([1, 2]), np.ones((3, 2), "f4")
    graph = hb.Graph.from_edges(src, dst, weight=[1, 0.5], time=torch.tensor([7, 3]), features=features)
    src[0], dst[0], features[0] = 2, 2, 9
    assert [end.tolist() for end in graph.edges()] == [[0, 1], [1, 2]]
    assert (graph.features().max(), graph.weights().tolist(), graph.times().tolist()) == (1, [1, 0.5], [7, 3])
    with pytest.raises(ValueError, match="read-only"):
        graph.features()[0] = 5


def test_sizes_come_from_ids_features_or_the_caller():
    assert hb.Graph.from_edges([0], [4]).num_nodes == 5
    assert hb.Graph.from_edges([0], [4], features=np.ones(7)).num_nodes == 7
    assert hb.Graph.from_edges([], []).num_nodes == 0
    graph = hb.Graph.from_typed_edges({BUYS: torch.tensor([[0, 2], [1, 1]])}, {"tag": 4})
    assert (graph.schema.num_nodes, graph.num_nodes, graph.num_edges) == ({"item": 2, "tag": 4, "user": 3}, 9, 2)


def test_offsets_and_edge_ids_widen_on_their_own():
    types = index.IndexTypes.of(Schema(False, {NODE: 10}, {EDGE: 2**31 + 1}))
    assert (types.node, types.edge, types.offset) == (np.int32, np.int64, np.int64)
    types = index.IndexTypes.of(Schema(True, {NODE: 2**31}, {EDGE: 2**30, (NODE, "other", NODE): 2**30}))
    assert (types.node, types.edge, types.offset) == (np.int64, np.int32, np.int64)


@pytest.mark.parametrize("limit", [50, 2**62])
def test_rows_keep_input_order(limit, monkeypatch):
    monkeypatch.setattr(index, "CHUNK_SIZE", 64)
    keys = np.random.default_rng(0).integers(50, size=1000)
    assert np.array_equal(index.stable_order(keys, limit), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"src": [0]}, "src has 1 id and dst has 2"),
        ({"src": [0, -1]}, "source id -1 is out of range"),
        ({"src": [0.0, 1.0]}, "src must be integers"),
        ({"num_nodes": 2}, r"destination id 2 is out of range: the graph has 2 nodes \(ids 0 to 1\)"),
        ({"num_nodes": -1}, "num_nodes must be"),
        ({"num_nodes": 2**70}, "too many"),
        ({"dst": [0, 10**14]}, "TB of memory.*renumber"),
        ({"weight": [1, -1]}, "weight is -1 at edge 1"),
        ({"weight": [np.nan, 1]}, "weight is nan at edge 0"),
        ({"weight": [1]}, "one value for each of the 2 edges"),
        ({"time": [1, np.nan]}, "time is nan at edge 1"),
        ({"time": ["a", "b"]}, "time must be numbers"),
        ({"num_nodes": 3, "features": np.ones((4, 2))}, "features have 4 rows"),
        ({"features": [["a"]] * 3}, "features must be numbers"),
        ({"features": torch.ones(3).to_sparse()}, "a dense tensor"),
        ({"node_time": [1, 2, np.nan]}, "node_time is nan at node 2"),
        ({"node_attrs": [1, 2, 3]}, "node_attrs must be a dict by name"),
        ({"node_attrs": {"y": [1, 2]}}, r"node_attrs\['y'\] has 2 rows, but the graph has 3 nodes"),
        ({"edge_attrs": {"y": [1, 2, 3]}}, r"edge_attrs\['y'\] has 3 rows, but the graph has 2 edges"),
    ],
)
def test_bad_edges(arguments, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.Graph.from_edges(**{"src": [0, 1], "dst": [1, 2], **arguments})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": {"buys": ([0], [0])}}, "three strings"),
        ({"edges": {BUYS: [0, 1, 2]}}, "must be a pair"),
        ({"edges": ([0], [0])}, "dict by edge type"),
        ({"edges": {}}, "at least one type"),
        ({"num_nodes": 5}, "dict by node type"),
        ({"num_nodes": {"item": 1}}, "node type 'item' has 1 node"),
        ({"features": {"itme": [[1]]}}, "unknown node type 'itme'"),
        ({"weight": {("a", "b", "c"): [1]}}, "unknown edge type"),
    ],
)
def test_bad_heterogeneous_edges(arguments, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.Graph.from_typed_edges(**{"edges": {BUYS: ([0], [1])}, **arguments})
