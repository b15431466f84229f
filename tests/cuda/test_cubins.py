import ast
import json
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import hopbench as hb
import hopkernels.cuda
from hopkernels.cuda import jit, weighted
from support.depth import thorough
from support.graphs import star

KERNELS = {
    each.name
    for module in pkgutil.iter_modules(hopkernels.cuda.__path__)
    for each in vars(import_module(f"hopkernels.cuda.{module.name}")).values()
    if isinstance(each, jit.Kernel)
}


def test_no_kernel_reads_a_constant_that_tritons_cache_would_overlook():
    functions = [
        node
        for path in Path(jit.__file__).parent.glob("*.py")
        for node in ast.parse(path.read_text()).body
        if {"Kernel", "step"} & set(map(ast.unparse, getattr(node, "decorator_list", [])))
    ]
    assert {each.name for each in functions} > KERNELS
    attributes = [node for each in functions for node in ast.walk(each) if isinstance(node, ast.Attribute)]
    assert [ast.unparse(node) for node in attributes if node.attr.isupper()] == []


def record_launches(patch):
    """Those of batches that reach every kernel and every constant of one, with their real arguments."""
    launches, launch = [], jit.Kernel.__call__

    def recorded(kernel, lanes, *arguments, block=None):
        described = [
            own if isinstance(own, int) else [str(own.dtype).removeprefix("torch."), own.data_ptr() % 16]
            for own in (*arguments, block or jit.BLOCK)
        ]
        launches.append([kernel.jitted.fn.__module__, kernel.name, described])
        launch(kernel, lanes, *arguments, block=block)

    patch.setattr(jit.Kernel, "__call__", recorded)
    patch.setattr(weighted, "MANY_DRAWS", 1)
    attrs = {f"of {size}": np.zeros((41, size), np.uint8) for size in (1, 2, 4, 8)}
    graph = star(40).with_attributes(weight=np.ones(40), time=np.arange(40), node_attrs=attrs)
    hb.NeighborSampler(graph, [33], device="cuda").sample([0])
    sampler = hb.NeighborSampler(graph, [2, 1], weighted=True, exclude="self", subgraph="induced", device="cuda")
    sampler.sample(hb.Links([1], [0]), key=2**64 - 1, seed_time=[30])
    return launches


@pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
@pytest.mark.parametrize("capability", [pytest.param(80, marks=thorough), 90])
def test_every_kernel_compiles_once_to_a_cubin(capability, tmp_path, monkeypatch):
    (tmp_path / "launches.json").write_text(json.dumps(record_launches(monkeypatch)))
    command = [sys.executable, Path(__file__).parents[1] / "support" / "cubins.py", "launches.json", str(capability)]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path), "PYTHONSAFEPATH": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    built = json.loads(done.stdout)
    assert all(each["is_cubin"] and each["target"].startswith(f"sm_{capability}") for each in built)
    # Only the shape of the weighted tile, and the size of a gathered word, make other builds.
    assert sorted(each["name"] for each in built) == sorted([*KERNELS, "pick_by_weight", *["gather_words"] * 3])
