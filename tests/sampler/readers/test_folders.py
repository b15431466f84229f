"""Tables in parts, and the layouts of public datasets."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hopbench as hb
from support.graphs import edges_by_id
from support.tables import write_ogb

EDGES = [(number, number * 7 % 12) for number in range(24)]
TABLE = pd.DataFrame(EDGES, columns=["src", "dst"])


def write_parts(folder, pattern, **csv_options):
    """Twelve parts, so that their order is not the alphabet's, and an empty one."""
    for number in range(13):
        path = folder / pattern.format(number)
        path.parent.mkdir(exist_ok=True)
        part = TABLE[2 * number : 2 * number + 2]
        part.to_parquet(path) if "parquet" in pattern else part.to_csv(path, index=False, **csv_options)
    for name in ("_SUCCESS", ".part-0.crc"):
        (folder / name).write_bytes(b"\0")


@pytest.mark.parametrize(
    "pattern",
    [
        "part-{:05}-0a1b2c3d-1111-4222-8333-444455556666-c000.csv",
        "{}.part",
        "edges-{}.csv.gz",
        "part.{}.parquet",
        "data_{}.parquet",
        "day={}/part-0.csv",
        "day={}/a.snappy.parquet",
    ],
)
@pytest.mark.parametrize("header", [True, False])
def test_parts_are_one_graph(tmp_path, pattern, header):
    write_parts(tmp_path, pattern, header=header)
    assert edges_by_id(hb.load_graph(tmp_path)) == EDGES


def test_a_partitions_key_is_a_column_and_a_description_can_name_the_folder(tmp_path):
    (tmp_path / "edges").mkdir()
    write_parts(tmp_path / "edges", "day={}/data_0.parquet")
    (tmp_path / "graph.toml").write_text('[[edges]]\nfile = "edges"\ntime = "day"\n')
    assert hb.load_graph(tmp_path / "graph.toml").times().tolist() == [number // 2 for number in range(24)]


def test_what_is_not_one_table_is_refused(tmp_path):
    for name in ("graph1.txt", "graph2.txt"):
        (tmp_path / name).write_text("1 2\n")
    with pytest.raises(hb.InputError, match="give the path of the file to read"):
        hb.load_graph(tmp_path)
    (tmp_path / "delta" / "_delta_log").mkdir(parents=True)
    write_parts(tmp_path / "delta", "day={}/part-0.parquet")
    for folder in ("delta", "delta/day=1"):
        with pytest.raises(hb.InputError, match=r"Delta Lake.*superseded"):
            hb.load_graph(tmp_path / folder)


@pytest.mark.parametrize("joint", ["_", "_matrix."])
def test_named_csr_matrices(tmp_path, joint):
    matrices = {"adj": [[0, 1, 0], [1, 0, 2], [0, 0, 0]], "attr": [[1, 0], [0, 0], [0, 3]]}
    arrays = {
        f"{name}{joint}{field}": getattr(scipy.sparse.csr_matrix(rows), field)
        for name, rows in matrices.items()
        for field in ("data", "indices", "indptr", "shape")
    }
    np.savez(tmp_path / "a.npz", labels=[2, 0, 1], class_names=np.array([{}]), **arrays)
    graph = hb.load_graph(tmp_path / "a.npz")
    assert (edges_by_id(graph), graph.weights().tolist()) == ([(0, 1), (1, 0), (1, 2)], [1, 1, 2])
    assert (graph.features().tolist(), graph.node_attrs()["y"].tolist()) == (matrices["attr"], [2, 0, 1])


def test_arrays_of_unequal_length_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", src=[0, 1], dst=[1], num_nodes=2)
    with pytest.raises(hb.InputError, match="2 sources and 1 destinations"):
        hb.load_graph(tmp_path / "a.npz", undirected=True)


def test_ogbs_relations_are_kept(tmp_path):
    write_ogb(tmp_path, {"edge": [[0, 1], [1, 2]], "num-node-list": [3], "edge_reltype": [5, 4]})
    assert hb.load_graph(tmp_path).edge_attrs()["edge_reltype"].tolist() == [[5], [4]]


def test_a_tu_folder_is_read_as_pyg_reads_it(tmp_path):
    from torch_geometric.io import read_tu_data

    files = {"A": "1, 2\n2, 1\n3, 4\n", "graph_indicator": "1\n1\n2\n2\n", "node_labels": "0\n3\n3\n0\n"}
    files |= {"node_attributes": "0.5\nnan\n1\n2\n", "graph_labels": "0.25\n1.5\n", "graph_attributes": "0.25\n1.5\n"}
    for name, text in files.items():
        (tmp_path / f"T_{name}.txt").write_text(text)
    graphs, (data, *_) = hb.load_graph(tmp_path), read_tu_data(str(tmp_path), "T")
    np.testing.assert_array_equal(graphs.features(), data.x)
    np.testing.assert_array_equal(graphs.graph_attrs()["y"], data.y)


@pytest.mark.parametrize(("field", "value", "weight"), [("real", "1.5D+01", 15), ("unsigned-integer", "7", 7)])
def test_matrix_markets_rarer_forms(tmp_path, field, value, weight):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix coordinate {field} general\n2 2 1\n1 2 {value}\n")
    assert hb.load_graph(tmp_path / "a.mtx").weights().tolist() == [weight]
