"""What keeps a cell's figures fair to a backend that is unlike ours."""

import mmap
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hopbench as hb
from hopbench.backends.backend_info import resolve_all
from hopbench.schema import messages
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing.measurement import Measurement
from support.results import CELL

pytestmark = pytest.mark.usefixtures("keep_the_thread_count")


def set_up(graph, backend="native", beat=lambda: None):
    measurement = Measurement(beat)
    measurement.import_backend(messages.ImportBackend(backend, replace(CELL, level="sampler")))
    measurement.build_feed(messages.BuildFeed(graph.handle()))
    return measurement


@pytest.mark.parametrize(("long_epoch", "epochs"), [(np.inf, 2), (0, 1)])
def test_an_untimed_epoch_leads_a_round_in_unless_epochs_are_long(monkeypatch, tiny, long_epoch, epochs):
    monkeypatch.setattr("hopbench.timing.measurement._LONG_EPOCH", long_epoch)
    drawn = []
    measurement = set_up(tiny, beat=lambda: drawn.append(1))
    measurement.warm_up(messages.WarmUp())
    drawn.clear()
    assert (len(measurement.time_round(messages.TimeRound(0)).samples), len(drawn)) == (
        CELL.batches,
        epochs * CELL.batches,
    )


COPIES = """
import hopbench as hb

class Copies(hb.Backend):
    def sampler(self, graph, spec, threads=1):
        self.features = graph.features().copy()
        return hb.get_backend("native").sampler(graph, spec, threads)
"""


def test_a_graph_that_a_backend_has_copied_does_not_stay_resident_too(tmp_path):
    (tmp_path / "copies.py").write_text(COPIES)
    features = np.ones((1000, 4 * mmap.PAGESIZE), np.uint8)
    hb.Graph.from_edges(range(1000), range(1000), features=features).save(path := tmp_path / "wide.hopgraph")
    measurement = set_up(graph := hb.load_graph(path), f"{tmp_path}/copies.py:Copies")
    sizes = re.findall(r"wide\.hopgraph\n.*?Rss: +(\d+)", Path("/proc/self/smaps").read_text(), re.DOTALL)
    assert len(sizes) == 2  # `graph`, and the measurement's own
    assert sum(map(int, sizes)) * 1024 < graph.features().nbytes / 2
    measurement.warm_up(messages.WarmUp())
    assert measurement.check_epoch(messages.CheckEpoch()).violations == []


def test_only_a_tuned_peer_gets_the_allocators_settings_and_the_users_settings_win(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=0")
    native, dgl = resolve_all(["native", "dgl"], Timeouts.of(30, 600)).values()
    settings = dgl.variables(tuned=True)["GLIBC_TUNABLES"].split(":")
    assert (settings[0], settings[-1]) == ("glibc.malloc.hugetlb=1", "glibc.malloc.hugetlb=0")
    assert dgl.variables(tuned=False) == native.variables(tuned=True) == {}
