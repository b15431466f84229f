"""The peers on two ranks."""

import pytest

from support.commands import BRIEF, cells_of, hopbench
from support.namespaces import skip_without_namespace
from support.quick_mode import thorough

pytestmark = pytest.mark.peers


@pytest.mark.timeout(1200)
def test_distdgl_and_a_whole_graph_peer_do_natives_work(tmp_path):
    skip_without_namespace(network=True)
    work = ["--graph=mag-like@0.005", "--frontier=all", "--level=loader", "--batch-size=256", "--batches=8", *BRIEF]
    flags = ["--backend=native,graphbolt,distdgl", "--ranks=2", "--partition=replicated,hash", "--workers=0"]
    done = hopbench("run", *work, *flags, "--strict", "--out=a.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    cells = {(c["backend"], c["partition"]): c for c in cells_of(tmp_path / "a.json") if c["verdict"] == "ok"}
    assert {key: cell["bytes_exchanged_per_batch"] > 100_000 for key, cell in cells.items()} == {
        ("native", "replicated"): False,
        ("graphbolt", "replicated"): False,
        ("native", "hash"): True,
        ("distdgl", "hash"): True,
    }
    edges = [cell["edges_per_batch"] for cell in cells.values()]
    assert edges == pytest.approx([edges[0]] * 4, rel=0.02)


def test_distdgl_runs_the_hazards_on_a_partitioned_graph(tmp_path):
    skip_without_namespace(network=True)
    flags = ["--backend=distdgl", "--hazard=dist-eval-after-train", "--deadline=60"]
    done = hopbench("hazards", *flags, "--out=h.json", cwd=tmp_path)
    (cell,) = cells_of(tmp_path / "h.json")
    assert [(case["case"], case["verdict"]) for case in cell["cases"]] == [("partitioned", "ok")], done.stdout


@thorough
def test_distdgl_refuses_features_that_its_servers_cannot_hold(tmp_path):
    skip_without_namespace(network=True)
    flags = ["--backend=distdgl", "--ranks=2", "--partition=hash", "--workers=0", "--feature-dtype=bfloat16", *BRIEF]
    hopbench("run", "--graph=arxiv-like@0.01", "--level=loader", *flags, "--out=a.json", cwd=tmp_path)
    ((verdict, reason),) = [(cell["verdict"], cell["reason"]) for cell in cells_of(tmp_path / "a.json")]
    assert verdict == "refused"
    assert "use float16" in reason
