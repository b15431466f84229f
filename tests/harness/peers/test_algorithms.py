"""Walks on each peer, DGF's disjoint batches, and the drop-ins for LABOR and `Node2Vec`."""

import pytest

from hopbench.backends.registry import DROP_INS
from support.commands import BRIEF, cells_of, hopbench
from support.peers import run_under
from support.quick_mode import thorough

pytestmark = pytest.mark.peers


def verdicts(tmp_path, *flags):
    done = hopbench("run", "--graph=tiny", "--level=sampler", "--out=r.json", *BRIEF, *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "unequal work" not in done.stdout
    return {(cell["backend"], cell["workload"]): cell["verdict"] for cell in cells_of(tmp_path / "r.json")}


def test_walks_are_equal_work_on_every_peer(tmp_path):
    found = verdicts(tmp_path, "--workload=walks,node2vec", "--backend=native,pyg-lib,dgl,torch-cluster")
    assert found.pop(("pyg-lib", "node2vec")) == "skipped"
    assert (len(found), set(found.values())) == (7, {"ok"})


@thorough
def test_dgf_does_the_same_work_as_native_without_edge_ids(tmp_path):
    assert hopbench("peers", "install", "dgf", cwd=tmp_path).returncode == 0
    found = verdicts(tmp_path, "--workload=disjoint", "--backend=native,dgf", "--fanouts=3,2")
    assert found == {("native", "disjoint"): "ok", ("dgf", "disjoint"): "ok"}
    hopbench("check", "--backend=dgf", "--check=ordinary,negative-id", "--out=c.json", cwd=tmp_path)
    assert [cell["verdict"] for cell in cells_of(tmp_path / "c.json")] == ["ok", "crashed"]


NODE2VEC = """
import torch
from torch_geometric.nn import Node2Vec
from hopbench.pyg import Node2VecLoader

# Every node has at most one out-edge, so there is only one walk from each. Node 4 is a dead end.
model = Node2Vec(torch.tensor([[0, 1, 2, 3], [1, 2, 0, 4]]), 4, walk_length=6, context_size=3, walks_per_node=2,
                 num_negative_samples=3)
for workers in (0, 2):
    ours = Node2VecLoader(model, batch_size=2, num_workers=workers)
    for (positive, negative), expected in zip(ours, model.loader(batch_size=2), strict=True):
        assert positive.equal(expected[0]) and negative.shape == expected[1].shape
        assert negative[: len(negative) // 4, 0].equal(expected[1][: len(negative) // 4, 0])
print(model.loss(positive, negative).isfinite().item())
"""


def test_the_node2vec_loader_gives_the_models_own_batches():
    assert run_under(DROP_INS["hopbench.pyg"].executable, "-c", NODE2VEC).strip() == "True"


DGL_LABOR = """
import warnings, dgl, torch
import hopbench as hb
from hopbench import dgl as ours

graph, seeds = dgl.rand_graph(300, 9_000), torch.arange(300)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", hb.HopbenchWarning)
    for module in (ours, dgl.dataloading):
        assert hb.check_loader(module.DataLoader(graph, seeds, module.LaborSampler([3, 4]), batch_size=50)) == []
    ours.LaborSampler([3], batch_dependency=0)
    ours.LaborSampler([3]).set_seed(5)
    next(iter(ours.DataLoader(graph, seeds, dgl.dataloading.LaborSampler([3]), batch_size=50)))
print(*(each.message for each in caught if each.category is hb.HopbenchWarning), sep="\\n")
"""


def test_dgls_labor_is_judged_and_its_seed_is_never_ignored_in_silence():
    first, second = run_under(DROP_INS["hopbench.dgl"].executable, "-c", DGL_LABOR).splitlines()
    assert "and not set_seed" in first
    assert "DGL's own code does the sampling" in second
