"""Real releases other than the pinned ones. `make test-peers` installs them first."""

import pytest

from hopbench.backends.releases import find_release
from support.commands import BRIEF, cells_of, hopbench
from support.peers import run_under
from support.programs import first_hop_of

pytestmark = pytest.mark.peers

VERSIONS = ("1.0.4", "1.1.3")
BACKENDS = "--backend=" + ",".join(f"dgl=={version}" for version in VERSIONS)


def python_of(version):
    return find_release("dgl", version).environment.executable


@pytest.fixture(scope="module", autouse=True)
def _require_releases(users_cache):
    missing = [f"dgl=={version}" for version in VERSIONS if not python_of(version)]
    assert not missing, f"run `hopbench peers install {' '.join(missing)}`"


def cells(folder, *arguments):
    done = hopbench(*arguments, BACKENDS, "--out=a.json", cwd=folder)
    assert done.returncode == 0, done.stderr
    return cells_of(folder / "a.json")


def test_int32_ids_broke_between_two_releases(tmp_path):
    old, new = cells(tmp_path, "check", "--check=int32-ids")
    assert [(cell["backend"], cell["proof"]["versions"]["dgl"], cell["verdict"]) for cell in (old, new)] == [
        ("dgl@1.0.4", "1.0.4", "ok"),
        ("dgl@1.1.3", "1.1.3", "wrong"),
    ]
    assert (new["expected"], new["diagnosis"]["cause"]) == ("every id in range", "wrong-ids")
    assert "threads" not in new["input"]
    assert new["rerun"] == "hopbench check --backend=dgl==1.1.3 --check=int32-ids"


def test_tuning_avoids_the_defects_of_each_release(tmp_path):
    flags = ["--graph=tiny", "--level=loader", "--workers=1", "--start-method=fork", "--batch-size=64", "--batches=4"]
    assert [cell["verdict"] for cell in cells(tmp_path, "run", *flags, *BRIEF)] == ["ok", "ok"]


@pytest.mark.parametrize(("version", "dtype"), [("1.0.4", "int32"), ("1.1.3", "int64")])
def test_the_program_from_tune_suits_its_release(tmp_path, version, dtype):
    setup = {"workers": 1, "start_method": "fork", "threads": 1}
    batches, _ = first_hop_of(f"dgl=={version}", "tiny", tmp_path, {"dgl": version}, **setup)
    assert batches == 100
    assert dtype in (tmp_path / "program.py").read_text()


def test_a_spawned_worker_imports_the_same_release(tmp_path):
    (tmp_path / "spawning.py").write_text("""\
import multiprocessing

def version():
    import dgl
    return dgl.__version__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(version))
""")
    assert run_under(python_of("1.1.3"), tmp_path / "spawning.py") == "1.1.3\n"
