"""METIS, named NumPy arrays, OGB folders and OnDiskDataset. The peer tests compare the last two with their readers."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import hopbench as hb
from support.graphs import edges_by_id, load_written
from support.tables import write_ogb, write_ondisk

METIS = "% a path, and a node alone\n4 2\n2\n1 4\n\n2\n"


def metis(tmp_path, text):
    return load_written(tmp_path, text, "a.graph")


def test_metis(tmp_path):
    graph = metis(tmp_path, METIS + "\n\n")
    assert (graph.num_nodes, edges_by_id(graph)) == (4, [(2, 1), (1, 2), (4, 2), (2, 4)])
    graph = metis(tmp_path, "3 1 11 2\r\n5 6 2 9\r\n7 8 1 9\r\n0 1\r\n")
    assert (graph.weights().tolist(), graph.node_attrs()["weights"].tolist()) == ([9, 9], [[5, 6], [7, 8], [0, 1]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 2", "4 3", "declares 3 edges, so 6 neighbors, but lists 4"),
        ("1 4", "1 5", "line 4: node '5' is outside the range 1 to 4"),
        ("\n\n2", "\n2", "line 4: node 2 does not list the nodes that list it"),
        ("\n\n2", "\n\n\n2", "line 7: the file declares 4 nodes"),
        ("4 2", "4 2 1", "line 3: a weight is missing"),
        ("4 2", "a b", "line 2: .* is not a METIS header .* --layout edges"),
        ("4 2", f"4 {10**13}", "declares 4 nodes and 20,000,000,000,000 edges, needs 640 TB"),
    ],
)
def test_bad_metis(tmp_path, old, new, message):
    with pytest.raises(hb.HopbenchError, match=message):
        metis(tmp_path, METIS.replace(old, new))


INDEX = np.array([[0, 3, 3], [3, 0, 1]])


@pytest.mark.parametrize("as_folder", [False, True])
def test_named_arrays(tmp_path, as_folder):
    arrays = {"edge_index": INDEX, "x": np.eye(5), "y": np.arange(5), "when": np.array([7, 8, 9])}
    for name, rows in arrays.items() if as_folder else ():
        np.save(tmp_path / name, rows)
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    graph = hb.load_graph(tmp_path if as_folder else tmp_path / "a.npz", time="when")
    assert (graph.num_nodes, edges_by_id(graph), graph.times().tolist()) == (5, [(0, 3), (3, 0), (3, 1)], [7, 8, 9])
    assert (graph.features().tolist(), graph.node_attrs()["y"].tolist()) == (np.eye(5).tolist(), [0, 1, 2, 3, 4])


def test_arrays_as_columns_and_as_a_sparse_matrix(tmp_path):
    np.savez(tmp_path / "a.npz", user=[10**15, 5], item=[5, 7], w=[1, 2])
    graph = hb.load_graph(tmp_path / "a.npz", weight="w")
    assert (edges_by_id(graph), graph.weights().tolist()) == ([(10**15, 5), (5, 7)], [1, 2])
    scipy.sparse.save_npz(tmp_path / "b.npz", scipy.sparse.csr_array(([1.0, 2, 3], INDEX), (5, 5)))
    graph = hb.load_graph(tmp_path / "b.npz")
    assert (graph.num_nodes, edges_by_id(graph), graph.weights().tolist()) == (5, [(0, 3), (3, 0), (3, 1)], [1, 2, 3])


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def declaring(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<i8", "fortran_order": False, "shape": shape})
    return file.getvalue() + bytes(64)


CSR = {"format": "csr", "shape": [2, 2], "data": [1.0], "indices": [0]}


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda path: np.save(path, np.array([Bomb()])), "pickled"),
        ("a.npz", lambda path: np.savez(path, src=np.array([Bomb()]), dst=[1]), "pickled"),
        ("a.bin", lambda path: torch.save(Bomb(), path), "pickled"),
        ("a.npy", lambda path: path.write_bytes(declaring((2, 10**13))), "cannot read"),
        ("a.npy", lambda path: np.save(path, np.eye(3)), "is square.*--layout edges"),
        ("a.npy", lambda path: np.save(path, np.arange(3)), r"has shape \(3,\)"),
        ("a.npz", lambda path: np.savez(path, src=[1, 2], dst=[1], w=[1, 2]), "src and dst of equal length"),
        ("a.npz", lambda path: np.savez(path, edge_index=INDEX, num_nodes=2), "id 3 is out of range"),
        ("a.npz", lambda path: np.savez(path, edge_index=INDEX, num_nodes=10**13), "needs 240 TB"),
        ("a.npz", lambda path: np.savez(path, data=[1], indices=[0], indptr=[0, 1]), "may be CSR or CSC"),
        ("a.npz", lambda path: np.savez(path, src=0, dst=0, num_nodes=1), "must be a list"),
        ("a.npz", lambda path: np.savez(path, **CSR | {"format": 3}), "not a valid sparse matrix"),
        ("a.npz", lambda path: np.savez(path, **CSR, indptr=[0, 10**9, 1]), "not a valid sparse matrix"),
    ],
)
def test_bad_arrays(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(hb.HopbenchError, match=message):
        hb.load_graph(tmp_path / name)


OGB = {
    "edge": INDEX.T,
    "num-node-list": [5],
    "num-edge-list": [3],
    "node-label": [1, 0, np.nan, 1, 1],
    "node_year": range(5),
}


def test_an_ogb_folder(tmp_path):
    graph = hb.load_graph(write_ogb(tmp_path, OGB | {"node-feat": np.eye(5) / 2}), time="node_year", undirected=True)
    assert edges_by_id(graph) == [(0, 3), (3, 0), (3, 1), (3, 0), (0, 3), (1, 3)]
    assert (graph.features().tolist(), graph.node_times().tolist()) == ((np.eye(5) / 2).tolist(), [0, 1, 2, 3, 4])
    np.testing.assert_equal(graph.node_attrs()["y"][:, 0], OGB["node-label"])


def test_an_ogb_folder_of_small_graphs(tmp_path):
    files = {"edge": [[0, 1], [2, 0]], "num-node-list": [2, 3], "num-edge-list": [1, 1], "edge-feat": [5, 6]}
    graphs = hb.load_graph(write_ogb(tmp_path, files | {"graph-label": [0, 1]}), undirected=True)
    assert (edges_by_id(graphs), graphs.edge_starts().tolist()) == ([(0, 1), (1, 0), (4, 2), (2, 4)], [0, 2, 4])
    assert (graphs.edge_attrs()["edge_attr"].ravel().tolist(), graphs.graph_attrs()["y"].tolist()) == (
        [5, 5, 6, 6],
        [[0], [1]],
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge": [[0, 1], [1, 5], [0, 0]]}, "edge.csv.gz, line 2: node 5 is outside the range 0 to 4"),
        ({"edge": [[0, 1], [1, "x"], [0, 0]]}, "edge.csv.gz, line 2: value 'x' is not a number"),
        ({"edge": [[0, 1], [1, 1.5], [0, 0]]}, "edge.csv.gz, line 2: node '1.5' is not a whole number"),
        ({"num-edge-list": [4]}, "has 3 rows, but the dataset has 4 edges"),
        ({"node-feat": np.eye(4)}, "has 4 rows, but the dataset has 5 nodes"),
        ({"num-node-list": [10**12]}, "declares 1,000,000,000,000 nodes"),
        ({"num-node-dict": pd.DataFrame({"a": [1]}), "relations/a___b/edge": [[0, 0]]}, "is not named source___"),
    ],
)
def test_bad_ogb_folders(tmp_path, changes, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.load_graph(write_ogb(tmp_path, OGB | changes))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("numpy, path: feat", "torch, path: feat", "in torch's format, contains pickled"),
        ("num: 5", "num: 2", r"in .*buys.npy, node 4 is out of range"),
        ("num: 8", "num: 9", "has 8 rows, but the dataset has 9 nodes"),
        ("user:buys:item", "user:item", "edges 2: `type` must be source:relation:destination"),
        ("shop", "!!python/object/apply:os.getcwd []", "is not plain YAML"),
        ("shop", "2024-13-45", "is not plain YAML"),
        ("graph:", "graph_topology:", "preprocessed, so it is a pickle"),
    ],
)
def test_bad_ondisk_folders(tmp_path, old, new, message):
    assert hb.load_graph(write_ondisk(tmp_path, True)).schema.num_nodes == {"item": 5, "user": 8}
    (path := tmp_path / "metadata.yaml").write_text(path.read_text().replace(old, new))
    with pytest.raises(hb.InputError, match=message):
        hb.load_graph(tmp_path)
