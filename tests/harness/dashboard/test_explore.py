import pytest
from playwright.sync_api import expect

from hopbench.report.dashboard.axes import PAGE_AXES
from hopbench.schema.results import METRICS
from support.dashboard import address_of, build, cell, record, settled, timing, traces
from support.paths import ROOT
from support.results import MACHINE

pytestmark = pytest.mark.browser


def test_tuned_stands_beside_default_settings_and_the_page_says_what_was_tuned(visit, site):
    page = visit(site, "#explore")
    entries = cell(page, "dgl", "fork").locator("a")
    expect(entries).to_have_text(["tuned✓ 8.00 ms4.0×, 2 workers", "default settings✗ wrong 90.0 ms45×, 2 workers"])
    expect(page.locator("#tuning dd")).to_contain_text("each with its own random seed")
    entries.last.click()
    expect(page.locator("dialog .twin")).to_have_text("The same configuration, tuned is ✓ ok")
    expect(page.locator("dialog dl > div", has_text="not applied here")).to_contain_text("its own random seed")
    page.locator("dialog .twin a").click()
    expect(page.locator("dialog dl > div", has_text="what was tuned")).to_contain_text("its own random seed")


def test_the_best_configuration_in_a_cell_does_not_hide_a_wrong_one(visit, site):
    page = visit(site, "?rows=backend&columns=typed#explore")
    expect(page.locator("thead th")).to_contain_text(["homogeneoustiny", "heterogeneousmixed"])
    entry = cell(page, "dgl", "heterogeneous")
    expect(entry).to_contain_text("✓ 16.0 ms16×, 2 workers, spawn")
    expect(entry.locator(".also")).to_have_text("✗ wrong 0 workers")
    entry.locator("a").click()
    expect(page.locator("dialog tbody th a")).to_have_text(["dgl, no workers", "dgl, 2 spawn workers"])


@pytest.mark.parametrize(
    ("query", "row", "column", "reason"),
    [
        ("", "dgl", "thread", "dgl has no start method 'thread'"),
        ("", "native", "forkserver", "not run"),
        ("?workers=2", "native", "no workers", "hidden by the filters"),
        ("?rows=workers", "0", "fork", "a start method needs workers"),
        ("?columns=placement", "native", "cuda", "not run: no GPU was used on this machine"),
        ("?rows=placement", "cuda", "fork", "worker processes cannot sample on a GPU"),
        ("?columns=workload", "dgl", "temporal", "dgl has no temporal sampling that keeps ties"),
    ],
)
def test_an_empty_combination_says_why(visit, site, query, row, column, reason):
    expect(cell(visit(site, f"{query}#explore"), row, column)).to_have_text(reason)


def test_a_skipped_result_gives_its_own_reason(visit, tmp_path):
    skipped = timing("mine", None, verdict="skipped", reason="mine is not installed")
    page = visit(build(tmp_path, record(tmp_path / "r.json", timing("native", 1), skipped)), "#explore")
    expect(cell(page, "mine", "no workers")).to_have_text("mine is not installed")


def test_a_short_first_batch_is_in_milliseconds(visit, tmp_path):
    quick = timing("native", 1, first_batch_seconds=0.0012, setup_seconds=0.0003)
    page = visit(build(tmp_path, record(tmp_path / "r.json", quick)), "#explore")
    page.get_by_label("Show").select_option("first batch")
    expect(cell(settled(page), "native", "no workers")).to_have_text("✓ 1.20 ms")
    page.get_by_label("Show").select_option("peak memory")
    expect(cell(settled(page), "native", "no workers")).to_have_text("✓ 100 MB")
    cell(page, "native", "no workers").locator("a").click()
    expect(page.locator("dialog dd")).to_contain_text(["0.300 ms", "1.20 ms"])


def test_each_start_methods_curve_begins_at_no_workers(visit, site):
    curves = traces(visit(site, "#explore"), "#scaling")
    assert {name: (curve["x"], curve["y"]) for name, curve in curves.items()} == {
        "native, fork": ([0, 2], [4, 2]),
        "native, spawn": ([0, 2], [4, 3]),
        "dgl, fork": ([0, 2], [20, 8]),
        "dgl, spawn": ([0, 2], [20, 30]),
    }


