"""Compares hopbench's readers with those of `ogb` and DGL, on the same folders."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import hopbench as hb
from hopbench.backends.interpreters import default_python
from support.relational import write_database
from support.tables import write_ogb, write_ondisk

pytestmark = pytest.mark.peers

random = np.random.RandomState(0)


def same(graph, reference):
    np.testing.assert_array_equal(graph, reference)
    return graph.dtype == reference.dtype


@pytest.mark.parametrize("undirected", [False, True])
def test_a_homogeneous_ogb_folder(tmp_path, undirected):
    from ogb.io.read_graph_raw import read_csv_graph_raw

    src = random.randint(30, size=200)
    files = {
        "edge": np.stack([src, (src + random.randint(1, 30, 200)) % 30], 1),
        "num-node-list": [33],
        "num-edge-list": [200],
    }
    write_ogb(tmp_path, files | {"node-feat": random.randn(33, 4), "edge-feat": range(200), "node_year": range(33)})
    (reference,), graph = (
        read_csv_graph_raw(tmp_path / "raw", undirected, ["node_year"]),
        hb.load_graph(tmp_path, undirected=undirected),
    )
    rows = (
        np.vstack([*graph.edges(), graph.edge_attrs()["edge_attr"].T]),
        np.vstack([reference["edge_index"], reference["edge_feat"].T]),
    )
    assert sorted(rows[0].T.tolist()) == sorted(rows[1].T.tolist())  # it puts each reverse beside its edge
    assert graph.num_nodes == reference["num_nodes"]
    assert same(graph.features(), reference["node_feat"])
    assert same(graph.node_attrs()["node_year"], reference["node_year"])


def test_a_heterogeneous_ogb_folder(tmp_path):
    from ogb.io.read_graph_raw import read_csv_heterograph_raw, read_node_label_hetero

    kinds = [("author", "writes", "paper"), ("paper", "cites", "paper")]
    files = {"num-node-dict": pd.DataFrame({"paper": [12], "author": [9]}), "triplet-type-list": kinds}
    files |= {"node-feat/paper/node-feat": random.rand(12, 3), "node-label/paper/node-label": range(12)}
    files |= {"nodetype-has-label": pd.DataFrame({"paper": [True], "author": [False]})}
    for name in map("___".join, kinds):
        files |= {f"relations/{name}/edge": random.randint(9, size=(40, 2)), f"relations/{name}/num-edge-list": [40]}
    graph, (reference,) = hb.load_graph(write_ogb(tmp_path, files)), read_csv_heterograph_raw(tmp_path / "raw")
    assert graph.schema.num_nodes == reference["num_nodes_dict"]
    assert {kind: np.stack(graph.edges(kind)).tolist() for kind in graph.edge_types} == {
        kind: edge_index.tolist() for kind, edge_index in reference["edge_index_dict"].items()
    }
    assert same(graph.features("paper"), reference["node_feat_dict"]["paper"])
    assert same(graph.node_attrs("paper")["y"], read_node_label_hetero(tmp_path / "raw")["paper"])


def test_a_binary_ogb_folder_of_many_graphs(tmp_path):
    from ogb.io.read_graph_raw import read_binary_graph_raw

    (raw := tmp_path / "raw").mkdir()
    arrays = {
        "edge_index": random.randint(3, size=(2, 9)),
        "node_feat": random.rand(7, 2),
        "edge_feat": random.rand(9, 1),
    }
    np.savez(raw / "data.npz", num_nodes_list=[3, 4], num_edges_list=[4, 5], **arrays)
    np.savez(raw / "graph-label.npz", graph_label=[[1], [0]])
    for graphs in (hb.load_graph(tmp_path), hb.load_graph(raw)):
        for number, reference in enumerate(read_binary_graph_raw(raw)):
            assert np.stack(graphs[number].edges()).tolist() == reference["edge_index"].tolist()
            assert same(graphs[number].features(), reference["node_feat"])
            assert same(graphs[number].edge_attrs()["edge_feat"], reference["edge_feat"])
        assert graphs.graph_attrs()["y"].tolist() == [[1], [0]]


def test_a_binary_heterogeneous_ogb_folder(tmp_path):
    from ogb.io.read_graph_raw import read_binary_heterograph_raw

    writes = ("author", "writes", "paper")
    files = {"num_nodes_dict": {"author": [4], "paper": [6]}, "num_edges_dict": {"___".join(writes): [9]}}
    files |= {"edge_index_dict": {"___".join(writes): random.randint(4, size=(2, 9))}}
    files |= {"node_feat_dict": {"paper": random.rand(6, 2)}, "edge_year": {"___".join(writes): np.arange(9)}}
    for name, arrays in files.items():
        np.savez(tmp_path / f"{name}.npz", **arrays)
    graph, (reference,) = hb.load_graph(tmp_path), read_binary_heterograph_raw(tmp_path)
    assert graph.schema.num_nodes == reference["num_nodes_dict"]
    assert np.stack(graph.edges(writes)).tolist() == reference["edge_index_dict"][writes].tolist()
    assert same(graph.features("paper"), reference["node_feat_dict"]["paper"])
    assert same(graph.edge_attrs(writes)["edge_year"], reference["edge_year"][writes])


def test_a_relbench_database(tmp_path):
    import relbench
    from relbench.modeling.graph import make_pkey_fkey_graph

    database = relbench.load_dataset(str(write_database(tmp_path))).get_db(upto_test_timestamp=False)
    reference, _ = make_pkey_fkey_graph(database, {name: {} for name in database.table_dict})
    graph = hb.load_graph(tmp_path)
    assert graph.schema.num_nodes == {name: reference[name].num_nodes for name in reference.node_types}
    for edge_type in reference.edge_types:
        assert np.stack(graph.edges(edge_type)).tolist() == reference[edge_type].edge_index.tolist()
    for name, times in reference.time_dict.items():
        assert graph.node_times(name).tolist() == times.tolist()


DGL = """
import json, os, sys
os.environ["DGLBACKEND"] = "pytorch"
import dgl.graphbolt as gb, torch
for folder in sys.argv[1:]:
    data = gb.OnDiskDataset(folder, include_original_edge_id=True).load()
    g, typed = data.graph, bool(data.graph.edge_type_to_id)
    starts = g.node_type_offset if typed else torch.tensor([0, g.total_num_nodes])
    ends = torch.stack([g.indices.long(), torch.repeat_interleave(g.csc_indptr.diff().long())])
    ends -= starts[torch.searchsorted(starts.long(), ends, right=True) - 1]
    types = g.type_per_edge.long() if typed else 0 * ends[0]
    ends = ends[:, (types * 10**6 + g.edge_attributes[gb.ORIGINAL_EDGE_ID]).argsort()]
    user, follows = ("user", "user:follows:user") if typed else (None, None)
    rows = [data.feature.read("node", user, "feat").tolist(), data.feature.read("edge", follows, "since").tolist()]
    print("=", json.dumps([starts.diff().tolist(), ends.tolist(), *rows]))
"""


def test_ondisk_folders(tmp_path):
    folders = [tmp_path / name for name in ("homogeneous", "heterogeneous")]
    for folder in folders:
        folder.mkdir()
        write_ondisk(folder, folder.name == "heterogeneous")
    done = subprocess.run([default_python("dgl"), "-c", DGL, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for folder, line in zip(folders, (line for line in done.stdout.splitlines() if line.startswith("= ")), strict=True):
        graph = hb.load_graph(folder)  # DGL has left its `preprocessed` folder in there
        ends = np.hstack([graph.edges(kind) for kind in graph.edge_types])
        rows = graph.features(graph.node_types[-1]), graph.edge_attrs(graph.edge_types[-1])["since"]
        assert [[*graph.schema.num_nodes.values()], ends.tolist(), *(array.tolist() for array in rows)] == json.loads(
            line[2:]
        )
