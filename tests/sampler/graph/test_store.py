import contextlib
import errno
import gc
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import torch

import hopbench as hb
from hopsampler.graph import store
from support.graphs import plain, star

BUYS, BOUGHT = ("usér", "buys", "item"), ("item", "bought/by", "usér")


def full_graph():
    graph = hb.Graph.from_typed_edges(
        {BUYS: ([0, 1, 1], [1, 0, 1]), BOUGHT: ([], [])},
        {"none": 0},
        weight={BUYS: [0.5, 0, 2]},
        time={BUYS: [3, 1, 2**62]},
        features={"item": np.array([[1, 2], [3, 4]], "f2")},
    )
    return graph.with_original_ids(["ann", "bö"], "usér").with_original_ids(np.array([-5, 2**60]), "item")


def everything(graph):
    edges = [(*graph.edges(kind), graph.weights(kind), graph.times(kind)) for kind in graph.edge_types]
    nodes = [(graph.features(name), graph.original_ids(name)) for name in graph.node_types]
    batch = plain(hb.NeighborSampler(graph, [1]).sample({"item": [0, 1]}))
    return graph.schema, repr(edges), repr(nodes), batch


def test_a_saved_graph_comes_back_whole(tmp_path):
    full_graph().save(tmp_path / "new" / "any name")
    assert everything(hb.load_graph(tmp_path / "new" / "any name")) == everything(full_graph())


def test_format_1_still_opens():
    assert everything(hb.load_graph(Path(__file__).with_name("format-1.hopgraph"))) == everything(full_graph())


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    star(3).save(path := tmp_path / "graph")

    def fill_the_disk(file, contents):
        file.write(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(store, "write", fill_the_disk)
    with pytest.raises(hb.ResourceError, match="free some space"):
        star(9).save(path)
    assert (list(tmp_path.iterdir()), hb.load_graph(path).num_edges) == ([path], 3)


def test_an_open_graph_outlives_its_file(tmp_path):
    star(3).save(path := tmp_path / "graph")
    graph = hb.load_graph(path)
    star(9).save(path)
    pickled = pickle.dumps(graph)
    assert pickle.loads(pickled).num_edges == 3
    del graph
    gc.collect()
    with pytest.raises(hb.HopbenchError, match="gone or has changed"):
        pickle.loads(pickled)


def test_a_pickled_stored_graph_outlives_its_owner(tmp_path):
    star(3).save(tmp_path / "graph")
    assert pickle.loads(pickle.dumps(hb.load_graph(tmp_path / "graph"))).num_edges == 3


def test_freeing_an_in_memory_graph_closes_its_descriptors():
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    handle = star(3).handle()
    assert len(os.listdir("/proc/self/fd")) == before
    with pytest.raises(hb.HopbenchError, match=r"graph\.save"):
        hb.Graph.from_handle(handle)


def test_a_pickle_of_an_in_memory_graph_holds_the_graph(tmp_path):
    weighted = star(50).with_attributes(weight=np.arange(50))
    loader = hb.Loader(hb.NeighborSampler(weighted, [5], weighted=True), [0])
    torch.save(loader, tmp_path / "loader.pt")
    expected = next(iter(loader)).edge.tolist()
    del loader, weighted
    gc.collect()
    assert next(iter(torch.load(tmp_path / "loader.pt", weights_only=False))).edge.tolist() == expected


def test_a_newer_format_says_to_upgrade(tmp_path):
    (path := tmp_path / "graph").write_bytes(struct.pack("<8sIIQ", b"hopgraph", 3, 0, 0))
    with pytest.raises(hb.HopbenchError, match=r"format 3.*upgrade"):
        hb.load_graph(path)


def test_every_truncation_is_an_error(tmp_path):
    star(5).save(path := tmp_path / "graph.hopgraph")
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(hb.HopbenchError, match="damaged"):
            hb.load_graph(path)


def test_no_damaged_byte_ends_in_a_signal(tmp_path):
    hb.Graph.from_edges([1, 2, 3, 0], [0, 0, 1, 2], features=np.eye(4)).save(path := tmp_path / "graph.hopgraph")
    whole, caught_by_kernels = path.read_bytes(), 0
    for position in range(len(whole)):
        path.unlink()
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0xC0]) + whole[position + 1 :])
        with contextlib.suppress(hb.InputError):
            sampler = hb.NeighborSampler(hb.load_graph(path), [-1, 2])
            caught_by_kernels += 1
            sampler.sample([0, 1, 2, 3])
            caught_by_kernels -= 1
    assert caught_by_kernels == 4 * (5 + 4)  # each byte of five offsets and four neighbors


@pytest.mark.parametrize("source", [-1, 200, 2**31 - 1])
def test_a_bad_source_anywhere_in_a_block_of_a_large_graph_is_damage(source):
    graph = hb.Graph.from_edges(np.arange(70_000) % 200, (np.arange(70_000) >= 200).astype(int))
    for position in range(0, 200, 7):
        in_edges = graph.index()[1].copy()
        in_edges["source"][position] = source
        with pytest.raises(hb.InputError, match="damaged"):
            hb.NeighborSampler(graph.with_arrays({"in_edges": in_edges}), [-1]).sample([0])


def test_rows_that_overlap_are_damage_under_exclusion():
    graph = hb.Graph.from_edges([3, 0, 1, 2], [0, 3, 3, 3])
    assert graph.index()[0].tolist() == [0, 1, 1, 1, 4]
    damaged = graph.with_arrays({"offsets": np.array([0, 1, 0, 1, 4], np.int32)})
    with pytest.raises(hb.InputError, match="damaged"):
        hb.NeighborSampler(damaged, [5], exclude="self").sample(hb.Links([3, 3], [0, 2]))
