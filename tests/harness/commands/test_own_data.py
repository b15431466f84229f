"""`run`, `check` and `tune` on a user's graph and seeds."""

import numpy as np
import pytest

from hopbench.backends.backend_info import resolve_all
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.timing.matrix import Matrix
from hopbench.timing.planning import plan_cells
from hopbench.tuning.loader_program import loader_code
from hopbench.tuning.problem import Problem
from support.commands import BRIEF, BROKEN, cells_of, hopbench
from support.programs import output_of

pytestmark = pytest.mark.commands


@pytest.fixture
def folder(tmp_path, monkeypatch):
    random = np.random.RandomState(0)
    arrays = {
        "x": random.rand(500, 4),
        "train_mask": np.arange(500) % 5 == 0,
        "edge_time": random.randint(99, size=9000),
    }
    np.savez(tmp_path / "g.npz", edge_index=(500 * random.rand(2, 9000) ** 2).astype(int), **arrays)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("workload", ["nodes", "inference", "links", "temporal"])
def test_every_seed_comes_from_the_mask(folder, workload):
    flags = {"graphs": ("g.npz",), "seeds": "train", "workloads": (workload,), "batch_size": 40, "time": "edge_time"}
    matrix = Matrix(**flags)
    (loaded,) = matrix.load_graphs().values()
    cell = next(plan_cells(matrix, "g.npz", loaded, list(resolve_all(["native"], Timeouts()).values())))
    destinations = epoch_seeds(loaded.graph, cell).seeds.lists[-1]
    assert (set(destinations % 5), len(set(destinations)) > 50) == ({0}, True)


def test_a_backend_without_named_attributes_is_compared_on_equal_work(folder):
    flags = ["--graph=g.npz", "--seeds=train_mask", "--level=loader", "--workers=0", "--fanouts=3,2", *BRIEF]
    done = hopbench("run", *flags, f"--backend=native,{BROKEN}:Sound", "--out=r.json", cwd=folder)
    cells = cells_of(folder / "r.json")
    found = [(cell["backend"], cell["verdict"], cell["skip_attributes"]) for cell in cells]
    assert sorted(found) == [("Sound", "ok", True), ("native", "ok", True)], done.stderr
    assert all("--seeds=train_mask" in cell["rerun"] and "--skip-attributes" in cell["rerun"] for cell in cells)


def test_checks_on_a_graph_and_a_fix_for_the_author(folder):
    backends = f"--backend=native,{BROKEN}:FloydOffByOne"
    done = hopbench("check", "--graph=g.npz", "--time=edge_time", "--fanouts=4,3", backends, "--out=c.json", cwd=folder)
    cells = cells_of(folder / "c.json")
    of_native = {cell["check"]: cell["verdict"] for cell in cells if cell["backend"] == "native on g.npz"}
    assert (set(of_native.values()), "time-bound" in of_native, "weighted" in of_native) == ({"ok"}, True, False)
    wrong = {cell["check"]: cell for cell in cells if cell["verdict"] not in ("ok", "skipped")}
    assert "neighbours" in wrong.keys() <= {"neighbours", "hubs"}, done.stdout
    assert "--graph=g.npz" in wrong["neighbours"]["rerun"]
    assert "Floyd's algorithm" in done.stdout
    assert "maintainers" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "--graph=g.npz", "--check=weighted"], "needs --weight"),
        (["check", "--graph=g.npz", "--check=size"], "has its own input"),
        (["check", "--undirected"], "add --graph"),
        (["run", "--graph=g.npz", "--seeds=valid"], "the graph has 'train_mask'"),
        (["tune", "g.npz", "--workload=induced"], "--workload"),
        (["tune", "g.npz", "--workload=temporal"], "it needs times"),
        (["datasets", "get", "cora"], "ogbn-arxiv"),
    ],
)
def test_bad_input(folder, arguments, message):
    done = hopbench(*arguments, cwd=folder)
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr


@pytest.mark.parametrize(
    ("flags", "argument"),
    [
        ({"graphs": ("g.npz",), "workloads": ("temporal",), "time": "edge_time", "seeds": "train"}, "seed_time="),
        ({"graphs": ("mag-like@0.001",), "workloads": ("links",)}, "negatives="),
    ],
)
def test_tune_prints_a_program_for_links_and_times(folder, monkeypatch, flags, argument):
    monkeypatch.chdir(folder)
    problem = Problem(flags | {"backends": ("native",), "fanouts": (3, 2)})
    (native,) = problem.backends
    code = loader_code(problem, problem.cell_of(native), native)
    assert (output_of(code, native.python, folder).endswith("batches\n"), argument in code) == (True, True)
