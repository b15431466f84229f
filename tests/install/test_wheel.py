"""hopbench as a wheel, outside the checkout. Its dependencies are lent by the development environment."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.commands import BRIEF, cells_of
from support.paths import ROOT


@pytest.fixture(scope="session", autouse=True)
def _own_cache():
    """As in tests/peers, the user's cache folder has the peers."""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder, pip = tmp_path_factory.mktemp("installed"), [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv" / "bin" / "python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    # The folder that a .pth file names has its own left unread, so the checkout stays out of sight.
    (next(folder.glob("venv/lib/*/site-packages")) / "lent.pth").write_text(sysconfig.get_path("purelib"))

    def run(*arguments, program="hopbench", status=0, **variables):
        environment = {name: own for name, own in (os.environ | variables).items() if own and name != "PYTHONPATH"}
        command = [python.with_name(program), *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    run.folder = folder
    return run


def test_it_has_every_file_of_the_packages_and_is_what_runs(installed):
    (packages,) = installed.folder.glob("venv/lib/*/site-packages")
    assert installed("-c", "import hopbench; print(hopbench.__file__)", program="python").stdout.startswith(
        str(packages)
    )
    for source in (ROOT / "harness" / "hopbench", ROOT / "kernels" / "hopkernels"):
        files = (path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        assert [path for path in files if not (packages / path.relative_to(source.parent)).exists()] == []


def test_it_declares_what_it_imports(installed):
    """The lent environment has more than a user's would."""
    code = "import importlib.metadata as m; print(*m.requires('hopbench'), sep='\\n')"
    required = {
        canonicalize_name(Requirement(own).name)
        for own in installed("-c", code, program="python").stdout.lower().splitlines()
        if '"dev"' not in own.replace("'", '"')
    }
    import grimp

    graph = grimp.build_graph("hopbench", "hopkernels", include_external_packages=True, cache_dir=None)
    outside = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names
    outside -= {"hopbench", "hopkernels", "dgl", "llvmlite", "markupsafe"}  # a peer, and what Numba and Jinja bring
    owners = packages_distributions()
    assert [name for name in outside if canonicalize_name(owners[name][0]) not in required] == []


@pytest.mark.timeout(1200)
def test_its_commands_work(installed):
    installed("peers", "install", "dgl")
    flags = ["--graph=tiny", "--backend=native,dgl", "--level=loader", "--workers=0", "--frontier=all", *BRIEF]
    installed("run", *flags, "--strict", "--out=run.json")
    installed("check", "--backend=native", "--check=neighbours", "--strict", "--out=check.json")
    installed("report", "run.json", "check.json", "--out=site")
    found = [
        (own["backend"], own["verdict"])
        for name in ("run", "check")
        for own in cells_of(installed.folder / f"{name}.json")
    ]
    assert found == [("native", "ok"), ("dgl", "ok"), ("native", "ok")]
    assert "dgl" in (installed.folder / "site" / "index.html").read_text()


def test_a_home_that_cannot_be_written(installed):
    home = {"HOME": "/proc/self", "XDG_CACHE_HOME": "", "HOPBENCH_CACHE": ""}
    (installed.folder / "edges.csv").write_text("1,2\n")
    assert json.loads(installed("info", "edges.csv", "--json", **home).stdout)["num_edges"] == 1
    for command in (["run", "--graph=edges.csv"], ["tune", "edges.csv"], ["check"], ["peers", "install", "dgl"]):
        assert "set HOPBENCH_CACHE" in installed(*command, status=2, **home).stderr.splitlines()[-1]
