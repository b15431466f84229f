"""What the dashboard's page is given. tests/harness/dashboard tests the page itself."""

from dataclasses import replace

from hopbench.report.dashboard.coverage import not_timed
from hopbench.report.dashboard.sources import Source, load_sources
from hopbench.schema.record import Record
from support.dashboard import timing
from support.paths import ROOT
from support.results import MACHINE, check_result, result


def source_of(*results):
    return Source("r.json", Record(MACHINE, list(results)), "digest")


def test_ids_are_pinned_since_links_hold_them():
    source = source_of(result(), check_result())
    assert [source.id_of(each) for each in source.record.results] == ["673060bac1-digest", "38ef7d58a3-digest"]


def test_an_id_names_what_was_run_and_not_its_outcome_or_its_place():
    first = result()
    second = replace(first, verdict="wrong")
    source = source_of(result(workers=2), second, first)
    assert source.id_of(second) == source_of(first).id_of(first)
    assert len({source.id_of(each) for each in source.record.results}) == 3


def test_only_a_timed_result_fills_a_gap():
    untimed = timing("native", None, "fork", placement="cuda", interpreted=True, workers=8)
    gaps = not_timed([source_of(timing("native", 1), untimed)])
    assert gaps[:4] == ["GPU placements", "workers", "more than 1 thread", "more than 1 rank"]
    assert "kind of graph heterogeneous" in gaps


def test_no_synthetic_record_is_published():
    sources = load_sources(sorted((ROOT / "results" / "records").rglob("*.json")))
    assert sources
    assert [source.name for source in sources if source.is_synthetic] == []
