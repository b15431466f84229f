"""The wheel's contents and commands."""

import json
import sys
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.commands import BRIEF, cells_of
from support.paths import ROOT

pytestmark = [pytest.mark.install, pytest.mark.usefixtures("users_cache")]


def test_it_has_every_file_of_the_packages_and_is_what_runs(installed):
    (packages,) = installed.folder.glob("venv/lib/*/site-packages")
    assert installed("-c", "import hopbench; print(hopbench.__file__)", program="python").stdout.startswith(
        str(packages)
    )
    for source in (ROOT / "harness" / "hopbench", ROOT / "sampler" / "hopsampler", ROOT / "kernels" / "hopkernels"):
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

    ours = ("hopbench", "hopsampler", "hopkernels")
    graph = grimp.build_graph(*ours, include_external_packages=True, cache_dir=None)
    outside = {name for name in graph.modules if "." not in name} - sys.stdlib_module_names
    outside -= {*ours, "dgf", "dgl", "pyg_lib", "torch_cluster"}  # the peers have their own environments
    outside -= {"llvmlite", "markupsafe", "pydantic_core"}  # dependencies bring these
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