def test_choosing_the_other_sides_axis_swaps_them_and_the_work_stays(visit, site):
    page = visit(site, "#explore")
    page.locator("#work").select_option(label="mixed, nodes, loader")
    settled(page).get_by_label("Rows").select_option("start method")
    assert "rows=start_method&columns=backend" in address_of(page)
    expect(cell(settled(page), "spawn", "dgl")).to_contain_text("16.0 ms")


def test_every_axis_and_metric_of_the_tables_is_offered(visit, tmp_path):
    later = timing("native", 1, workload="a-later-workload", **dict.fromkeys(METRICS, 1))
    page = visit(build(tmp_path, record(tmp_path / "r.json", later, timing("native", 1))), "?rows=workload#explore")
    expect(cell(page, "a-later-workload", "no workers")).to_contain_text("1,000 ms")
    offered = set(page.locator("#rows option, #metric option").all_inner_texts())
    assert offered >= {axis.label for axis in PAGE_AXES.values() if axis.option and not axis.incidental}
    assert offered >= {metric.label for metric in METRICS.values()}


def test_any_axis_can_be_set_against_any_other(visit, own_site):
    page = visit(own_site, "?metric=verdict#explore")
    tables = page.evaluate(
        """async () => {
          const numEntries = [];
          const names = [...document.querySelectorAll("#rows option")].map((option) => option.value);
          for (const [index, rows] of names.entries()) for (const columns of names.slice(index + 1)) {
            address.replace({ rows, columns });
            render();
            await rendered;
            const cells = [...document.querySelectorAll("#pivot td")];
            const isComplete = cells.every((cell) => cell.textContent);
            numEntries.push(isComplete && cells.filter((cell) => cell.querySelector("a")).length);
          }
          return numEntries;
        }"""
    )
    assert len(tables) > 100
    assert all(tables)


@pytest.fixture(scope="module")
def gpu_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    on_card = {"gpu": "a GPU", "peak_device_bytes": 3 * 10**8}
    results = [timing("native", 8), timing("native", None, placement="pinned", interpreted=True)]
    for placement, ms in (("cpu-to-cuda", 9), ("cuda", 1)):
        results += [timing("native", ms, placement=placement, **on_card)]
        results += [timing("native", ms / 2, "thread", placement=placement, **on_card)]
        results += [timing("plain-torch", 2 * ms, placement=placement, **on_card)]
    return build(folder, record(folder / "gpu.json", *results, machine=MACHINE, synthetic=True))


def test_gpu_results_are_shown_by_placement_and_marked_as_synthetic(visit, gpu_site):
    page = visit(gpu_site)
    expect(page.locator("#notices")).to_contain_text("the figures in gpu.json are made up")
    expect(page.locator(".lead")).to_contain_text("a CPU, 2 cores, a GPU (synthetic)")
    expect(page.locator(".headline")).to_have_text("native is 4.0× as fast")
    page.locator("#not-measured summary").click()
    expect(page.locator("#not-measured")).to_contain_text("placement pinned, cuda-graph")
    expect(page.locator("#not-measured")).not_to_contain_text("GPU placements")

    page = visit(gpu_site, "?columns=placement#explore")
    expect(cell(page, "native", "cuda")).to_contain_text("0.500 ms")
    expect(cell(page, "native", "pinned")).to_contain_text("interpreted, so not timed")
    expect(cell(page, "native", "cuda-graph")).to_have_text("not run")
    assert traces(page, "#scaling")["native, cuda"]["y"] == [1, 0.5]
    page.screenshot(path=ROOT / "build" / "screenshots" / "synthetic-gpu.png", full_page=True)
    page.get_by_label("Show").select_option("peak GPU memory")
    expect(cell(settled(page), "native", "cuda")).to_contain_text("300 MB")
    expect(cell(page, "native", "cpu")).to_contain_text("not measured")
