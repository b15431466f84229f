"""The drop-in loaders beside the real PyG, DGL, Lightning and RelBench."""

import json
import statistics
import subprocess
import sys

import pytest
import torch

from hopbench.backends.registry import DROP_INS
from support.paths import EXAMPLES, ROOT
from support.peers import run_under
from support.quick_mode import thorough

pytestmark = pytest.mark.peers

SUPPORT = ROOT / "tests" / "support"
TORCH_FRAME = ROOT / "build" / "torch-frame"  # `make test-peers` fills it, for PyG's own environment


def python_of(drop_in):
    python = DROP_INS[drop_in].executable
    assert python, "run `make test-peers`"
    return python


@pytest.mark.parametrize(("framework", "num_cases"), [("pyg", 82), ("dgl", 15)])
def test_batches_equal_the_frameworks(framework, num_cases):
    results = json.loads(run_under(python_of(f"hopbench.{framework}"), "-P", SUPPORT / f"{framework}_parity.py"))
    assert ({name: problem for name, problem in results.items() if problem}, len(results)) == ({}, num_cases)


FIVE_SEEDS = """
import json, sys, torch
torch.set_num_threads(1)
path, ours, theirs, function, extra_packages = sys.argv[1:]
sys.path.append(extra_packages)
source = open(path).read()
assert source.count(ours) == 1
scores = []
for text in (source, source.replace(ours, theirs)):
    names = {"__name__": "example"}
    exec(text, names)
    scores.append([names[function](seed) for seed in range(5)])
print(json.dumps(scores))
"""


@thorough
@pytest.mark.parametrize(
    ("example", "function", "ours", "theirs", "lowest"),
    [
        ("relational.py", "main", "hopbench.pyg", "torch_geometric.loader", 0.8),
        ("dgl_sage.py", "classify_nodes", "hopbench.dgl", "dgl.dataloading", 0.65),
        ("dgl_sage.py", "predict_links", "hopbench.dgl", "dgl.dataloading", 0.55),
    ],
)
def test_an_example_reaches_its_frameworks_accuracy(example, function, ours, theirs, lowest):
    output = run_under(python_of(ours), "-c", FIVE_SEEDS, EXAMPLES / example, ours, theirs, function, TORCH_FRAME)
    own_scores, their_scores = json.loads(output)
    print(own_scores, their_scores)
    standard_error = ((statistics.variance(own_scores) + statistics.variance(their_scores)) / 5) ** 0.5
    assert abs(statistics.fmean(own_scores) - statistics.fmean(their_scores)) < 4 * standard_error + 0.005
    assert min(own_scores) > lowest


def test_under_lightning_each_seed_comes_once_per_epoch(tmp_path):
    done = subprocess.run(
        [sys.executable, "-P", SUPPORT / "lightning_runs.py", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr

    def epochs(name, rank=0):
        return json.loads((tmp_path / f"{name}-{rank}.json").read_text())

    for name in ("hook", "passed", "links", "by-hand", "module"):
        first, second = (own + other for own, other in zip(epochs(name, 0), epochs(name, 1), strict=True))
        assert (sorted(first), sorted(second), first != second) == (list(range(24)), list(range(24)), True), name
    assert (epochs("resumed")[0], sorted(epochs("resumed")[1])) == (epochs("whole")[0][8:], list(range(24)))


def test_the_sampler_serves_relbenchs_loader():
    from relbench.modeling.loader import CustomNodeLoader
    from torch_geometric.data import HeteroData
    from torch_geometric.sampler import NodeSamplerInput

    from hopbench.pyg.sampler import NeighborSampler

    data = HeteroData(customer={"num_nodes": 2}, order={"time": torch.tensor([1, 5, 9]), "num_nodes": 3})
    data["order", "by", "customer"].edge_index = torch.tensor([[0, 1, 2], [1, 1, 1]])
    loader = CustomNodeLoader(data, NeighborSampler(data, [-1], time_attr="time"), "customer")
    seeds = torch.tensor([1, 1])
    batch = loader.get_neighbors(NodeSamplerInput(seeds, seeds, torch.tensor([4, 6]), "customer"))
    assert (batch["order"].time.tolist(), batch["order"].batch.tolist()) == ([1, 1, 5], [0, 1, 1])


@pytest.mark.parametrize("workers", ["none", "thread"])
def test_dgls_drop_in_survives_ctrl_c(workers):
    assert run_under(python_of("hopbench.dgl"), "-P", SUPPORT / "interrupts.py", "dgl", workers, "300").strip() == "ok"
