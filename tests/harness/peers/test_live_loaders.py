"""`check_loader`, `check_epoch` and `hopbench profile` on the real frameworks' own loaders."""

import json
import re

import pytest

from hopbench.backends.interpreters import default_python
from support import live_loaders
from support.commands import hopbench
from support.paths import EXAMPLES
from support.peers import run_under

pytestmark = pytest.mark.peers

# The rule that each wrong loader breaks, and words from its fix.
WRONG = {
    "pyg": {
        "wrong: repeated seeds": ("stray-node", "Remove repeated seeds"),
        "wrong: unsorted edges": ("fanout", "is_sorted"),
        "wrong: seeded workers": ("stream", "not in worker_init_fn"),
        "wrong: torch-sparse": ("distribution", "Install pyg-lib"),
    },
    "dgl": {
        "wrong: graphbolt workers": ("stream", "gb.seed"),
        "wrong: workers": ("stream", "dgl.seed"),
        "wrong: link workers": ("stream", "dgl.seed"),
    },
}
PYTHONS = {"pyg": "pyg-lib", "dgl": "dgl"}


@pytest.mark.parametrize(("framework", "threads"), [("pyg", 1), ("dgl", 1), ("dgl", 2)])
def test_only_the_wrong_loaders_have_violations(framework, threads):
    output = run_under(default_python(PYTHONS[framework]), live_loaders.__file__, framework, str(threads))
    verdicts = json.loads(output)
    found = {name: violation for name, violation in verdicts.items() if violation}
    assert (len(verdicts) > 20, found.keys()) == (True, WRONG[framework].keys()), found
    for name, (rule, _message, fix) in found.items():
        assert (rule, WRONG[framework][name][1] in fix) == (WRONG[framework][name][0], True)


AS_THEY_ARE = {
    "pyg": """
from torch_geometric.loader import NeighborLoader
data = pyg_data()
graph, spec, seeds = hb.Graph.from_pyg(data), hb.Spec([4, 3]), data.train_mask
batches = list(NeighborLoader(data, [4, 3], seeds, batch_size=64))
first_seeds = seeds.nonzero().flatten()[:64]
def spoil(batch): batch.x[5] += 1
""",
    "dgl": """
import dgl
data, _ = dgl_graphs()
graph, spec, seeds = hb.Graph.from_dgl(data), hb.Spec([4, 3]), torch.arange(300)
batches = list(dgl.dataloading.DataLoader(data, seeds, dgl.dataloading.NeighborSampler([3, 4]), batch_size=64))
first_seeds = seeds[:64]
assert hb.check_batch(graph, spec, first_seeds, batches[0][-1]) == []
def spoil(batch): batch[-1][0].srcdata["feat"][5] += 1
""",
}


@pytest.mark.parametrize("framework", AS_THEY_ARE)
def test_check_batch_and_check_epoch_take_batches_as_they_are(framework):
    program = f"""
import sys
sys.path.append({str(live_loaders.__file__.rpartition("/")[0])!r})
from live_loaders import *
{AS_THEY_ARE[framework]}
def rules(violations): print(sorted({{violation.rule for violation in violations}}))
rules(hb.check_epoch(graph, spec, seeds, batches, 64) + hb.check_batch(graph, spec, first_seeds, batches[0]))
rules(hb.check_epoch(graph, spec, seeds, batches[:-1], 64))
rules(hb.check_batch(graph, hb.Spec([4, 2]), first_seeds, batches[0]))
spoil(batches[0])
rules(hb.check_batch(graph, spec, first_seeds, batches[0]))
"""
    lines = run_under(default_python(PYTHONS[framework]), "-c", program).splitlines()
    assert lines == ["[]", "['each-seed-once']", "['fanout']", "['features']"]


