import zlib

import numpy as np
import pytest

import hopbench as hb
from hopsampler.graph import generators
from hopsampler.graph.generators import SHAPES


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "width"),
    [
        ("arxiv-like", 169_343, 2_332_486, 128),
        ("products-like", 2_449_029, 123_718_280, 100),
        ("reddit-like", 232_965, 114_615_892, 602),
        ("mag-like", 1_939_743, 42_222_014, 128),
    ],
)
def test_sizes_follow_the_data_sets(name, nodes, edges, width):
    shape = SHAPES[name]
    assert (sum(shape.nodes.values()), 2 * sum(shape.links.values())) == (nodes, edges)
    graph = hb.load_graph(f"{name}@0.002")
    assert (graph.num_nodes, graph.num_edges) == pytest.approx((nodes / 500, edges / 500), rel=0.002)
    assert graph.features(shape.seed_type).shape[1] == width


def test_degrees_are_skewed_and_edges_are_unsorted_with_reverses():
    graph = hb.load_graph("arxiv-like", scale=0.2)
    degrees, (src, dst) = graph.in_degrees(), graph.edges()
    assert degrees.max() > 50 * degrees.mean() > 75 * np.median(degrees)
    assert 0.4 < (np.diff(dst) > 0).mean() < 0.6
    assert np.array_equal(degrees, np.bincount(src, minlength=graph.num_nodes))


def test_the_same_seed_gives_the_same_graph(tiny):
    """If this fails, cached graphs and old records describe other graphs: raise generators.VERSION."""
    assert [zlib.crc32(array) for array in (*tiny.edges(), tiny.features())] == [555405012, 3725418656, 172415994]
    assert not np.array_equal(hb.load_graph("tiny", seed=1).edges()[0], tiny.edges()[0])


def test_a_graph_is_built_once_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path))
    builds, generate = [], generators.generate
    monkeypatch.setattr(generators, "generate", lambda *arguments: builds.append(1) or generate(*arguments))
    hb.load_graph("tiny")
    hb.load_graph("tiny", scale=1)
    assert len(builds) == 1
    (path,) = tmp_path.glob("graphs/*.hopgraph")
    path.write_bytes(b"hopgraph")
    assert (hb.load_graph("tiny").num_nodes, len(builds)) == (2000, 2)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        *(("tiny", {"scale": bad}, "scale must be") for bad in (0, -1, float("nan"), float("inf"), "big")),
        ("tiny@big", {}, "must be a number"),
        ("tiny@2", {"scale": 2}, "only one"),
        ("tiny", {"seed": -1}, "seed must be"),
        ("products-like", {"scale": 1e5}, "smaller scale"),
        ("tiney", {}, "no file or folder.*'tiny', 'arxiv-like'"),
        (__file__, {"scale": 2}, "for built-in graphs"),
        (None, {}, "path or a built-in name"),
    ],
)
def test_bad_names(source, options, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.load_graph(source, **options)


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "file"))
    with pytest.raises(hb.HopbenchError, match="set HOPBENCH_CACHE"):
        hb.load_graph("tiny")
