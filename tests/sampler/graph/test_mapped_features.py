"""Memory-mapped features stay in their file."""

import mmap
import os
import pickle
import struct
import tempfile

import numpy as np
import pytest
import torch

import hopbench as hb
from hopkernels.cpu import gather_mapped
from hopkernels.cpu.thread_pool import ThreadPool
from hopsampler.graph.mapped_files import file_of
from hopsampler.sampling.buffer_pool import BufferPool

NUM_NODES = 3000
EDGES = np.random.default_rng(0).integers(0, NUM_NODES, (2, 20_000))
ROWS = np.random.default_rng(1).random((NUM_NODES, 100), np.float32)
WORKERS = [(0, "thread"), (2, "thread"), (1, "fork"), (1, "spawn")]


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "some features.npy", ROWS)
    return tmp_path / "some features.npy"


def graph_on(features):
    return hb.Graph.from_edges(*EDGES, NUM_NODES, features=features)


def is_in_place(graph):
    return file_of(graph.features()) is not None


def assert_gathers(graph, rows=ROWS, num_workers=0, start_method="thread"):
    sampler = hb.NeighborSampler(graph, [5, 5], threads=2)
    with hb.Loader(sampler, range(600), 200, num_workers=num_workers, start_method=start_method) as loader:
        batches = list(loader)
    assert len(batches) == 3
    assert all(np.array_equal(batch.x.numpy(), rows[batch.node]) for batch in batches)


@pytest.mark.parametrize(("num_workers", "start_method"), WORKERS)
def test_workers_map_the_same_file_even_after_it_is_deleted(path, num_workers, start_method):
    graph = graph_on(np.load(path, mmap_mode="r"))
    path.unlink()
    assert_gathers(graph, ROWS, num_workers, start_method)
    assert is_in_place(graph)
    assert os.fstat(graph.handle().descriptor).st_size < ROWS.nbytes / 2


def test_parts_and_tensors_of_a_memmap_stay_in_place(tmp_path):
    np.save(tmp_path / "twice.npy", np.concatenate([-ROWS, ROWS]))
    part = np.load(tmp_path / "twice.npy", mmap_mode="r+")[NUM_NODES:]
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        unnamed = np.memmap(file, np.float32, "w+", offset=70_001, shape=ROWS.shape)
    unnamed[:] = ROWS
    for features in (part, np.asarray(part), torch.from_numpy(part), unnamed):
        assert is_in_place(graph_on(features))
        assert_gathers(graph_on(features))


def test_what_differs_from_its_file_is_copied(path, tmp_path):
    private = np.load(path, mmap_mode="c")
    private[:] += 1
    np.save(tmp_path / "big-endian.npy", ROWS.astype(">f4"))
    big_endian = np.load(tmp_path / "big-endian.npy", mmap_mode="r")
    shared = torch.from_numpy(ROWS.copy()).share_memory_()
    for features in (private, big_endian, np.load(path, mmap_mode="r")[:, ::2], shared):
        assert not is_in_place(graph_on(features))
        assert_gathers(graph_on(features), np.asarray(features))


def test_deleted_files_of_one_name_are_told_apart(path):
    def spilled(rows):
        np.save(path, rows)
        features = np.load(path, mmap_mode="r")
        path.unlink()
        return features

    for features, rows in [(spilled(rows), rows) for rows in (ROWS, ROWS + 1)]:
        assert is_in_place(graph_on(features))
        assert_gathers(graph_on(features), rows)


def test_writable_shared_memory_is_copied_since_its_changes_leave_no_trace():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        features = np.memmap(file.name, np.float32, "w+", shape=ROWS.shape)
        features[:] = ROWS
        graph = graph_on(features)
        features[:] = 7
        assert_gathers(graph)


def test_the_members_of_a_collection_are_copies(path):
    packed = hb.Graph.from_edges([], [], features=np.load(path, mmap_mode="r"))
    collection = hb.GraphCollection.from_packed(packed, [30] * 100, [0] * 100)
    assert is_in_place(collection)
    assert not any(map(is_in_place, collection))
    assert np.array_equal(next(iter(hb.Loader(collection, batch_size=100))).x, ROWS)


def test_a_file_larger_than_memory(tmp_path):
    num_nodes, width = 100_000, 1 << 18  # 100 GB, nearly all of it holes
    features = np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (num_nodes, width))
    features[num_nodes - 1, -1] = 7
    graph = hb.Graph.from_edges([num_nodes - 1], [0], features=features)
    (batch,) = hb.Loader(hb.NeighborSampler(graph, [1]), [0], num_workers=1, start_method="fork")
    assert batch.x.sum(1).tolist() == [0, 7]


