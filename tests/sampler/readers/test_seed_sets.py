"""What `--seeds` can name."""

import numpy as np
import pytest

import hopbench as hb
from hopsampler.readers.load import load
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.seed_sets import load_seeds
from support.relational import write_database


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seeds_of(graph, name, seed_type=None):
    loaded = load(graph, ReadOptions())
    return load_seeds(loaded, name, seed_type, loaded.usual_seed_type)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(("name", "ids"), [("train_mask", [1, 3]), ("train", [1, 3]), ("valid", [2, 0]), ("test", [0])])
def test_masks_and_indexes(name, ids):
    mask = np.array([False, True, False, True])
    np.savez(
        "g.npz", edge_index=[[0, 1, 2], [1, 2, 3]], num_nodes=4, train_mask=mask, val_idx=[2, 0], test=[1, 0, 0, 0]
    )
    assert seeds_of("g.npz", name).ids.tolist() == ids


@pytest.mark.parametrize(
    ("edges", "seeds", "ids"),
    [
        ("10,30\n30,20\n", "30\n10\n", [2, 0]),
        ("ann,NA\nNA,007\n", "\ufeff007\r\nNA\r\n", [0, 1]),
        ("10,30\n30,20\n", "10,30\n30\t20\n", [[0, 2], [2, 1]]),
    ],
)
def test_a_file_names_nodes_as_the_graphs_file_does(tmp_path, edges, seeds, ids):
    write(tmp_path / "g.csv", "src,dst\n" + edges)
    write(tmp_path / "seeds.txt", seeds)
    assert seeds_of("g.csv", "seeds.txt").ids.tolist() == ids


@pytest.mark.parametrize(
    ("seeds", "message"),
    [("99\n", "has 99, which is no id"), ("id\n10\n", "no header"), ("", "one id per line"), ("1,2,3\n", "has shape")],
)
def test_bad_files(tmp_path, seeds, message):
    write(tmp_path / "g.csv", "src,dst\n10,30\n")
    write(tmp_path / "seeds.txt", seeds)
    with pytest.raises(hb.InputError, match=message):
        seeds_of("g.csv", "seeds.txt")


def test_ogb_splits(tmp_path):
    files = {"raw/edge.csv": "0,1\n1,2\n", "raw/num-node-list.csv": "3\n", "split/time/train.csv": "2\n"}
    files |= {"split/random/train.csv": "1\n", "split/time/valid.csv": "0\n", "split/time/test.pt": "PK"}
    for name, text in files.items():
        write(tmp_path / "ogb" / name, text)
    assert [seeds_of("ogb", name).ids.tolist() for name in ("time/train", "val")] == [[2], [0]]
    for name, message in (("train", "could be any of"), ("test", "pickled"), ("dev", "the graph has .*time/valid")):
        with pytest.raises(hb.InputError, match=message):
            seeds_of("ogb", name)


def test_ondisk_tasks(tmp_path):
    write(tmp_path / "d" / "edges.csv", "0,1\n1,0\n")
    np.save("d/nodes.npy", [1])
    np.save("d/pairs.npy", [[1, 0], [0, 0], [0, 1]])
    metadata = """
graph:
  nodes: [{type: a, num: 2}, {type: b, num: 2}]
  edges: [{type: "a:r:b", format: csv, path: edges.csv}]
tasks:
  - name: task
    train_set: [{type: b, data: [{name: seeds, format: numpy, path: nodes.npy}]}]
    test_set: [{type: "a:r:b", data: [{name: seeds, format: numpy, path: pairs.npy}]}]
"""
    write(tmp_path / "d" / "metadata.yaml", metadata)
    nodes, links = seeds_of("d", "train"), seeds_of("d", "test")
    assert (nodes.node_type, nodes.ids.tolist(), links.link_type, len(links.ids)) == ("b", [1], ("a", "r", "b"), 3)


def test_a_relbench_task_has_times(tmp_path):
    seeds = seeds_of(str(write_database(tmp_path / "shop")), "churn/train")
    assert (seeds.node_type, seeds.ids.tolist(), np.diff(seeds.times).tolist()) == ("users", [0, 0], [86_400])
