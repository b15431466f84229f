import pickle

import numpy as np
import psutil
import pytest
import scipy.sparse

import hopbench as hb
from support.graphs import plain
from support.processes import python

PATH = {"src": [0, 1], "dst": [1, 2], "features": [[1.0], [2.0], [3.0]], "edge_attrs": {"kind": [7, 8]}}
LOOP = {"src": [0], "dst": [0], "features": [[4.0]], "edge_attrs": {"kind": [9]}}
LONE = {"src": [], "dst": [], "features": [[5.0], [6.0]], "edge_attrs": {"kind": []}}


@pytest.fixture
def three():
    return hb.GraphCollection.from_graphs([PATH, hb.Graph.from_edges(**LOOP), LONE], {"y": [0, 1, 2]})


def test_a_batch_has_its_graphs_side_by_side(three):
    batch = plain(hb.GraphBatcher(three).sample([1, 2, 0, 1]))
    assert {name: batch[name] for name in ("row", "col", "batch", "ptr", "graph", "edge_attrs", "graph_attrs")} == {
        "row": [0, 3, 4, 6],
        "col": [0, 4, 5, 6],
        "batch": [0, 1, 1, 2, 2, 2, 3],
        "ptr": [0, 1, 3, 6, 7],
        "graph": [1, 2, 0, 1],
        "edge_attrs": {"kind": [9, 7, 8, 9]},
        "graph_attrs": {"y": [1, 2, 0, 1]},
    }
    assert batch["x"] == [[4], [5], [6], [1], [2], [3], [4]]
    assert plain(hb.GraphBatcher(three).sample([]))["ptr"] == [0]


def test_changing_a_batch_never_changes_the_collection(three):
    loader = hb.Loader(three, batch_size=1)
    before = list(map(plain, loader))
    for batch in loader:
        for tensor in (batch.x, batch.row, batch.graph, batch.ptr, batch.graph_attrs["y"], batch.edge_attrs["kind"]):
            tensor += 100
        batch.x = batch.x.repeat(1, 5)
    assert list(map(plain, loader)) == before


def test_a_collection_is_stored_pickled_and_taken_apart(three, tmp_path):
    three.save(tmp_path / "a.hopgraph")
    for copy in (hb.load_graph(tmp_path / "a.hopgraph"), pickle.loads(pickle.dumps(three))):
        assert (len(copy), copy.graph_attrs()["y"].tolist()) == (3, [0, 1, 2])
        assert [(member.num_nodes, [ids.tolist() for ids in member.edges()]) for member in copy] == [
            (3, [[0, 1], [1, 2]]),
            (1, [[0], [0]]),
            (2, [[], []]),
        ]
        assert (copy[-2].features().tolist(), copy[1].edge_attrs()["kind"].tolist()) == ([[4]], [9])


def test_a_process_that_imports_only_graph_still_gets_collections(three, tmp_path):
    three.save(tmp_path / "a.hopgraph")
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(three))
    code = """
        import pathlib, pickle, sys
        from hopsampler.graph.graph import Graph

        unpickled = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        graphs = [
            unpickled,
            Graph.of(unpickled.contents),
            Graph.from_handle(unpickled.handle()),
            unpickled.with_attributes(weight=[1, 2, 3]),
        ]
        from hopsampler.readers.load import load_graph

        graphs.append(load_graph(sys.argv[2]))
        print(*(type(graph).__name__ for graph in graphs))
    """
    done = python(tmp_path, code, tmp_path / "a.pickle", tmp_path / "a.hopgraph")
    assert done.stdout.split() == ["GraphCollection"] * 5, done.stderr


def test_bounds_that_do_not_fit_the_graph_are_damage(three, tmp_path):
    three.with_arrays({"node_starts/0": np.array([0, 9, 4, 6])}).save(tmp_path / "a.hopgraph")
    with pytest.raises(hb.InputError, match="damaged"):
        hb.load_graph(tmp_path / "a.hopgraph")
    with pytest.raises(hb.InputError, match="damaged"):
        hb.GraphBatcher(three.with_arrays({"node_starts/0": np.array([0, 1, 4, 6])})).sample([0])


