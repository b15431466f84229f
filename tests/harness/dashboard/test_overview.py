import pytest
from playwright.sync_api import expect

from support.dashboard import build, cell, record, settled, timing
from support.results import MACHINE

pytestmark = pytest.mark.browser


def test_the_score_is_the_geometric_mean_over_tuned_comparisons(visit, site):
    page = visit(site)
    # 8 over 2 on one graph and 16 over 1 on the other. DGL's 90 ms with its defaults would raise it.
    expect(page.locator("#speed-loader .headline")).to_have_text("native is 8.0× as fast")
    expect(page.locator("#speed-loader")).to_contain_text("geometric mean of 2 comparisons, from 4.0× to 16×")
    expect(cell(page, "dgl", "Loader with features")).to_have_text("8.0× 4.0× to 16×, n = 2")
    expect(cell(page, "dgl", "Backend")).to_contain_text("DGL's NeighborSampler")


@pytest.mark.parametrize(
    ("query", "headline"),
    [
        ("?start_method=spawn&graph=tiny", "native is 10× as fast"),
        ("?typed=heterogeneous", "native is 16× as fast"),
        ("?defaults=default+settings", "native is 45× as fast"),
        ("?backend=dgl", "dgl has nothing to be compared with"),
        ("?backend=dgl&defaults=default+settings", "No configuration was correct"),
    ],
)
def test_the_score_follows_the_filters(visit, site, query, headline):
    expect(visit(site, query).locator(".headline")).to_have_text(headline)


def test_it_names_who_is_wrong_who_crashes_and_what_was_not_measured(visit, site):
    page = visit(site)
    for answer in ("#wrong", "#crashes"):
        expect(page.locator(f"{answer} p")).to_have_text(["dgl", "None from native."])
    expect(page.locator("#not-measured")).to_contain_text("GPU placements; more than 2 workers")
    page.locator("#not-measured summary").click()
    expect(page.locator("#not-measured")).to_contain_text("start method forkserver, thread")
    expect(page.locator("#not-measured")).to_contain_text("hazards cuda-in-worker")
    page.locator("#crashes a").click()
    expect(page.locator("dialog tbody th a")).to_have_text(["dgl, check huge-id", "dgl, hazard stalls"])


def test_what_was_never_tested_is_not_called_clean(visit, tmp_path):
    page = visit(build(tmp_path, record(tmp_path / "r.json", timing("native", 1))))
    expect(page.locator("#crashes")).to_contain_text("No hazards were run.")
    expect(cell(page, "native", "Correctness")).to_have_text("no checks were run")


def test_fails_n_checks_leads_to_those_checks(visit, site):
    page = visit(site)
    page.get_by_role("link", name="fails 2 checks").click()
    expect(page.locator("#defects summary")).to_have_text(["↯ crashed huge-id", "✗ wrong hubs"])


def test_a_passing_configuration_does_not_hide_a_wrong_one(visit, site):
    row = visit(site).locator("#comparisons tbody tr", has_text="mixed")
    expect(row).to_contain_text("native over dgl, 2 spawn workers")
    expect(row.locator(".verdict")).to_have_text("✗ dgl, no workers")


def test_a_wrong_result_never_leads_and_is_still_the_one_to_beat(visit, tmp_path):
    results = [timing("hasty", 1, verdict="wrong"), timing("native", 4), timing("dgl", 2)]
    page = visit(build(tmp_path, record(tmp_path / "r.json", *results)))
    expect(page.locator(".headline")).to_have_text("dgl leads among correct results, at 0.500× the speed")
    expect(page.locator("#comparisons")).to_contain_text("The fastest other backend was wrong in 1 comparison")


def test_unequal_work_training_and_other_placements_are_not_compared(visit, tmp_path):
    results = [timing("native", 1), timing("dgl", 2, edges=50), timing("dgl", 3, placement="cuda")]
    results += [timing("native", 1, workload="training"), timing("dgl", 9, workload="training")]
    page = visit(build(tmp_path, record(tmp_path / "r.json", *results)))
    expect(page.locator(".headline")).to_contain_text("has nothing to be compared with")
    expect(page.locator("#comparisons")).to_contain_text("unequal work")


def test_ratios_never_cross_machines_or_runs(visit, tmp_path):
    other = MACHINE | {"cpu": "another CPU", "cores": 64}
    site = build(
        tmp_path,
        record(tmp_path / "a.json", timing("native", 1), timing("dgl", 3)),
        record(tmp_path / "later.json", timing("dgl", 2)),
        record(tmp_path / "b.json", timing("native", 100), timing("dgl", 700, "fork", workers=32), machine=other),
    )
    page = visit(site)
    expect(page.locator(".headline")).to_have_text("native is 3.0× as fast")
    page.get_by_role("link", name="another CPU, 64 cores").click()
    expect(page.locator(".headline")).to_have_text("native is 7.0× as fast")
    expect(page.locator("#not-measured")).to_contain_text("more than 32 workers")
    page.get_by_role("link", name="Explore").click()
    expect(settled(page).locator("#work option")).to_have_count(2)
    page.get_by_role("link", name="Machines").click()
    expect(page.locator("main h3")).to_have_text(["a CPU, 2 cores", "another CPU, 64 cores"])
    page.locator("main").get_by_text("b.json").click()
    expect(page.locator("main dd")).to_contain_text(["another CPU", "x86_64", "64"])
