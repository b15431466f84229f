import pytest

import hopbench as hb
from support.paths import ROOT
from support.results import check_result, result, saved


def test_a_row_for_each_cell_or_each_batch(tmp_path):
    run = saved(tmp_path / "run.json", result([1.0, 4.0]), result((), "crashed", workers=2, start_method="fork"))
    checks = saved(tmp_path / "check.json", check_result(verdict="wrong"))
    frame = hb.load_records(run, str(checks))
    assert frame.verdict.tolist() == ["ok", "crashed", "wrong"]
    assert frame.record.tolist() == [str(run), str(run), str(checks)]
    assert (frame.seconds_per_batch.dtype, frame.workers.dtype, frame.fanouts[0]) == ("float64", "Int64", "5,5")
    assert frame.seconds_per_batch.dropna().tolist() == [2.0]
    assert frame.groupby("workers").size().to_dict() == {0: 1, 2: 1}
    batches = hb.load_records(run, checks, per="batch")
    assert batches[["round", "batch", "seconds"]].to_numpy().tolist() == [[0, 0, 1.0], [1, 0, 4.0]]
    assert hb.load_records(saved(tmp_path / "empty.json")).columns.tolist() == frame.columns.tolist()


@pytest.mark.parametrize("arguments", [(), (["a.json"],), (3,)])
def test_only_paths_are_taken(arguments):
    with pytest.raises(hb.InputError, match="takes paths"):
        hb.load_records(*arguments)


def test_the_projects_own_records_open_whole():
    frame = hb.load_records(*sorted((ROOT / "results" / "records").glob("*.json")))
    for rows in (frame.dropna(subset="seconds_per_batch"), frame.dropna(subset="check")):
        backends = {label.partition("@")[0] for label in rows.backend}  # a release is labelled as in dgl@1.1.3
        assert backends >= {"native", "pyg-lib", "torch-sparse", "dgl", "graphbolt"}
    assert set(frame[frame.backend == "native"].verdict) - {"skipped"} == {"ok"}
    assert frame.started.notna().all()


RELEASED_DTYPES = {
    "float64": "seconds_per_batch edges_per_batch edges_per_second median_seconds p99_seconds setup_seconds "
    "first_batch_seconds seconds_per_epoch waiting_share slowest_rank_share bytes_exchanged_per_batch step_ms",
    "Int64": "num_nodes num_edges batch_size batches seed workers threads ranks peak_memory_bytes peak_private_bytes "
    "peak_shared_bytes peak_descriptors peak_device_bytes",
    "boolean": "replace oversubscribed interpreted",
}


@pytest.mark.parametrize(("dtype", "columns"), RELEASED_DTYPES.items(), ids=list(RELEASED_DTYPES))
def test_released_columns_keep_their_dtypes(tmp_path, dtype, columns):
    frame = hb.load_records(saved(tmp_path / "r.json", result(), check_result()))
    assert frame[columns.split()].dtypes.astype(str).to_dict() == dict.fromkeys(columns.split(), dtype)
