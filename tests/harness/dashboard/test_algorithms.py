import pytest
from playwright.sync_api import expect

from hopbench.schema.results import LearningCurve
from support.dashboard import build, record, settled, timing, traces

pytestmark = pytest.mark.browser


def trained(algorithm, ms, nodes, backend="native"):
    curves = [
        LearningCurve(batches=[0, 10], accuracy=[0.1, last], wait_seconds=[0, ms / 100], model_seconds=[0, 1])
        for last in (0.7, 0.9)
    ]
    return timing(backend, ms, workload="training", algorithm=algorithm, nodes_per_batch=nodes, curves=curves)


@pytest.fixture(scope="module")
def curves_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("algorithms")
    results = trained("neighbor", 4, 9_000), trained("labor", 2, 4_000), trained("<b>own</b>", 8, 100, "mine")
    return build(folder / "site", record(folder / "r.json", *results))


def test_accuracy_is_plotted_against_batches_or_time(visit, curves_site):
    page = visit(curves_site, "?backend=native#algorithms")
    curves = list(traces(page, "#training-0").values())
    assert [(curve["x"], curve["y"]) for curve in curves] == [([0, 10], [10, 80])] * 2
    page.select_option("#against", "wait")
    assert sorted(curve["x"][-1] for curve in traces(settled(page), "#training-0").values()) == [0.02, 0.04]


def test_each_time_stands_beside_its_work_and_names_stay_text(visit, curves_site):
    rows = visit(curves_site, "#algorithms").locator("#work-0 tbody tr")
    expect(rows.filter(has_text="labor")).to_contain_text("4,000")
    expect(rows.filter(has_text="labor")).to_contain_text("0.500×")
    expect(rows.filter(has_text="<b>own</b>")).to_have_count(1)


def test_records_of_one_algorithm_say_how_to_compare_some(visit, site):
    expect(visit(site, "#algorithms").locator("main")).to_contain_text("--algorithm neighbor,labor")