def write_through_the_mapping(path, features):
    features[5] = 1


@pytest.mark.parametrize(("num_workers", "start_method"), WORKERS)
@pytest.mark.parametrize(
    "change",
    [lambda path, _: os.truncate(path, 200), lambda path, _: np.save(path, ROWS + 1), write_through_the_mapping],
    ids=["shrunk", "saved again", "written"],
)
def test_a_changed_file_is_an_error(path, change, num_workers, start_method):
    features = np.load(path, mmap_mode="r+")
    features[5] = ROWS[5]
    os.utime(path, (0, 0))  # the file system's clock may be coarse
    graph = graph_on(features)
    change(path, features)
    with pytest.raises(hb.InputError, match=r"some features\.npy has changed since the graph mapped it: load"):
        assert_gathers(graph, ROWS, num_workers, start_method)
    for read in (graph.features, lambda: graph.save(path.with_name("saved.hopgraph"))):
        with pytest.raises(hb.InputError, match="has changed"):
            read()


def test_a_file_that_shrinks_during_a_copy_raises_no_signal(path):
    features = np.load(path, mmap_mode="r")
    os.truncate(path, 10_000)
    with pytest.raises(gather_mapped.UnreadableRowError):
        gather_mapped.gather_mapped(features, np.arange(NUM_NODES), BufferPool(), ThreadPool(1))


def test_the_pages_of_the_remaining_rows_are_requested_once_one_is_on_disk(path, monkeypatch):
    class Recorder:
        def madvise(self, address, length, advice):
            requested.update(range(address // mmap.PAGESIZE, (address + length) // mmap.PAGESIZE))

    features, requested = np.load(path, mmap_mode="r"), set()
    ids = np.array([*range(8), 2999, 100, 101, *range(1000, 2000)])
    monkeypatch.setattr(gather_mapped, "_libc", Recorder())
    monkeypatch.setattr(gather_mapped, "_major_faults", iter(range(99)).__next__)
    assert np.array_equal(gather_mapped.gather_mapped(features, ids, BufferPool(), ThreadPool(0)), ROWS[ids])
    ends = features.ctypes.data + 400 * ids[8:, None] + [0, 399]
    assert requested == set((ends // mmap.PAGESIZE).ravel().tolist())


def test_a_saved_graph_and_a_pickle_hold_their_features(path):
    graph, saved = graph_on(np.load(path, mmap_mode="r")), path.with_name("saved.hopgraph")
    graph.save(saved)
    pickled = pickle.dumps(graph)
    np.save(path, ROWS[:5])
    assert struct.unpack_from("<I", saved.read_bytes(), 8) == (1,)  # the format that every release reads
    assert_gathers(hb.load_graph(saved))
    assert_gathers(pickle.loads(pickled))


ON_DISK_DATASET = f"""
graph:
  nodes: [{{num: {NUM_NODES}}}]
  edges: [{{format: numpy, path: edge_index.npy}}]
feature_data: [{{domain: node, name: feat, format: numpy, in_memory: false, path: x.npy}}]
"""


DESCRIPTION = """
nodes.item.features = "x.npy"
edges = [{file = "edge_index.npy", name = "to", src-type = "item", dst-type = "item"}]
"""


def test_a_descriptions_features_are_mapped(tmp_path):
    np.save(tmp_path / "edge_index.npy", EDGES)
    np.save(tmp_path / "x.npy", ROWS)
    (tmp_path / "graph.toml").write_text(DESCRIPTION)
    graph = hb.load_graph(tmp_path / "graph.toml")
    assert is_in_place(graph)
    assert np.array_equal(graph.features(), ROWS)
    assert np.array_equal(graph.edges(), EDGES)


@pytest.mark.parametrize("metadata", [None, ON_DISK_DATASET], ids=["arrays", "OnDiskDataset"])
def test_folders_are_mapped_when_they_are_read_and_when_they_come_from_the_cache(tmp_path, metadata):
    np.save(tmp_path / "edge_index.npy", EDGES)
    if metadata:
        (tmp_path / "metadata.yaml").write_text(metadata)
    for rows in (ROWS, ROWS, ROWS + 1):
        np.save(tmp_path / "x.npy", rows)
        for _ in range(2):
            graph = hb.load_graph(tmp_path)
            assert is_in_place(graph)
            assert os.fstat(graph.handle().descriptor).st_size < ROWS.nbytes / 2
            assert_gathers(graph, rows, 1, "fork")
