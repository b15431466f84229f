"""How the peers' releases are named, selected and tuned. None is installed here."""

import pytest

import hopbench as hb
from hopbench.backends.backend_info import resolve_all
from hopbench.backends.dgl.adapter import Dgl
from hopbench.backends.interpreters import installed_peers
from hopbench.backends.releases import OVERLAYS, WITH_RELEASES, find_release, is_pinned
from hopbench.backends.selection import to_install, to_remove
from hopbench.supervisor.child_process import Timeouts
from support.commands import cells_of, hopbench
from support.paths import ROOT


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))


def resolved(*flags):
    return resolve_all(flags, Timeouts())


def mark_installed(name, version):
    """Leave the files by which an environment counts as installed. Nothing runs them."""
    environment = find_release(name, version).environment
    python = environment.folder / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.touch()
    environment.marker.touch()
    return str(python)


def test_each_release_installs_the_version_that_it_is_named_for():
    page = (ROOT / "docs" / "reference" / "peers.md").read_text()
    for framework in WITH_RELEASES:
        assert sum(map(is_pinned, framework.releases)) == 1
        for release in framework.releases:
            specs = release.environment.specs if is_pinned(release) else [release.environment.package]
            assert any(f"=={release.version}" in spec for spec in specs)
            assert f"`{framework.name}=={release.version}`" in page
    assert len({overlay.folder for overlay in OVERLAYS}) == len(OVERLAYS)


@pytest.mark.parametrize(
    ("names", "cuda", "expected"),
    [
        ([], False, ["pyg", "dgl"]),
        (["dgl==1.1.3", "pyg==2.6.1"], False, ["dgl-1.1.3", "pyg-2.6.1"]),
        (["pyg-lib==2.6.1", "torch-sparse==2.6.1"], False, ["pyg-2.6.1"]),
        (["graphbolt==2.3.0", "dgl", "pyg==2.7.0"], False, ["dgl", "pyg"]),
        (["dgl==2.3.0"], True, ["dgl-cuda"]),
    ],
)
def test_names_select_releases(names, cuda, expected):
    assert [target.name for target in to_install(names, cuda)] == expected


def test_a_release_is_removed_alone_or_with_its_base():
    def removed(*names, only_cuda=False):
        return [target.name for target in to_remove(list(names), only_cuda)]

    assert removed("dgl==1.1.3") == ["dgl-1.1.3"]
    on_top = ["dgl-1.0.4", "dgl-1.1.3", "dgl-2.0.0", "hopbench.dgl"]
    assert removed("dgl") == removed("dgl==2.3.0") == [*on_top, "dgl", "dgl-cuda"]
    assert removed("dgl", only_cuda=True) == ["dgl-cuda"]
    assert {overlay.name for overlay in OVERLAYS} < set(removed())


def test_a_release_runs_in_its_own_environment_while_its_base_is_installed():
    own = mark_installed("dgl", "1.1.3")
    assert resolved("dgl==1.1.3")["dgl@1.1.3"].absent
    pinned = mark_installed("dgl", "2.3.0")
    backends = resolved("dgl", "dgl==1.1.3", "dgl@old==1.1.3", "graphbolt==2.3.0", "distdgl==2.3.0")
    assert {label: backend.python for label, backend in backends.items()} == {
        "dgl": pinned,
        "dgl@1.1.3": own,
        "dgl@old": own,
        "graphbolt@2.3.0": pinned,
        "distdgl@2.3.0": pinned,
    }
    assert {peer["python"] for peer in installed_peers()} == {pinned}
    with pytest.raises(hb.InputError, match=r"only relabel the pinned release: write dgl==1\.1\.3"):
        resolved("dgl@1.1.3")


def test_a_release_that_is_not_installed_is_skipped(tmp_path):
    done = hopbench("check", "--backend=pyg-lib==2.6.1", "--check=ordinary", "--out=a.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (cell,) = cells_of(tmp_path / "a.json")
    assert (cell["backend"], cell["verdict"]) == ("pyg-lib@2.6.1", "skipped")
    assert "`hopbench peers install pyg==2.6.1`" in cell["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --backend dgl==0.9", "versions of DGL: 1.0.4, 1.1.3, 2.0.0, 2.3.0"),
        ("check --backend dgl==", "unknown release 'dgl=='"),
        ("check --backend graphbolt==1.1.3", "for graphbolt, use one of these versions of DGL: 2."),
        ("check --backend native==1", "'native' has no releases"),
        ("peers install pyg-lib==0.4.0", "versions of PyG: 2.5.3, 2.6.1, 2.7.0, 2.8.1"),
        ("peers install dgl=1.1.3", "write a release as NAME==VERSION"),
        ("peers install dgl==1.1.3 --cuda", "has no CUDA build"),
        ("peers remove valgrind==3", "'valgrind' has no releases"),
    ],
)
def test_a_bad_release_gets_one_line(tmp_path, arguments, message):
    done = hopbench(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("version", "on_one_thread", "on_two_threads"),
    [
        ("1.0.4", False, False),
        ("1.1.1", False, False),
        ("1.1.2+cu118", True, True),
        ("1.1.3", True, True),
        ("2.0.0", False, True),
        ("2.5a241125", False, True),
        ("", False, True),
    ],
)
def test_dgl_keeps_int64_ids_where_its_release_needs_them(version, on_one_thread, on_two_threads):
    assert Dgl.needs_int64(hb.Setup(threads=1), version) == on_one_thread
    assert Dgl.needs_int64(hb.Setup(threads=2, workers=2), version) == on_one_thread
    assert Dgl.needs_int64(hb.Setup(threads=2), version) == on_two_threads
    assert not Dgl.needs_int64(hb.Setup(threads=2, placement="cuda"), version)
