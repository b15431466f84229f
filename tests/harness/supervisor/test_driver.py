import tempfile

import pytest

from hopbench.backends.backend_info import resolve_all
from hopbench.hazards.catalogue import select
from hopbench.hazards.runner import HAZARD_TIMEOUTS, plan_hazards, run_hazards
from hopbench.schema.record import Record
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run


@pytest.fixture
def no_temporary_folder(monkeypatch, tmp_path):
    return lambda: monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))


def test_ranks_with_no_temporary_folder_get_a_verdict(no_temporary_folder):
    run = Run(Matrix(graphs=("tiny",), backends=("native",), levels=("loader",), workers=(0,), ranks=(2,)), Record({}))
    no_temporary_folder()
    (result,) = run.results(None, lambda *_: None)
    assert result.verdict == "failed"
    assert "Set TMPDIR" in result.reason


def test_a_hazard_with_no_temporary_folder_gets_a_verdict(no_temporary_folder):
    jobs = plan_hazards(list(resolve_all(["native"], HAZARD_TIMEOUTS).values()), select(["nested-spawn/typed"]))
    no_temporary_folder()
    (result,) = run_hazards(jobs, HAZARD_TIMEOUTS, lambda _: None)
    assert result.verdict == "failed"
    assert "Set TMPDIR" in result.reason
