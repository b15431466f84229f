import numpy as np
import pytest

import hopbench as hb
from hopbench.schema.record import Record
from hopbench.timing.matrix import Matrix
from hopbench.timing.memory_floor import MemoryFloor
from hopbench.timing.runner import Run


def test_the_floor_reads_the_very_neighbors_that_were_sampled(tiny, typed):
    batch = hb.NeighborSampler(tiny, [4, 3]).sample(np.arange(50))
    assert MemoryFloor(tiny, [batch]).read(0).tolist() == batch.node[batch.row].tolist()
    batch = hb.NeighborSampler(typed, [4, 3]).sample({"paper": np.arange(50)})
    sources = [node for kind, row in batch.row.items() for node in batch.node[kind[0]][row].tolist()]
    assert MemoryFloor(typed, [batch]).read(0).tolist() == sources


def test_a_loaders_floor_copies_each_batchs_bytes_once(tiny, monkeypatch):
    copied = []
    monkeypatch.setattr(np, "copyto", lambda target, source: copied.append(source.nbytes))
    batches = list(hb.Loader(hb.NeighborSampler(tiny, [4]), range(250), 50))
    MemoryFloor(tiny, batches, lambda batch: batch.x.nbytes, cores=2).time_beside(lambda: [1.0], rounds=0)
    assert sorted(copied) == sorted(batch.x.nbytes for batch in batches)


@pytest.mark.parametrize("flags", [{"levels": ("loader",), "feature_storages": ("disk",)}, {"step_ms": 1.0}])
def test_a_run_that_would_time_no_floor_is_refused(flags):
    with pytest.raises(hb.InputError, match="leave --floor out"):
        Run(Matrix(graphs=("tiny",), backends=("native",), floor=True, **flags), Record({}))
