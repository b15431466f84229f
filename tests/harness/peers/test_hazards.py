"""The peers' real failures, each with its cause. docs/reference/hazards.md has the whole table."""

import json
import subprocess
from pathlib import Path

import pytest

from hopbench.backends.interpreters import default_python
from hopbench.supervisor.namespaces import isolating, namespace_error
from support.commands import HOPBENCH, cells_of, hopbench
from support.namespaces import skip_without_namespace

pytestmark = pytest.mark.peers

OK = ("ok", None)
FAILURES = {
    "pyg-lib": {
        "small-shm/64mb-fork": ("crashed", "shared-memory"),
        "small-shm/64mb-spawn": ("crashed", "shared-memory"),
        "small-graphs/3000-spawn": ("failed", "descriptors"),
        "small-graphs/300-forkserver": ("failed", "forkserver-descriptors"),
        "small-graphs/wider-in-model": OK,
        "untyped-seeds/untyped": ("failed", "untyped-seeds"),
    },
    "dgl": {
        "small-shm/2mb-fork": ("crashed", "shared-memory"),
        "eval-after-train/huge-size": OK,
        "small-graphs/lambda-in-workers": ("failed", "unpicklable"),
        "small-graphs/wider-in-model": ("failed", "feature-width"),
        "fork-after-threads/own-fork": ("hung", "fork-after-threads"),
        "uneven-ranks/replicated": ("wrong", "lost-seeds"),
    },
    "graphbolt": {
        "untyped-seeds/untyped": ("failed", "untyped-seeds"),
        "untyped-seeds/typed": ("wrong", "wrong-features"),
        "worker-killed/always": OK,
    },
    "torch-loader=old-torch": {"nested-spawn/homogeneous": ("failed", "shared-views")},
    "native=old-torch": {"nested-spawn/homogeneous": OK},
}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("backend", FAILURES, ids=lambda flag: flag.partition("=")[0])
def test_known_failures_get_their_causes(tmp_path, backend):
    expected = {name: own for name, own in FAILURES[backend].items() if "shm" not in name or not namespace_error()}
    flags = [f"--backend={backend}", f"--hazard={','.join(expected)}", "--limit=600", "--out=h.json"]
    done = hopbench("hazards", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = {
        f"{cell['hazard']}/{case['case']}": (case["verdict"], case.get("diagnosis", {}).get("cause"))
        for cell in cells_of(tmp_path / "h.json")
        for case in cell["cases"]
    }
    assert found == expected, done.stdout


def test_the_doctor_finds_a_kernel_that_was_built_for_another_torch(tmp_path, monkeypatch):
    packages = next(Path(default_python("pyg-lib")).parents[1].glob("lib/python3.??/site-packages"))
    for path in packages.glob("torch_sparse*"):
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (problem,) = [
        each for each in json.loads(hopbench("doctor", "--json", cwd=tmp_path).stdout) if "sparse" in each["detail"]
    ]
    assert (problem["status"], problem["fix"][:43]) == ("problem", "Install the build of torch_sparse for torch")


PYG_SCRIPT = """
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
data = Data(x=torch.rand(50_000, 256), edge_index=torch.randint(50_000, (2, 500_000)))
list(NeighborLoader(data, [10, 10], batch_size=1024, num_workers=2, multiprocessing_context="spawn"))
"""


def test_the_doctor_explains_a_pyg_script_that_dies_without_a_word():
    skip_without_namespace()
    command = [*isolating(32 << 20), *HOPBENCH, "doctor", "--", default_python("pyg-lib"), "-c", PYG_SCRIPT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "cause:    shared-memory" in done.stderr) == (135, True), done.stderr
