"""Our readers against `ogb`'s and DGL's own, on the same folders."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import hopbench as hb
from hopbench.running.interpreters import default_python
from support.tables import write_ogb, write_ondisk

random = np.random.RandomState(0)


def same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs)
    return ours.dtype == theirs.dtype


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
    (theirs,), ours = (
        read_csv_graph_raw(tmp_path / "raw", undirected, ["node_year"]),
        hb.load_graph(tmp_path, undirected=undirected),
    )
    rows = (
        np.vstack([*ours.edges(), ours.edge_attrs()["edge_attr"].T]),
        np.vstack([theirs["edge_index"], theirs["edge_feat"].T]),
    )
    assert sorted(rows[0].T.tolist()) == sorted(rows[1].T.tolist())  # it puts each reverse beside its edge
    assert ours.num_nodes == theirs["num_nodes"]
    assert same(ours.features(), theirs["node_feat"])
    assert same(ours.node_attrs()["node_year"], theirs["node_year"])


def test_a_typed_ogb_folder(tmp_path):
    from ogb.io.read_graph_raw import read_csv_heterograph_raw, read_node_label_hetero

    kinds = [("author", "writes", "paper"), ("paper", "cites", "paper")]
    files = {"num-node-dict": pd.DataFrame({"paper": [12], "author": [9]}), "triplet-type-list": kinds}
    files |= {"node-feat/paper/node-feat": random.rand(12, 3), "node-label/paper/node-label": range(12)}
    files |= {"nodetype-has-label": pd.DataFrame({"paper": [True], "author": [False]})}
    for name in map("___".join, kinds):
        files |= {f"relations/{name}/edge": random.randint(9, size=(40, 2)), f"relations/{name}/num-edge-list": [40]}
    ours, (theirs,) = hb.load_graph(write_ogb(tmp_path, files)), read_csv_heterograph_raw(tmp_path / "raw")
    assert ours.schema.num_nodes == theirs["num_nodes_dict"]
    assert {kind: np.stack(ours.edges(kind)).tolist() for kind in ours.edge_types} == {
        kind: own.tolist() for kind, own in theirs["edge_index_dict"].items()
    }
    assert same(ours.features("paper"), theirs["node_feat_dict"]["paper"])
    assert same(ours.node_attrs("paper")["y"], read_node_label_hetero(tmp_path / "raw")["paper"])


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
    folders = [tmp_path / name for name in ("plain", "typed")]
    for folder in folders:
        folder.mkdir()
        write_ondisk(folder, folder.name == "typed")
    done = subprocess.run([default_python("dgl"), "-c", DGL, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for folder, line in zip(folders, (own for own in done.stdout.splitlines() if own.startswith("= ")), strict=True):
        graph = hb.load_graph(folder)  # DGL has left its `preprocessed` folder in there
        ends = np.hstack([graph.edges(kind) for kind in graph.edge_types])
        rows = graph.features(graph.node_types[-1]), graph.edge_attrs(graph.edge_types[-1])["since"]
        assert [[*graph.schema.num_nodes.values()], ends.tolist(), *(own.tolist() for own in rows)] == json.loads(
            line[2:]
        )
