"""Every workload on each peer that has it, the converters, and the examples under PyG's own loaders."""

import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import hopbench as hb
from hopbench.backends.environments import PEERS
from hopbench.backends.interpreters import default_python
from hopbench.backends.registry import backend_class
from hopbench.schema.record import Record
from hopbench.schema.workloads import WORKLOADS
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from support import measuring
from support.paths import EXAMPLES
from support.peers import run_under
from support.quick_mode import QUICK, thorough

pytestmark = pytest.mark.peers

OF_ALL = {"links", "inference", "training"}
HAS = {
    "pyg-lib": {"links-binary", "weighted", "temporal", "temporal-last", "disjoint", "bidirectional", "graphs"},
    "torch-sparse": {"links-binary", "induced", "bidirectional", "graphs"},
    "dgl": {"links-strict", "links-excluded", "weighted", "induced", "graphs", "labor", "walks", "walks-weighted"},
    "graphbolt": {"links-excluded", "weighted", "temporal-tree", "labor"},
}


@pytest.mark.parametrize("backend", ["pyg-lib", "dgl"] if QUICK else PEERS)
def test_each_workload_of_a_peer_is_equal_work_from_forked_workers(backend):
    common = {"backends": ("native", backend), "levels": ("loader",), "workers": (1,), "start_methods": ("fork",)}
    common |= {"fanouts": (4, 3), "batch_size": 256, "batches": 4, "frontiers": (backend_class(backend).frontiers[0],)}
    on_graphs = tuple(set(WORKLOADS) - {"nodes", "graphs", "node2vec"})
    runs = [
        Run(Matrix(graphs=("mag-like@0.001",), workloads=on_graphs, **common), Record({})),
        Run(Matrix(graphs=("molhiv-like@0.01",), workloads=("graphs",), **common), Record({})),
    ]
    jobs = [job for run in runs for job in measuring.jobs(run)]
    theirs = [job for job in jobs if job[0]["backend"] == backend]
    assert {cell["workload"] for cell, _ in theirs} == OF_ALL | HAS[backend]
    results = json.loads(run_under(default_python(backend), measuring.__file__, input=json.dumps(theirs)))
    for (cell, handle), found in zip(theirs, results, strict=True):
        known = {"distribution"} if backend == "torch-sparse" else set()
        known |= {"links-excluded": {"fanout"}, "links-strict": {"negatives"}}.get(cell["workload"], set())
        assert {each.partition(":")[0] for each in found["violations"]} <= known, cell
        ours = measuring.measured(cell | {"backend": "native", "workers": 0, "start_method": None}, handle)
        # An excluded link leaves a gap in their batches, which counts for more at such small fanouts.
        tolerance = 0.06 if "fanout" in known else 0.03
        tolerance += 4 * (found["edges_standard_error"] / found["edges_per_batch"]) * (cell["workload"] == "labor")
        assert found["edges_per_batch"] == pytest.approx(ours["edges_per_batch"], rel=tolerance), cell


def test_graphs_come_from_dgl_and_batches_go_to_its_blocks(tmp_path):
    for name, seeds in (("tiny", [5, 9]), ("mag-like@0.001", {"paper": [5, 9]})):
        graph = hb.load_graph(name)
        graph.save(tmp_path / f"{graph.typed}.hopgraph")
        torch.save(hb.NeighborSampler(graph, [-1, -1]).sample(seeds), tmp_path / f"{graph.typed}.pt")
    code = """if True:
        import dgl, numpy as np, torch, hopbench as hb
        ours = hb.load_graph("False.hopgraph")
        whole = dgl.graph(tuple(torch.tensor(ids).long() for ids in ours.edges()), num_nodes=ours.num_nodes)
        whole.ndata["feat"], whole.edata["w"] = torch.tensor(ours.features()), torch.arange(ours.num_edges)
        first, second = dgl.nn.SAGEConv(16, 8, "mean"), dgl.nn.SAGEConv(8, 4, "mean")
        outer, inner = torch.load("False.pt").to_dgl_blocks()
        due = second(whole, first(whole, whole.ndata["feat"]))[[5, 9]]
        print(torch.allclose(second(inner, first(outer, outer.srcdata["feat"])), due, atol=1e-5))
        back = hb.Graph.from_dgl(whole, weight="w")
        print(np.array_equal(back.edges(), ours.edges()), np.array_equal(back.features(), ours.features()))
        print(back.weights()[7])

        typed = hb.load_graph("True.hopgraph")
        edges = {kind: tuple(map(torch.tensor, typed.edges(kind))) for kind in typed.edge_types}
        whole = dgl.heterograph(edges, typed.schema.num_nodes)
        print(hb.Graph.from_dgl(whole).digest() == typed.digest(), len(hb.GraphCollection.from_graphs([whole, whole])))
        for block in torch.load("True.pt").to_dgl_blocks():
            for kind, (src, _) in edges.items():
                sources = block.srcnodes[kind[0]].data[dgl.NID][block.edges(etype=kind)[0]]
                assert sources.tolist() == src[block.edges[kind].data[dgl.EID]].tolist()
        print(block.num_dst_nodes(), block.num_edges() > 0)
    """
    printed = run_under(default_python("dgl"), "-c", code, cwd=tmp_path)
    assert printed.splitlines() == ["True", "True True", "7.0", "True 2", "2 True"]


@thorough
def test_the_examples_learn_as_well_as_they_do_on_pygs_loaders():
    code = """if True:
        import json, pathlib, sys, torch
        torch.set_num_threads(1)
        accuracies = {}
        for name in ("nodes", "links", "typed"):
            script = pathlib.Path(sys.argv[1], name + ".py").read_text()
            assert script.count("from hopbench.pyg import") == script.count("hopbench") == 1
            exec(script.replace("hopbench.pyg", sys.argv[2]), own := {"__name__": name})
            accuracies[name] = [own["accuracy"](seed) for seed in range(5)]
        print(json.dumps(accuracies))
    """
    sides = {sys.executable: "hopbench.pyg", default_python("pyg-lib"): "torch_geometric.loader"}
    with ThreadPoolExecutor(2) as pool:
        ours, theirs = pool.map(
            lambda python: json.loads(run_under(python, "-c", code, EXAMPLES, sides[python])), sides
        )
    for name, chance in {"nodes": 0.25, "links": 0.5, "typed": 0.25}.items():
        one, other = ours[name], theirs[name]
        noise = ((statistics.variance(one) + statistics.variance(other)) / 5) ** 0.5
        assert abs(statistics.mean(one) - statistics.mean(other)) < 4 * noise, (name, one, other)
        assert statistics.mean(one) > chance + 8 * noise
