"""How backends are named and found."""

import os
import re
import sys

import pytest

import hopbench as hb
from hopbench.backends import installer
from hopbench.backends.backend_info import resolve_all
from hopbench.backends.environments import ENVIRONMENTS, select_environments
from hopbench.backends.interpreters import installed_peers
from hopbench.supervisor.child_process import Timeouts
from support.commands import BRIEF, cells_of, hopbench
from support.paths import ROOT


def resolved(*flags):
    return resolve_all(flags, Timeouts())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))


def test_interpreters_of_ones_own_stand_side_by_side(tmp_path):
    for name in ("old", "new=1"):
        (tmp_path / name).symlink_to(sys.prefix)
    flags = [f"dgl={tmp_path}/old/bin/python", f"dgl={tmp_path}/new=1", f"dgl@fix={sys.executable}", "dgl"]
    backends = resolved(*flags)
    assert list(backends) == ["dgl@old", "dgl@new-1", "dgl@fix", "dgl"]
    assert backends["dgl@new-1"].python == f"{tmp_path}/new=1/bin/python"
    assert resolved(backends["dgl@new-1"].flag) == {"dgl@new-1": backends["dgl@new-1"]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["dgl=/no/python"], "no interpreter is at /no/python"),
        (["dgl="], "write NAME, NAME=PYTHON"),
        (["dgl=true"], "must be Python 3.10 or later"),
        (["native@a", "native@a"], "two backends are called 'native@a'"),
    ],
)
def test_a_bad_name_is_refused(flags, message):
    with pytest.raises(hb.InputError, match=message):
        resolved(*flags)


def test_a_peer_that_cannot_be_imported_names_its_interpreter(cache):
    with pytest.raises(hb.HopbenchError, match="hopbench peers install dgl"):
        hb.get_backend("dgl")
    (environment,) = select_environments(["graphbolt"], False)
    (python := environment.folder / "bin" / "python").parent.mkdir(parents=True)
    python.touch()
    assert installed_peers() == []  # as after an interrupted install
    environment.marker.touch()
    assert [(peer["name"], peer["python"]) for peer in installed_peers()] == [
        ("dgl", str(python)),
        ("graphbolt", str(python)),
    ]
    with pytest.raises(hb.HopbenchError, match=f"run this under {python}"):
        hb.get_backend("dgl")
    assert [installer.remove(each) for each in ENVIRONMENTS] == [False, True, False, False, False]
    assert not environment.folder.exists()


@pytest.mark.parametrize(
    ("names", "cuda", "expected"),
    [
        ([], False, ["pyg", "dgl"]),
        (["torch-sparse", "pyg-lib"], True, ["pyg-cuda"]),
        (["dgl"], None, ["dgl", "dgl-cuda"]),
        (["dgl-cuda"], False, ["dgl-cuda"]),
    ],
)
def test_names_select_environments(names, cuda, expected):
    assert [each.name for each in select_environments(names, cuda)] == expected


def test_the_example_in_the_docs_works_as_a_file_and_as_an_entry_point(tmp_path):
    page = (ROOT / "docs" / "how-to" / "add-a-backend.md").read_text()
    example = re.search(r"```python\n(# mine\.py.*?)```", page, re.DOTALL)[1]
    assert len(example.splitlines()) < 60
    (tmp_path / "mine.py").write_text(example)
    checks = "--check=ordinary,replacement,repeated-seeds,no-seeds,features,batches,negative-id"
    done = hopbench("check", "--backend=mine.py:Mine", checks, "--strict", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(" ok")) == (0, 7), done.stdout

    (installed := tmp_path / "mine-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[hopbench.backends]\nmine = mine:Mine\n")
    flags = ["--graph=tiny", "--level=loader", "--workers=1", "--start-method=spawn", "--batch-size=64", "--batches=4"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = hopbench("run", "--backend=mine", *flags, "--out=a.json", *BRIEF, cwd=tmp_path, env=environment)
    assert [(cell["backend"], cell["verdict"]) for cell in cells_of(tmp_path / "a.json")] == [("mine", "ok")]