def profile(folder, backend, *arguments):
    done = hopbench("profile", "--out=report.json", "--", default_python(backend), *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done, json.loads((folder / "report.json").read_text())["loaders"]


def test_a_correct_script_gets_the_same_results_and_the_line_to_change(tmp_path):
    script = (EXAMPLES / "plain_pyg.py", "--nodes=4500", "--epochs=3", "--workers=2")
    done, (loader,) = profile(tmp_path, "pyg-lib", *script)
    plain = run_under(default_python("pyg-lib"), *script)
    losses = [re.findall(r"loss \S+", output) for output in (done.stdout, plain)]
    assert (len(losses[0]), losses[0]) == (3, losses[1])
    assert (loader["verdict"], loader["notes"], loader["waits"]["batches"]) == ("ok", [], 12)
    assert loader["change"]["new"] == "from hopbench.pyg import NeighborLoader"
    assert "fanouts 15,10 from the seeds outward, batches of 256, 2 fork workers, shuffled" in done.stderr


SCRIPTS = {
    "pyg-lib": """
import torch, torch_geometric
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader, NeighborLoader
data = Data(x=torch.randn(5000, 8), edge_index=torch.randint(5000, (2, 60000)))
for batch in NeighborLoader(data, [5, 5], torch.randint(300, (600,)), batch_size=200): pass
for batch in NeighborLoader(data, [5], batch_size=999, transform=torch_geometric.transforms.AddSelfLoops()): pass
for batch in DataLoader([data]): pass
evaluation = NeighborLoader(data, [5], batch_size=999)
for epoch in range(2):
    torch.manual_seed(0)
    for batch in evaluation: pass
torch_geometric.typing.WITH_PYG_LIB = False
for batch in NeighborLoader(data, [5, 5], batch_size=1000): pass
""",
    "dgl": """
import dgl, dgl.graphbolt as gb, torch
def seed_worker(_): dgl.seed(torch.initial_seed() % 2**30)
if __name__ == "__main__":
    dgl.seed(0)
    graph, seeds = dgl.rand_graph(5000, 60000), torch.arange(1000)
    sampler = dgl.dataloading.NeighborSampler([5, 5])
    options = dict(batch_size=100, shuffle=True, num_workers=2)
    for batch in dgl.dataloading.DataLoader(graph, seeds, sampler, **options): pass
    for batch in dgl.dataloading.DataLoader(graph, seeds, sampler, worker_init_fn=seed_worker, **options): pass
    for batch in dgl.dataloading.DataLoader(graph, seeds, sampler, multiprocessing_context="spawn", **options): pass
    store = gb.BasicFeatureStore({("node", None, "x"): gb.TorchBasedFeature(torch.randn(5000, 4))})
    pipeline = gb.ItemSampler(gb.ItemSet(seeds, names="seeds"), 100)
    pipeline = pipeline.sample_neighbor(gb.from_dglgraph(graph, is_homogeneous=True), [5, 5])
    for batch in gb.DataLoader(pipeline.fetch_feature(store, ["x"])): pass
""",
}
FINDINGS = {
    "pyg-lib": ["the same seed twice", "its transform", "not a neighbor loader", "ok", "torch-sparse favors"],
    "dgl": ["Seed DGL in each worker", "ok", "ok", "ok"],
}


@pytest.mark.parametrize("backend", SCRIPTS)
def test_the_known_defects_are_reported_in_unchanged_scripts(tmp_path, backend):
    (tmp_path / "train.py").write_text(SCRIPTS[backend])
    done, loaders = profile(tmp_path, backend, "train.py")
    assert len(loaders) == len(FINDINGS[backend]), done.stderr
    for loader, expected in zip(loaders, FINDINGS[backend], strict=True):
        found = loader["violations"][0]["fix"] if loader["violations"] else loader["reason"] or loader["verdict"]
        assert (expected in found, loader["waits"]["waiting"] > 0) == (True, True), done.stderr
        assert loader["verdict"] != "ok" or (loader["hopbench"] and not loader["notes"]), done.stderr