def test_100_000_graphs_cost_a_handful_of_descriptors():
    count = 100_000
    graph = hb.Graph.from_edges(np.arange(count) * 2, np.arange(count) * 2 + 1, features=np.ones((2 * count, 3)))
    collection, before = hb.GraphCollection.from_packed(graph, [2] * count, [1] * count), psutil.Process().num_fds()
    with hb.Loader(collection, batch_size=1000, num_workers=2, start_method="fork") as loader:
        assert sum(len(batch.graph) for batch in list(loader)) == count
        assert psutil.Process().num_fds() - before < 30


HETEROGENEOUS = hb.Graph.from_typed_edges({("a", "r", "b"): ([0], [0])})


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        (
            [PATH, LOOP, LOOP | {"features": [[1.0, 2.0]]}],
            "graph 2 has features as 2 float32, and graph 0 as 1 float32",
        ),
        ([PATH, LOOP | {"edge_attrs": {"kind": [0.5]}}], r"graph 1 has edge_attrs\['kind'\] as one float32"),
        ([PATH, LOOP | {"edge_attrs": None}], r"graph 1 lacks edge_attrs\['kind'\], which graph 0 has"),
        ([PATH, LOOP | {"dst": [4]}], "graph 1: destination id 4 is out of range"),
        ([PATH, LOOP | {"colour": 1}], "graph 1: unknown attribute 'colour'"),
        ([PATH, HETEROGENEOUS], "graphs 0 and 1 differ in their types"),
        ([PATH, 5], "graph 1: expected a Graph"),
        ([], "at least one graph"),
    ],
)
def test_graphs_that_do_not_match_are_refused_by_number_and_field(graphs, message):
    with pytest.raises(hb.InputError, match=message):
        hb.GraphCollection.from_graphs(graphs)


def test_other_bad_input(three):
    for action, message in (
        (lambda: hb.GraphCollection.from_graphs([PATH], {"y": [1, 2]}), "has 2 rows, but the collection has 1 graph"),
        (
            lambda: hb.GraphCollection.from_packed(three, [2, 4], [2, 1]),
            "edge 1 belongs to graph 0, but its endpoint 2 does not",
        ),
        (lambda: hb.GraphCollection.from_packed(three, [2, 2], [2, 1]), "must add up to 6"),
        (lambda: hb.GraphBatcher(three).sample([3]), "graph 3 is out of range: the collection has 3 graphs"),
        (lambda: hb.GraphBatcher(HETEROGENEOUS), "expected a collection"),
    ):
        with pytest.raises(hb.InputError, match=message):
            action()


def test_a_graph_from_scipy():
    graph = hb.Graph.from_scipy(scipy.sparse.csr_array([[0, 2.5], [1, 0]]), weight=True)
    assert ([ids.tolist() for ids in graph.edges()], graph.weights().tolist()) == ([[0, 1], [1, 0]], [2.5, 1])
    wide = hb.Graph.from_scipy(scipy.sparse.coo_matrix([[0, 0, -1]]))
    assert (wide.schema.num_nodes, wide.edge_attrs()["value"].tolist()) == ({"column": 3, "row": 1}, [-1])
    with pytest.raises(hb.InputError, match="expected a SciPy sparse matrix"):
        hb.Graph.from_scipy(np.eye(2))


def test_a_collection_of_a_collection_keeps_the_graphs_attributes(three):
    assert hb.GraphCollection.from_graphs(three).graph_attrs()["y"].tolist() == [0, 1, 2]
    with pytest.raises(hb.InputError, match="graph_attrs must be a dict by name"):
        hb.GraphCollection.from_graphs(three, np.arange(3))
