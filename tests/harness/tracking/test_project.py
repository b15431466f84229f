"""Settings, and copies of commits and of the working tree. Nothing here starts a backend."""

import os

import psutil
import pytest

from hopbench import InputError
from hopbench.tracking.git import Repository
from hopbench.tracking.project import Project
from hopbench.tracking.trees import UnusableTreeError, build_tree
from support.toy_project import PACKAGE, ToyProject


def project_with(toy, settings):
    toy.write({"pyproject.toml": settings})
    return Project.around(toy.folder)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "[tool.hopbench]\nbackends = 'a'",
            "no setting 'backends': use backend, build, path, checks, threshold, count-",
        ),
        ("[tool.hopbench]\npath = 'src'", "path is invalid: input should be a valid list, not 'src'"),
        ("[tool.hopbench]\nthreshold = -1", "threshold is invalid"),
        ("[tool.hopbench]\nthreshold = nan", "threshold is invalid"),
        ("[tool.hopbench", "not a valid pyproject.toml"),
        ("tool = 1", "not a valid pyproject.toml"),
        ("[tool.hopbench]\nchecks = ['hub']", "unknown check 'hub'"),
        ("[tool.hopbench.cells.a]\nfanouts = [1]", "'a': a cell needs a graph"),
        ("[tool.hopbench.cells.a]\ngraph = 'tiny'\nworker = 2", "'worker'"),
        ("[tool.hopbench.cells.a]\ngraph = 'tiny'\nworkers = 'two'", "--workers"),
        ("[tool.hopbench.cells.a]\ngraph = 'tiny'\nworkers = 2\nlevel = 'sampler'", "has no workers"),
        ("[tool.hopbench.cells.a]\ngraph = 'tiny'\nstart_method = 'fork'", "set workers"),
        ("[tool.hopbench.cells.a]\ngraph = 'absent.csv'", "no graph is at"),
        ("[tool.hopbench.cells.a]\ngraph = 3", "needs a graph"),
        ("[tool.hopbench.cells.a]\ngraph = 'tiny'\nfanouts = 3", "fanouts must be a list"),
    ],
)
def test_bad_settings_are_named(toy, settings, message):
    def use():
        project = project_with(toy, settings)
        return project.checks(), project.cells("native")

    with pytest.raises(InputError, match=message):
        use()


def test_the_backend_comes_from_the_flag_then_the_settings_then_the_only_entry_point(toy):
    assert project_with(toy, PACKAGE).backend() == "mine"
    project = project_with(toy, PACKAGE + "[tool.hopbench]\nbackend = 'a.py:A'")
    assert project.backend() == "a.py:A"
    assert project.backend("b.py:B@new", toy.folder / "sub") == "sub/b.py:B@new"
    assert project.backend(f"{toy.folder}/b.py:B") == "b.py:B"
    assert project.backend("../out.py:B") == f"{toy.folder.parent}/out.py:B"
    assert project.backend("dgl=env/bin/python") == f"dgl={toy.folder}/env/bin/python"
    assert [project.backend(flag) for flag in ("dgl==1.1.3", "dgl=python3")] == ["dgl==1.1.3", "dgl=python3"]
    with pytest.raises(InputError, match="no backend is named"):
        project_with(toy, "").backend()


def test_the_nearest_configured_project_is_found_from_a_subfolder(toy):
    toy.write({"pyproject.toml": "", "a/pyproject.toml": "[tool.hopbench]", "a/b/pyproject.toml": "", "c/file": ""})
    assert [Project.around(toy.folder / start).folder for start in ("a/b", "c")] == [toy.folder / "a", toy.folder]


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_text() for path in paths if ".git" not in path.parts}


def test_copies_have_the_right_files_and_leave_the_repository_as_it_was(toy, tmp_path, monkeypatch):
    library = ToyProject(tmp_path / "library")
    library.commit("library", {"lib.c": "old"})
    toy.git("submodule", "add", library.folder, "lib")
    old = {"changed": "old", "deleted": "old", ".gitignore": "ignored", ".gitattributes": "changed export-ignore"}
    commit = toy.commit("first", old)
    toy.git("tag", "v1")
    old |= {".gitmodules": (toy.folder / ".gitmodules").read_text(), "lib/lib.c": "old"}
    new = {"changed": "new", "staged": "new", "a b/ü\n.py": "new", "lib/lib.c": "new"}
    toy.write(new | {"deleted": None, "ignored": "new", "venv/pyvenv.cfg": "", "venv/big": ""})
    toy.git("add", "staged")
    before = toy.snapshot()
    monkeypatch.setenv("GIT_DIR", str(toy.folder / ".git"))  # as in a hook
    monkeypatch.setenv("GIT_INDEX_FILE", str(toy.folder / ".git/index"))

    repository = Repository.around(toy.folder)
    repository.copy_commit(commit, tmp_path / "old")
    repository.copy_working_tree(tmp_path / "new")
    assert files_in(tmp_path / "old") == old
    assert files_in(tmp_path / "new") == {name: text for name, text in (old | new).items() if name != "deleted"}
    assert Repository(tmp_path / "new").find("v1") == commit
    assert toy.snapshot() == before


def test_a_build_runs_in_the_copy_once_per_commit(toy, tmp_path):
    commit = toy.commit("first", {"source": "text"})
    build = (
        f'''[tool.hopbench]\nbuild = 'echo >> "{tmp_path}/runs"; "$PYTHON" -V; cp source "$INSTALL_DIR"; touch mark' '''
    )
    project = project_with(toy, build)
    for _ in range(2):
        tree = build_tree(project, "mine.py:Mine", commit, tmp_path / "tree", "the base")
    assert (tree.import_path[0] / "source").read_text() == "text"
    assert [(folder / "mark").exists() for folder in (tree.folder, toy.folder)] == [True, False]
    assert (tmp_path / "runs").read_text() == "\n"


def test_a_failing_build_is_explained_and_leaves_no_process(toy, tmp_path):
    commit = toy.commit("first")
    build = f"sleep 600 & echo $! > {tmp_path}/pid; echo error: no compiler; echo advice; exit 3"
    project = project_with(toy, f"[tool.hopbench]\nbuild = '{build}'")
    with pytest.raises(UnusableTreeError, match=r"build of the base .* 3 \(error: no compiler\).*build\.log"):
        build_tree(project, "mine.py:Mine", commit, tmp_path / "tree", "the base")
    assert "advice" in (toy.folder / ".git/hopbench/build.log").read_text()
    pid = int((tmp_path / "pid").read_text())
    assert not os.path.exists(f"/proc/{pid}") or psutil.Process(pid).status() == "zombie"


def test_a_partial_clone_gives_whole_copies(toy, tmp_path):
    old = toy.commit("first", {"file": "old"})
    toy.commit("second", {"file": "new"})
    toy.git("config", "uploadpack.allowFilter", "true")
    toy.git("clone", "--filter=blob:none", toy.folder.as_uri(), tmp_path / "partial")
    Repository(tmp_path / "partial").copy_commit(old, tmp_path / "copy")
    assert files_in(tmp_path / "copy") == {"file": "old"}


def test_a_branch_from_before_the_good_commit_is_judged_by_its_merge(toy):
    toy.commit("slow")
    toy.git("branch", "docs")
    good = toy.commit("fast")
    toy.git("checkout", "docs")
    toy.commit("docs")
    toy.git("checkout", "main")
    toy.git("merge", "--no-ff", "--no-edit", "docs")
    merge, bad = toy.git("rev-parse", "HEAD"), toy.commit("bad")
    assert set(Repository(toy.folder).suspects(bad, [good])) == {merge, bad}
