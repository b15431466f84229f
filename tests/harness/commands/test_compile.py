"""`hopbench compile`."""

import pytest

from support.commands import hopbench
from support.processes import python

pytestmark = pytest.mark.commands

TRAINING = """
    import hopbench as hb
    for name, seeds in (("tiny", range(900)), ("mag-like@0.001", {"paper": range(700)})):
        sampler = hb.NeighborSampler(hb.load_graph(name), [30, 30, 30], frontier="all", threads=2, edge_ids=False)
        print(len(list(hb.Loader(sampler, seeds, 300))))
"""


def test_nothing_is_compiled_afterwards(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))
    done = hopbench("compile", "neighbor", cwd=tmp_path)
    assert (done.returncode, str(tmp_path / "cache") in done.stdout.replace("\n", "")) == (0, True), done.stderr
    training = python(tmp_path, TRAINING)
    assert (training.stdout, training.stderr) == ("3\n3\n", "")


@pytest.mark.parametrize(("name", "message"), [("neighbour", "'neighbor'"), ("neighbor", "set HOPBENCH_CACHE")])
def test_a_wrong_name_or_a_cache_that_cannot_be_written_is_refused(tmp_path, monkeypatch, name, message):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "file" / "cache"))
    done = hopbench("compile", name, cwd=tmp_path)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
