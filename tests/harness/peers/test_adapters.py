"""The adapters under `hopbench run`, and behind the sampler API."""

import re

import pytest

from hopbench.backends.environments import PEERS
from hopbench.backends.interpreters import default_python
from support import half_precision
from support.commands import BRIEF, cells_of, hopbench, side_by_side
from support.paths import ROOT
from support.peers import run_under
from support.quick_mode import QUICK, thorough

pytestmark = pytest.mark.peers

GRAPHS = ("arxiv-like@0.02", "mag-like@0.005")
KERNELS = {"pyg-lib": "pyg-lib", "torch-sparse": "torch-sparse", "graphbolt": "FusedCSCSamplingGraph"}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    flags = ["--batch-size=256", "--batches=8", "--rounds=1", "--seconds=0.05"]
    commands = [
        ["run", f"--graph={GRAPHS[0]}", "--workers=1", f"--start-method=fork{',forkserver' * (not QUICK)}", *flags],
        ["run", f"--graph={GRAPHS[1]}", "--level=loader", "--start-method=spawn", *["--workers=1"] * QUICK, *flags],
    ]
    return side_by_side(commands, tmp_path_factory.mktemp("run"))


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("backend", PEERS)
def test_every_setup_is_timed_on_equal_work(cells, backend):
    own = [cell for cell in cells if cell["backend"] == backend]
    assert [cell["start_method"] for cell in own] == [None, "fork", *["forkserver", None] * (not QUICK), "spawn"]
    for cell in own:
        expected = ("wrong", "distribution") if backend == "torch-sparse" else ("ok", "")
        # How far pyg-lib's defect on typed graphs reaches depends on how its threads share the edge types.
        if not (backend == "pyg-lib" and cell["threads"] > 1 and cell["graph"] == GRAPHS[1]):
            assert (cell["verdict"], cell["reason"].partition(":")[0]) == expected, cell["reason"]
        same = ("graph", "frontier", "level", "workers", "start_method")
        (native,) = (each for each in cells if each["backend"] == "native" and all(each[n] == cell[n] for n in same))
        assert cell["edges_per_batch"] == pytest.approx(native["edges_per_batch"], rel=0.02)
        assert cell["proof"]["start_methods"] == [cell["start_method"]] * bool(cell["workers"])
        assert cell["proof"]["kernel"] == KERNELS.get(backend, "sample_neighbors" + "_fused" * (cell["threads"] > 1))


def under_peer(name, code):
    return run_under(default_python(name), "-c", code, name).splitlines()


@pytest.mark.parametrize("backend", PEERS)
def test_the_sampler_api(backend):
    code = """if True:
        import sys, hopbench as hb
        backend = hb.get_backend(sys.argv[1])
        odd = hb.Graph.from_typed_edges({("a:b", "x__y", "c"): ([0, 1], [0, 0]), ("c", "z z", "a:b"): ([0], [1])})
        for graph, seeds in ((hb.load_graph("tiny"), [5, 1, 9]), (odd, {"c": [0]})):
            spec = hb.Spec([4, 3], frontier=backend.frontiers[0])
            sampler = backend.sampler(graph, spec)
            print(hb.check_batch(graph, spec, seeds, sampler.sample(seeds, key=3)))
        sampler = backend.sampler(hb.load_graph("tiny"), spec)
        first, *others = (sampler.sample(range(50), key).edge.tolist() for key in (1, 1, 2))
        print([first == other for other in others])
        try:
            sampler.sample([10**9])
        except hb.HopbenchError as error:
            print(error)
    """
    *lines, error = under_peer(backend, code)
    assert lines == ["[]", "[]", "[True, False]"]
    assert "seed 1000000000 is out of range" in error


@pytest.mark.parametrize("backend", PEERS)
def test_half_precision_features_keep_their_dtype_and_values(backend):
    assert run_under(default_python(backend), half_precision.__file__, backend) == "[]\n"


@pytest.mark.parametrize("backend", ["pyg-lib", "dgl", "graphbolt"])
def test_the_code_for_a_gpu_gives_right_batches_when_its_device_is_the_cpu(backend):
    """All of it but pinning and the frameworks' own CUDA kernels, which these builds lack."""
    code = """if True:
        import sys, numpy as np, hopbench as hb
        backend, graph = hb.get_backend(sys.argv[1]), hb.load_graph("mag-like@0.001")
        kind = ("author", "writes", "paper")
        links = hb.Links(*(ids[:16] for ids in graph.edges(kind)), edge_type=kind)
        for placement in {"cpu-to-cuda", "cuda"} & set(backend.placements):
            for seeds, rules in (({"paper": np.arange(16)}, {}), (links, {"negatives": 1})):
                spec = hb.Spec([3, 2], frontier=backend.frontiers[0], **rules)
                feed = backend.loader(graph, spec, seeds, hb.Setup(16, placement=placement, device="cpu"))
                (batch,) = map(feed.to_batch, feed.epoch())
                print(hb.check_batch(graph, spec, seeds, batch, False))
    """
    assert under_peer(backend, code) == ["[]"] * (2 if backend == "pyg-lib" else 4)


@thorough
def test_two_interpreters_of_one_peer_are_compared(tmp_path):
    backends = (
        f"--backend=dgl@old={default_python('dgl')},dgl@new={default_python('dgl')},dgl={default_python('pyg-lib')}"
    )
    done = hopbench("run", backends, "--graph=tiny", "--level=sampler", "--out=a.json", *BRIEF, cwd=tmp_path)
    verdicts = {cell["backend"]: cell["verdict"] for cell in cells_of(tmp_path / "a.json")}
    assert verdicts == {"dgl@old": "ok", "dgl@new": "ok", "dgl": "skipped"}
    assert "×" in done.stdout


def test_the_int32_defect_in_the_docs_reproduces():
    page = (ROOT / "docs" / "reference" / "peers.md").read_text()
    script = re.search(r"```python\n(# int32\.py.*?)```", page, re.DOTALL)[1]
    assert under_peer("dgl", script) == ["True", "False"]


@thorough
@pytest.mark.parametrize(("module", "name"), [("adapter", "Dgl"), ("graphbolt", "GraphBolt")])
def test_a_run_finds_the_shared_stream_when_the_remedy_is_left_out(tmp_path, module, name):
    (tmp_path / "plain.py").write_text(f"""
from dataclasses import replace
from hopbench.backends.dgl.{module} import {name}

class Plain({name}):
    def loader(self, graph, spec, seeds, setup):
        return super().loader(graph, spec, seeds, replace(setup, tuned=False))
""")
    flags = ["--graph=tiny", "--level=loader", "--workers=2", "--start-method=fork", "--batches=8", "--rounds=1"]
    hopbench("run", f"--backend=plain.py:Plain={default_python('dgl')}", *flags, "--out=a.json", cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "a.json")
    assert (cell["verdict"], cell["reason"].partition(":")[0]) == ("wrong", "stream")
