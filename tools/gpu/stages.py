"""The stages. Each returns whether it passed, and does its most important work first.

Under TRITON_INTERPRET=1 they are rehearsed: the same steps run on tiny inputs, and nothing on a GPU is timed.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch

import hopbench as hb
from hopbench.backends.backend_info import resolve_all
from hopbench.backends.environments import installed_for
from hopbench.backends.registry import BASELINE
from hopbench.conformance import suite
from hopbench.conformance.runner import check_backends
from hopbench.hazards import catalogue
from hopbench.hazards.runner import HAZARD_TIMEOUTS, plan_hazards, run_hazards
from hopbench.schema.results import Result
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing.matrix import Matrix
from hopsampler.sampling.device import is_interpreting
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.system.limits import usable_cores
from tools.gpu.aims import judge_aims
from tools.gpu.results_folder import Folder

ROOT = Path(__file__).resolve().parents[2]
HOMOGENEOUS, HETEROGENEOUS = "products-like", "mag-like"
# Sixteen workers need epochs of 64 batches, which the largest graph would make too long.
SCALING_GRAPH = "arxiv-like"
GPU_PLACEMENTS = tuple(name for name, placement in PLACEMENTS.items() if placement.uses_gpu)
GPU_HAZARDS = ("cuda-in-worker", "placement-mismatch")
# For the placements that sample on the CPU. `scaling` shows other counts.
MOST_CPU_THREADS = 8
# Each worker of the tests holds a CUDA context and its own copies of the graphs.
MOST_TEST_WORKERS = 8
# This test reaches every build of every kernel.
COMPILING_TEST = "tests/kernels/cuda/test_launch.py::test_every_kernel_is_compiled_once_and_matches_the_cpu"


def smoke(folder: Folder) -> bool:
    """One batch under each placement against the CPU, then the headline times and the verdict on each aim."""
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    folder.log(f"{card}, {usable_cores():g} cores, torch {torch.__version__}, Triton {version('triton')}")
    headline = _sized(
        Matrix(graphs=(HOMOGENEOUS,), backends=_backends(), placements=("cuda",), workers=(0,), batches=8)
    )
    generating = subprocess.Popen(
        [sys.executable, "-c", f"import hopbench; hopbench.load_graph({headline.graphs[0]!r})"]
    )
    try:  # the kernels compile while the graph is generated
        agree = [_matches_the_cpu(placement, folder) for placement in GPU_PLACEMENTS]
        generating.wait()
    finally:
        generating.kill()
        generating.wait()
    cells = folder.time("smoke", [headline.with_changes(levels=("loader", "sampler"))])
    for line in judge_aims(cells):
        folder.log(line)
    return all(agree) and _native_is_ok(cells)


def matrix(folder: Folder) -> bool:
    """Every placement, on a homogeneous and a heterogeneous graph, beside plain-torch."""
    loaders = Matrix(backends=_backends(), levels=("loader",), start_methods=("thread",), batches=8, rounds=3)
    threads = max(1, min(int(usable_cores()), MOST_CPU_THREADS))
    without_workers = loaders.with_changes(placements=tuple(reversed(PLACEMENTS)), workers=(0,), threads=(threads,))
    with_workers = loaders.with_changes(placements=("cuda", "cpu-to-cuda"), workers=(2,))
    matrices = [
        _sized(setups.with_changes(graphs=(graph,)))
        for setups in (without_workers, with_workers)
        for graph in (HOMOGENEOUS, HETEROGENEOUS)
    ]
    return _native_is_ok(folder.time("matrix", matrices))


def check(folder: Folder) -> bool:
    """The two hazards that need a GPU, and the conformance checks on the CUDA kernels."""
    backends = list(resolve_all(["native"], Timeouts(), ["cuda"]).values())
    jobs = plan_hazards(backends, catalogue.select(GPU_HAZARDS))
    hazards = folder.record("hazards", run_hazards(jobs, HAZARD_TIMEOUTS, status=lambda _: None))
    chosen = suite.select(("no-seeds", "bad-ids") if is_interpreting() else ())
    checks = folder.record("conformance", check_backends(backends, chosen, Timeouts(), lambda *_: None, "cuda"))
    return _native_is_ok([*hazards, *checks])


def scaling(folder: Folder) -> bool:
    """CPU workers and threads from 1 to the core count, under each start method. It needs no GPU for `cpu`."""
    cores = max(1, int(usable_cores()))
    counts = (*(2**power for power in range((cores - 1).bit_length())), cores)
    work = Matrix(graphs=(SCALING_GRAPH,), backends=("native",), batches=max(16, 4 * cores), rounds=3, seconds=0.5)
    by_threads = work.with_changes(workers=(0,), threads=counts)
    by_workers = work.with_changes(levels=("loader",), workers=counts, threads=(1,))
    matrices = [
        _sized(axis.with_changes(placements=(placement,)))
        for placement in ("cpu", "cpu-to-cuda")
        for axis in (by_workers, by_threads)
    ]
    return _native_is_ok(folder.time("scaling", matrices))


def tests(folder: Folder) -> bool:
    """The CUDA tests in parallel, after one of them has filled the compile cache that all share."""
    workers = max(1, min(int(usable_cores()), MOST_TEST_WORKERS))
    chosen = ["-k", "hubs or no_edge_types"] if is_interpreting() else []
    in_parallel = ["tests/kernels/cuda", f"--numprocesses={workers}", "--dist=worksteal", *chosen]
    return all([_pytest(folder, COMPILING_TEST), _pytest(folder, *in_parallel)])


def _sized(matrix: Matrix) -> Matrix:
    """The matrix as it is, or a tiny one like it for a rehearsal."""
    if not is_interpreting():
        return matrix
    graphs = tuple(f"{name}@0.001" if name == HETEROGENEOUS else "tiny" for name in matrix.graphs)
    workers = matrix.workers[:1]
    return matrix.with_changes(
        graphs=graphs, workers=workers, fanouts=(2,), batch_size=4, batches=2, rounds=1, seconds=0.1
    )


def _backends() -> tuple[str, ...]:
    """Ours, the baseline, and each framework whose CUDA build is installed."""
    peers = [name for name in ("dgl", "graphbolt") if (found := installed_for(name, cuda=True)) and found.cuda]
    return ("native", BASELINE, *peers)


def _matches_the_cpu(placement: str, folder: Folder) -> bool:
    sampler, seeds = hb.NeighborSampler(hb.load_graph("tiny"), [15, 10, 5]), range(4 if is_interpreting() else 256)
    (expected,) = hb.Loader(sampler, seeds, batch_size=len(seeds))
    with hb.Loader(sampler, seeds, batch_size=len(seeds), placement=placement) as loader:
        (batch,) = loader
    fields = ("node", "row", "col", "edge", "x")
    different = [name for name in fields if not torch.equal(getattr(batch, name).cpu(), getattr(expected, name))]
    outcome = f"DIFFERS from the CPU's in {', '.join(different)}" if different else "is the same as the CPU's"
    folder.log(f"A batch under placement {placement} {outcome}")
    return not different


def _native_is_ok(results: Sequence[Result]) -> bool:
    """A peer's bad verdict is a finding, and fails nothing. A stage that skips everything has failed."""
    native = [result for result in results if result.backend.startswith("native")]
    return any(result.verdict == "ok" for result in native) and not any(result.is_bad for result in native)


def _pytest(folder: Folder, *arguments: str) -> bool:
    """Each test's outcome goes to tests.txt as it is known, and the last line to the log."""
    output = folder.path / "tests.txt"
    command = [sys.executable, "-u", "-m", "pytest", "--verbose", "--tb=short", "-p", "no:benchmark", *arguments]
    # A rehearsal compiles the kernels too, and runs them under the tests' PTX driver.
    environment = os.environ | ({"HOPBENCH_TEST_PTX": "90"} if is_interpreting() else {})
    with (
        output.open("ab") as file,
        subprocess.Popen(command, cwd=ROOT, env=environment, stdout=file, stderr=file) as process,
    ):
        try:
            process.wait()
        finally:
            process.terminate()
    folder.log(output.read_text(errors="replace").splitlines()[-1].strip("= "))
    return process.returncode == 0
