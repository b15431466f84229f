"""The cache of parsed graphs."""

import os

import pandas as pd
import pytest

from hopsampler.graph import cache_seal
from hopsampler.readers import cache
from hopsampler.readers.load import load
from hopsampler.readers.options import ReadOptions
from support.graphs import edges_by_id
from support.tables import write_ogb


@pytest.fixture
def read(tmp_path, monkeypatch):
    """The file's edges, and whether they came from the cache."""
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "edges.csv").write_text("1,2\n")

    def read(name="edges.csv", **options):
        loaded = load(tmp_path / name, ReadOptions(**options))
        return edges_by_id(loaded.graph), "from the cache" in loaded.notes[-1]

    return read


@pytest.mark.parametrize("hashed_bytes", [0, 100], ids=["large", "small"])
def test_a_change_that_keeps_the_size_and_the_time_is_noticed(read, tmp_path, monkeypatch, hashed_bytes):
    monkeypatch.setattr(cache, "_MAX_HASHED_BYTES", hashed_bytes)
    assert [read(), read()] == [([(1, 2)], False), ([(1, 2)], True)]
    before = (path := tmp_path / "edges.csv").stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("1,3\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [read(), read(src=2, dst=1), read()] == [([(1, 3)], False), ([(3, 1)], False), ([(1, 3)], True)]


def test_a_table_that_a_description_names_counts_too(read, tmp_path):
    (tmp_path / "a.toml").write_text('[[edges]]\nfile = "edges.csv"')
    assert read("a.toml") == ([(1, 2)], False)
    (tmp_path / "edges.csv").write_text("1,3\n")
    assert [read("a.toml"), read("a.toml")] == [([(1, 3)], False), ([(1, 3)], True)]


@pytest.mark.parametrize("ending", ["json", "hopgraph"])
def test_a_damaged_entry_is_made_again(read, tmp_path, ending):
    read()
    os.truncate(next(tmp_path.glob(f"cache/parsed/*.{ending}")), 30)
    assert [read(), read()] == [([(1, 2)], False), ([(1, 2)], True)]


def test_it_is_bounded_and_can_be_left_out(read, tmp_path, monkeypatch):
    assert (read(cache=False), (tmp_path / "cache").exists()) == (([(1, 2)], False), False)
    monkeypatch.setattr(cache, "_MAX_ENTRIES", 2)
    for width in range(1, 5):
        read(feature_width=width)
    assert len(list(tmp_path.glob("cache/parsed/*"))) == 6


def test_a_cache_that_cannot_be_written_is_no_obstacle(read, tmp_path):
    (tmp_path / "cache").touch()
    assert [read(), read()] == [([(1, 2)], False)] * 2


def test_a_linked_folder_of_an_ogb_graph_counts_too(read, tmp_path):
    write_ogb(tmp_path / "ogb", {"num-node-dict": pd.DataFrame({"a": [3]}), "relations/.keep": []})
    (tmp_path / "ogb/raw/relations/a___r___a").symlink_to(tmp_path / "raw")
    for edge in ((0, 1), (0, 2)):
        write_ogb(tmp_path, {"edge": [edge]})
        assert read("ogb") == ({("a", "r", "a"): [edge]}, False)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_graph_whose_tail_was_zeroed_is_rebuilt(read, tmp_path, monkeypatch, is_large, keeps_its_time):
    if is_large:
        monkeypatch.setattr(cache_seal, "_MAX_BYTES_READ_WHOLE", 5000)
    (tmp_path / "edges.csv").write_text("".join(f"{i % 91},{i % 83}\n" for i in range(2000)))
    expected, _ = read()
    degrees = load("tiny", ReadOptions()).graph.in_degrees().tolist()
    for path in (tmp_path / "cache").glob("*/*.hopgraph"):
        status = path.stat()
        path.write_bytes(path.read_bytes()[: status.st_size // 3].ljust(status.st_size, b"\0"))
        if keeps_its_time:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (read(), read()) == ((expected, False), (expected, True))
    assert load("tiny", ReadOptions()).graph.in_degrees().tolist() == degrees
