"""What the doctor makes of a machine and of an interpreter."""

from dataclasses import replace

import pytest

import hopbench as hb
from hopbench.doctor import machine, software
from hopbench.doctor.loader_needs import LoaderNeeds, loader_needs
from hopbench.hazards.scenarios.graphs import small_graph_input
from hopbench.supervisor.child_process import Timeouts
from support.graphs import star

GB = 10**9
ROOMY = machine.Machine(32 * GB, 32 * GB, (65536, 65536), 16, 16, None, None, 60 * GB)
NEEDS = LoaderNeeds(workers=4, batch_bytes=GB // 10, batch_tensors=5, graph_bytes=3 * GB, graph_tensors=6000)


@pytest.mark.parametrize(
    ("free", "needs", "status"),
    [(64e6, None, "warning"), (64e6, NEEDS, "problem"), (2 * GB, NEEDS, "warning"), (5 * GB, NEEDS, "ok")],
)
def test_shared_memory_is_held_against_the_need(free, needs, status):
    found = machine.shared_memory(replace(ROOMY, free_shared_bytes=free), needs)
    assert (found.status, "--shm-size=8g" in found.fix) == (status, status != "ok")
    assert ("1.0 GB under fork (10 batches of 100 MB), and 4.0 GB under spawn" in found.detail) == bool(needs)


def test_limits_are_held_against_the_workers():
    tight = replace(ROOMY, descriptor_limits=(1024, 4096), affinity=2, cpu_quota=1.5, available_memory=2 * GB)

    def findings(of):
        limits = [machine.cpu_limit(of, 4, 16), machine.cpu_limit(of, 1, 16), machine.affinity(of, 4)]
        return [machine.descriptors(of, NEEDS), *limits, machine.memory(of, 4, NEEDS)]

    assert {(each.status, each.fix) for each in findings(ROOMY)} == {("ok", "")}
    assert [each.status for each in findings(tight)] == ["warning"] * 4 + ["problem"]
    for each, fix in zip(findings(tight), ["-n 4096", "at most 1", "THREADS=1", "taskset", "fewer"], strict=True):
        assert fix in each.fix


def test_needs_come_from_real_batches():
    graph = star(999).with_attributes(features=[[0.0] * 25] * 1000)
    needs, row = loader_needs(graph, [-1], 1000, workers=3), graph.features()[0].nbytes
    assert needs.batch_bytes == 1000 * (row + 2 * 8) + 999 * 3 * 8  # each node is a seed
    assert (needs.shared_bytes(forked=True), needs.graph_bytes) == (8 * needs.batch_bytes, 1000 * (row + 8) + 999 * 32)
    assert loader_needs(small_graph_input(300).graph, [1], 32, workers=1).graph_tensors == 600
    assert loader_needs(hb.Graph.from_edges([], [], 0), [1], 32, workers=0).shared_bytes(forked=False) == 0


def inventory(start_method="fork", **packages):
    return software.Inventory("3.14.0", start_method, {"torch": {"version": "2.10.0", "cuda": "12.8"}} | packages)


@pytest.mark.parametrize(
    ("packages", "status", "text"),
    [
        ({"pyg_lib": {"version": "0.4.0+pt210cu128"}}, "ok", "all load"),
        ({"pyg_lib": {"version": "0.4.0+pt21cu128"}}, "problem", "is for torch 2.1, not 2.10"),
        ({"pyg_lib": {"version": "0.4.0+pt210cu118"}}, "problem", "is for CUDA 11, and torch for CUDA 12"),
        ({"dgl": {"version": "2.3.0", "error": "OSError: no library"}}, "problem", "does not load (OSError"),
        ({"torch_geometric": {"version": "2.7.0"}}, "warning", "neither pyg-lib nor torch-sparse"),
    ],
)
def test_versions(packages, status, text):
    found = software.versions(inventory(**packages))[-1]
    assert (found.status, text in found.detail) == (status, True)


def test_cuda_and_the_start_method():
    assert [software.cuda(inventory(), driver).status for driver in (None, (11, 4), (12, 2))] == [
        "ok",
        "problem",
        "warning",
    ]
    assert software.cuda(inventory(torch={"cuda": "12.8", "gpus": ["H100"]}), (12, 2)).status == "ok"
    assert [software.start_method(inventory(name)).status for name in ("fork", "forkserver")] == ["ok", "warning"]


def test_an_interpreter_that_is_none_is_refused():
    with pytest.raises(hb.InputError, match="name a Python"):
        software.take_inventory("/bin/true", Timeouts())
