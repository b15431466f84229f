"""Features on disk are timed from a cold page cache."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import hopbench as hb
from hopbench.schema.record import Record
from hopbench.timing.feature_storage import ColdFeatures, with_features_in_memory, with_features_on_disk
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from hopsampler.graph.mapped_files import file_of
from hopsampler.system.disk import disk_folder


@pytest.fixture
def on_disk(tiny):
    return with_features_on_disk(tiny, disk_folder() or pytest.skip("the temporary folders are not on a disk"))


def test_the_files_hold_the_same_features_and_go_with_the_graph(typed, tmp_path):
    graph = with_features_on_disk(typed, tmp_path)
    back = with_features_in_memory(graph)
    assert file_of(graph.features("paper")) is not None
    assert file_of(back.features("paper")) is None
    assert graph.checksum == back.checksum == typed.checksum
    del graph
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_eviction_empties_the_page_cache(on_disk):
    cold, file = ColdFeatures(on_disk), file_of(on_disk.features())
    hb.NeighborSampler(on_disk, [1]).sample(np.arange(on_disk.num_nodes))
    assert cold._cached_share(file) == 1
    cold.evict()
    assert cold._cached_share(file) == 0


def test_a_file_that_stays_cached_is_never_timed_as_cold(on_disk, monkeypatch):
    monkeypatch.setattr("hopbench.timing.feature_storage._EVICTION_ATTEMPTS", 2)
    program = "import numpy, sys; rows = numpy.load(sys.argv[1], 'r'); print(rows.sum(), flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", program, file_of(on_disk.features()).reference.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(hb.ResourceError, match="stay in the page cache"):
            ColdFeatures(on_disk).evict()


def test_native_worker_processes_are_skipped_on_disk():
    flags = {"levels": ("loader",), "start_methods": ("fork", "thread"), "feature_storages": ("memory", "disk")}
    run = Run(Matrix(graphs=("tiny",), backends=("native",), **flags), Record({}))
    assert [(cell.feature_storage, cell.start_method) for cell in run.cells if run.skipped(cell)] == [("disk", "fork")]
    assert len(run.cells) == 6
