"""Running the code that `hopbench tune` prints."""

import os
import subprocess
from dataclasses import replace

import numpy as np

import hopbench as hb
from hopbench.tuning.loader_program import loader_code
from hopbench.tuning.problem import Problem

ODD = 'it\'s a:b__"c"\n'


def odd_graph(folder):
    """Typed, with names that no framework takes and that would break out of a careless string."""
    ends = np.random.RandomState(0).randint(50, size=(2, 400))
    edges = {(ODD, "x:y", "item"): ends, ("item", "back", ODD): ends[::-1]}
    hb.Graph.from_typed_edges(edges, features={ODD: np.ones((50, 3), np.float32)}).save(folder / "odd.hopgraph")
    return str(folder / "odd.hopgraph")


def output_of(code, python, folder):
    """With nothing of ours in its environment."""
    (folder / "program.py").write_text(code)
    environment = {name: own for name, own in os.environ.items() if name != "PYTHONPATH"} | {"DGLBACKEND": "pytorch"}
    done = subprocess.run([python, "program.py"], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, code + done.stderr
    return done.stdout


def first_hop_of(backend, graph, folder, versions=None, **setup):
    """Runs this configuration's program: how many batches it draws, and the in-edges of the first one's seeds."""
    problem = Problem({"graphs": (graph,), "backends": (backend,), "fanouts": (1, 30), "batch_size": 20})
    (resolved,) = problem.backends
    code = loader_code(problem, replace(problem.cell_of(resolved), **setup), resolved, versions)
    counts = {
        "pyg-lib": "batch.num_sampled_edges",
        "torch-sparse": "(batch.edge_index[1] < 20).sum()",
        "dgl": "batch[-1][-1].num_edges()",
        "hopbench.dgl": "batch[-1][-1].num_edges()",
        "graphbolt": "batch.blocks[-1].num_edges()",
    }.get(resolved.name, "batch.num_sampled_edges")
    probe = f"""
    found = {counts.replace("batch", "first")}
    found = sum(own[0] for own in found.values()) if isinstance(found, dict) else found
    print(int(found[0] if isinstance(found, list) else found))
"""
    if resolved.name == "pyg-lib" and problem.graph.typed:
        probe = probe.replace("num_sampled_edges", "num_sampled_edges_dict")
    code = code.replace("pass  # your model's step", "first = batch if step == 1 else first") + probe
    batches, _, edges = output_of(code, resolved.python, folder).split()
    return int(batches), int(edges)
