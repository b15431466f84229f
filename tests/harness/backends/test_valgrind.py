"""The copy of Valgrind that `hopbench peers` manages."""

import json
import shutil

import pytest

from hopbench.backends.selection import to_install, to_remove
from hopbench.backends.valgrind import INSTALL_COMMAND, VALGRIND, find_valgrind, why_callgrind_fails
from support.commands import hopbench


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))


def test_it_is_installed_only_by_name():
    assert VALGRIND not in to_install([], cuda=False)
    assert [target.name for target in to_install(["valgrind", "dgl", "graphbolt"], cuda=False)] == ["valgrind", "dgl"]
    assert VALGRIND in to_remove([], only_cuda=False)
    assert VALGRIND not in to_remove([], only_cuda=True)


def test_without_it_the_list_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_valgrind() is None
    assert INSTALL_COMMAND in " ".join(hopbench("peers", "list", cwd=tmp_path).stdout.split())


def test_a_program_that_counts_nothing_does_not_pass_for_it(tmp_path):
    assert why_callgrind_fails(shutil.which("true")) == "it wrote no instruction count"
    assert why_callgrind_fails(shutil.which("false")) == "it exited with status 1"
    assert "No such file" in why_callgrind_fails(str(tmp_path / "valgrind"))


@pytest.mark.peers
def test_it_is_installed_preferred_and_removed(tmp_path):
    program = VALGRIND.folder / "bin" / "valgrind"
    program.parent.mkdir(parents=True)
    program.touch()  # as after an interrupted install
    assert find_valgrind() == shutil.which("valgrind")

    done = hopbench(*INSTALL_COMMAND.split()[1:], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert find_valgrind() == str(program)
    assert why_callgrind_fails(str(program)) is None
    assert str(program) in "".join(hopbench("peers", "list", cwd=tmp_path).stdout.split())
    assert json.loads(hopbench("peers", "list", "--json", cwd=tmp_path).stdout) == []

    assert hopbench("peers", "remove", "valgrind", cwd=tmp_path).stdout == "removed valgrind\n"
    assert not VALGRIND.folder.exists()
