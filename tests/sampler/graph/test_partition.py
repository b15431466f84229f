"""Writing partitions. tests/sampler/distributed samples them on several ranks."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hopbench as hb
from hopsampler.graph import store
from hopsampler.graph.partitions.partitioned_graph import MANIFEST, partition_path
from hopsampler.graph.sharing import Backing
from support.graphs import plain, star

METHODS = ("range", "hash", "metis")


def arrays_of(folder, number):
    return Backing.from_path(partition_path(folder, number), is_graph=False).contents.arrays


@pytest.mark.parametrize("method", METHODS)
def test_every_node_and_edge_is_in_one_partition_and_the_report_is_true(tiny, tmp_path, method):
    manifest = hb.partition_graph(tiny, 3, tmp_path, method)
    partitions = [arrays_of(tmp_path, number) for number in range(3)]
    owners, (src, dst) = partitions[0]["homes/0"] % 3, tiny.edges()
    for number, partition in enumerate(partitions):
        assert sorted(partition["in_edges"]["edge"]) == np.flatnonzero(owners[dst] == number).tolist()
        assert np.array_equal(partition["features/0"], tiny.features()[owners == number])
    assert manifest == json.loads((tmp_path / MANIFEST).read_text())
    assert manifest["edge_cut"] == (owners[src] != owners[dst]).mean()
    assert manifest["balance"]["edges"] == pytest.approx(3 * np.bincount(owners[dst]).max() / tiny.num_edges)
    assert manifest["balance"]["bytes"] < 1.1


def test_metis_finds_communities_that_ids_hide(tmp_path):
    random = np.random.default_rng(0)
    names, (src, dst) = random.permutation(400), random.integers(100, size=(2, 4000)) + np.arange(4000) % 4 * 100
    graph = hb.Graph.from_edges(names[src], names[dst], 400)
    cuts = {method: hb.partition_graph(graph, 4, tmp_path, method)["edge_cut"] for method in METHODS}
    assert cuts["metis"] < 0.05
    assert min(cuts["range"], cuts["hash"]) > 0.7


@pytest.mark.parametrize("method", METHODS)
def test_more_partitions_than_nodes_and_a_graph_with_none(tmp_path, method):
    assert sum(size["nodes"] for size in hb.partition_graph(star(1), 5, tmp_path, method)["sizes"]) == 2
    assert hb.partition_graph(hb.Graph.from_edges([], [], 0), 2, tmp_path, method)["edge_cut"] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["part-00000.hoppart", "part-00001.hoppart", MANIFEST]


@pytest.mark.parametrize("name", ["notes.txt", MANIFEST])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(hb.InputError, match="is left alone"):
        hb.partition_graph(star(3), 2, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_one_partition_needs_no_process_group_and_more_say_so(tiny, tmp_path):
    hb.partition_graph(tiny, 1, tmp_path)
    sampler = hb.NeighborSampler(partition := hb.load_graph(tmp_path), [3, 3])
    assert plain(sampler.sample([4, 4, 9], 7)) == plain(hb.NeighborSampler(tiny, [3, 3]).sample([4, 4, 9], 7))
    assert (partition.num_edges, len(partition.owned())) == (tiny.num_edges, tiny.num_nodes)
    for action in (partition.edges, lambda: pickle.dumps(sampler), lambda: hb.partition_graph(partition, 2, tmp_path)):
        with pytest.raises(hb.InputError, match=r"only its own partition|another process"):
            action()
    hb.partition_graph(tiny, 2, tmp_path)
    with pytest.raises(hb.InputError, match="has 2 partitions and there is 1 rank"):
        hb.load_graph(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"), [("", "is damaged"), ("[]", "is damaged"), ('{"format": 2}', "upgrade hopbench")]
)
def test_a_damaged_manifest(tmp_path, text, message):
    hb.partition_graph(star(3), 1, tmp_path)
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(hb.InputError, match=message):
        hb.load_graph(tmp_path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("homes/0", lambda ids, to=to: np.full_like(ids, to)) for to in (-1, 10**6)),
        ("offsets", lambda offsets: offsets + 10**6),
        ("offsets", lambda offsets: offsets[:-1]),
        ("features/0", lambda rows: rows[:5]),
        ("owned", lambda counts: counts + 1),
    ],
)
def test_a_damaged_partition_is_an_error_and_no_crash(tiny, tmp_path, name, change):
    hb.partition_graph(tiny, 1, tmp_path)
    contents = Backing.from_path(partition_path(tmp_path, 0), is_graph=False).contents
    partition_path(tmp_path, 0).unlink()
    with partition_path(tmp_path, 0).open("wb") as file:
        store.write(
            file,
            store.Contents(contents.identity, contents.schema, contents.arrays | {name: change(contents.arrays[name])}),
        )
    with pytest.raises(hb.InputError, match="is damaged"):
        hb.NeighborSampler(hb.load_graph(tmp_path), [3]).sample([0, 1])


def test_format_1_opens(tmp_path):
    batch = hb.NeighborSampler(hb.load_graph(Path(__file__).with_name("parts-format-1")), [-1]).sample([0])
    assert (batch.node.tolist(), batch.x.tolist(), batch.edge_attrs["w"].tolist()) == (
        [0, 2, 1],
        [[1], [3], [2]],
        [7, 9],
    )
