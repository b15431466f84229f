"""`hopbench init`, and `check_backend`. tests/install runs what `init` writes."""

import ast
import json
import tomllib

import pytest
import yaml

import hopbench as hb
from hopbench.conformance.api import backend_flag
from support.commands import FAULTY, hopbench
from support.processes import python
from support.toy_project import BIASED, SAMPLER

ODD_NAME = 'it\'s "ü" $x/mine.py'


def test_init_keeps_what_exists_and_quotes_what_it_is_given(toy):
    toy.commit("first", {ODD_NAME: SAMPLER, "pyproject.toml": "[tool.other]\na = 1", "asv.conf.json": "mine"})
    done = hopbench("init", f"--backend={ODD_NAME}:Mine", cwd=toy.folder)
    assert done.returncode == 0, done.stderr
    assert "kept asv.conf.json" in done.stdout
    assert ".hopbench.asv_plugin" in done.stdout
    assert (toy.folder / "asv.conf.json").read_text() == "mine"
    settings = tomllib.loads((toy.folder / "pyproject.toml").read_text())
    assert settings == {"tool": {"other": {"a": 1}, "hopbench": {"backend": f"{ODD_NAME}:Mine"}}}
    assert toy.git("rev-parse", "HEAD") in (toy.folder / "benchmarks/sampling.py").read_text()

    before = toy.snapshot()
    assert hopbench("init", "--backend=native", cwd=toy.folder).returncode == 0
    assert toy.snapshot() == before


def test_a_backend_that_the_settings_lack_is_spelled_out_in_each_file(toy):
    backend = f"{ODD_NAME}:Mine"
    toy.write({f"sub/{ODD_NAME}": SAMPLER, "sub/pyproject.toml": "[tool.hopbench]"})
    done = hopbench("init", f"--backend={backend}", cwd=toy.folder / "sub")
    assert "set REFERENCE" in done.stdout
    for name in ("benchmarks/sampling.py", "tests/test_hopbench.py"):
        nodes = ast.walk(ast.parse((toy.folder / "sub" / name).read_text()))
        assert backend in [node.value for node in nodes if isinstance(node, ast.Constant)]
    job = yaml.safe_load((toy.folder / ".github/workflows/hopbench.yml").read_text())["jobs"]["gate"]
    assert job["defaults"]["run"]["working-directory"] == "sub"
    assert {"BACKEND": backend} in [step.get("env") for step in job["steps"]]
    assert json.loads((toy.folder / "sub/asv.conf.json").read_text())["repo"] == ".."


@pytest.mark.tracking
def test_check_backend_gives_a_violation_for_each_failed_check(toy):
    package = {"pkg/__init__.py": "", "pkg/impl.py": BIASED, "pkg/backend.py": "from .impl import Mine"}
    toy.write(package)
    (violation,) = hb.check_backend(f"{toy.folder}/pkg/backend.py:Mine", ["ordinary", "neighbours"])
    assert violation.rule == "neighbours"
    assert "neighbor 3 of 3" in violation.message
    assert hb.check_backend(hb.get_backend("native"), "neighbours") == []


def test_check_backend_takes_a_class_from_a_file_and_refuses_what_it_cannot_run():
    from support.faulty_backends import Hangs

    assert backend_flag(Hangs) == backend_flag(Hangs()) == f"{FAULTY}:Hangs"
    configured = Hangs()
    configured.bias = 1
    local = type("Local", (hb.Backend,), {})
    for backend, message in (
        (local, "top level"),
        (3, "a backend is"),
        (configured, "state"),
        ("dgl", "peers install"),
    ):
        with pytest.raises(hb.InputError, match=message):
            hb.check_backend(backend)
    with pytest.raises(hb.InputError, match="unknown check 'hub'"):
        hb.check_backend("native", ["hub"])


@pytest.mark.tracking
def test_a_script_that_checks_its_own_backend_with_no_guard_is_told_so(tmp_path):
    done = python(tmp_path, SAMPLER + "\nhb.check_backend(Mine)")
    assert "call check_backend under `if __name__" in done.stderr.splitlines()[-1]
