import numpy as np
import pytest

import hopbench as hb
from hopbench.records.record import Record
from hopbench.running.floor import Floor
from hopbench.running.matrix import Matrix
from hopbench.running.run import Run


def test_the_floor_reads_the_very_neighbours_that_were_sampled(tiny, typed):
    batch = hb.NeighborSampler(tiny, [4, 3]).sample(np.arange(50))
    assert Floor(tiny, [batch]).read(0).tolist() == batch.node[batch.row].tolist()
    batch = hb.NeighborSampler(typed, [4, 3]).sample({"paper": np.arange(50)})
    sources = [node for kind, row in batch.row.items() for node in batch.node[kind[0]][row].tolist()]
    assert Floor(typed, [batch]).read(0).tolist() == sources


@pytest.mark.parametrize("flags", [{"levels": ("loader",)}, {"step_ms": 1.0}])
def test_a_run_that_would_time_no_floor_is_refused(flags):
    with pytest.raises(hb.InputError, match="leave --floor out"):
        Run(Matrix(graphs=("tiny",), backends=("native",), floor=True, **flags), Record({}))
