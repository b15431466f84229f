"""The dashboard in Chromium. Screenshots of the project's own go to build/screenshots."""

import csv

import pytest
from playwright.sync_api import expect

from support.commands import BRIEF, FAULTY, hopbench
from support.histories import write_history
from support.paths import ROOT
from support.results import check_result, result, saved

CHARTS = ("scaling", "spread", "first", "memory", "speed", "violations")


def build(folder, *arguments):
    done = hopbench("report", *arguments, "--out=site", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder / "site"


def traces(page, chart, field):
    return page.evaluate("([id, field]) => document.getElementById(id).data.map((each) => each[field])", [chart, field])


def exported(page):
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Made-up figures, in which the fastest cell is wrong and the fastest correct one is not native."""

    def cell(backend, ms, method=None, **more):
        workers = {"workers": 2, "start_method": method} if method else {}
        return result([ms * each / 1000 for each in (0.98, 1, 1.02)], backend=backend, **workers, **more)

    folder = tmp_path_factory.mktemp("made-up")
    cells = [
        cell("native", 8),
        cell("native", 4, "fork"),
        cell("native", 6, "spawn"),
        cell("hasty", 1, verdict="wrong"),
    ]
    cells += [cell("dgl", 20), cell("dgl", 2, "fork"), cell("dgl", 30, "spawn"), cell("native", 5, graph="other")]
    checks = [check_result(), check_result(verdict="wrong", backend="dgl")]
    checks += [check_result("no-seeds", "skipped", backend="dgl", finding="difference")]
    step = [0.001, 0.001, 0.001, 0.002, 0.002]
    write_history(folder / "asv", {"k.track_seconds": step, "k.track_violations": [0, 1, 0, 0, 0]})
    (folder / "site" / "asv").mkdir(parents=True)
    (folder / "site" / "asv" / "index.html").touch()
    return build(folder, saved(folder / "run.json", *cells), saved(folder / "check.json", *checks), "--history=asv")


def test_the_answer_comes_first_and_a_wrong_cell_never_wins(visit, site):
    page = visit(site)
    card = page.locator("#answers .card").first
    expect(card.locator(".winner")).to_be_in_viewport()
    expect(card.locator(".winner")).to_have_text("dgl, 2 fork workers: 2.00 ms a batch")
    expect(card.locator(".rival")).to_contain_text(["✗ wrong1.00 ms 0.500×", "fastest", "4.00 ms 2.0× (2.0–2.0)"])
    expect(card.locator(".rival:has(.caveat) .who")).to_have_text(["dgl 2 fork workers fails 1 check"])
    expect(page.get_by_role("link", name="asv site")).to_have_attribute("href", "asv/index.html")


def test_filters_change_everything_and_live_in_the_address(visit, site):
    page = visit(site)
    page.locator("#filters summary").click()
    for value in ("tiny", "spawn"):
        page.get_by_label(value, exact=True).check()
    query = page.url.partition("index.html")[2]
    assert query == "?graph=tiny&method=spawn"
    for each in (page, visit(site, query + "&backend=gone")):
        expect(each.locator(".winner")).to_have_text(["native, 2 spawn workers: 6.00 ms a batch"])
        expect(each.locator("#answers .rival").last).to_contain_text("5.0×")
        expect(each.locator("#verdicts .verdict:visible")).to_have_count(2)
        assert traces(each, "scaling", "name") == ["native, spawn", "dgl, spawn"]
        assert [row["start_method"] for row in exported(each) if row["graph"]] == ["spawn", "spawn"]
    page.get_by_label("hasty").check()
    expect(page.locator("#answers")).to_have_text("Nothing that was run matches the filters.")
    page.get_by_text("Show all").click()
    assert page.url.endswith("index.html")
    expect(page.locator("#verdicts .verdict:visible")).to_have_count(8)
    assert len(exported(page)) == 11


def test_the_charts_hold_the_records_figures(visit, site):
    page = visit(site)
    lines = dict(zip(traces(page, "scaling", "name"), traces(page, "scaling", "y"), strict=True))
    assert lines["native, fork"] == pytest.approx([8, 4], rel=1e-3)
    assert lines["✗ hasty, no workers"] == pytest.approx([1], rel=1e-3)
    assert traces(page, "spread", "median") == [[8], [4], [6], [1], [20], [2], [30]]
    assert traces(page, "memory", "x") == [[100]] * 7
    page.locator("#workload").select_option(index=1)
    assert (traces(page, "first", "x"), page.url.partition("?")[2]) == ([[1]], "chart=1")


def test_conformance_and_history(visit, site):
    page = visit(site)
    expect(page.locator("#conformance .verdict")).to_have_text(["✓ ok", "✗ wrong", "≠ differs"])
    page.locator("#conformance .wrong").click()
    expect(page.locator("dialog dd")).to_contain_text(["a hub", "half", "all"])
    assert traces(page, "speed", "x") == [[0, 1, 2, 3, 4], [3]]
    assert traces(page, "violations", "y") == [[0, 1, 0, 0, 0], [1]]
    rows = page.locator("#regressions tbody tr")
    expect(rows).to_contain_text(["1.00 ms → 2.00 ms (2.00×)", "0 → 1 violations"])


def test_a_real_hang_shows_its_reason_its_stacks_and_its_command(visit, tmp_path):
    flags = ["--graph=tiny", f"--backend={FAULTY}:Hangs", "--level=sampler", "--deadline=3", *BRIEF, "--out=r.json"]
    assert hopbench("run", *flags, cwd=tmp_path).returncode == 0
    site = build(tmp_path, "r.json")
    page = visit(site)
    expect(page.locator(".winner")).to_have_text("No set-up here is correct")
    page.locator("#verdicts .hung").click()
    for each in (page, visit(site, page.url.partition("index.html")[2])):
        dialog = each.get_by_role("dialog")
        expect(dialog).to_contain_text("neither delivered nor computed for 3 s")
        expect(dialog.locator("pre")).to_contain_text(["hopbench run --graph=tiny", "in fault"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.mark.parametrize("name", ["</script><script>alert(1)</script>", '<a href="x">%{y}</a><img src=x>', "=1+1"])
def test_names_stay_text(visit, tmp_path, name):
    fields = dict.fromkeys(("graph", "backend", "reason", "rerun", "stacks", "start_method"), name)
    cells = [result(workers=1, **fields), result(), check_result(name, "wrong", backend=name)]
    write_history(tmp_path / "asv", {f"{name}.track_seconds": [1, 1, 2, 2]}, parameter=repr(name))
    page = visit(build(tmp_path, saved(tmp_path / "r.json", *cells, machine={"cpu": name}), "--history=asv"))
    for place in ("#answers h3", "#verdicts h3", "#conformance th[scope=row]", "#machine dd", "#regressions button"):
        expect(page.locator(place).first).to_contain_text(name)
    expect(page.locator("#scaling .legendtext")).to_contain_text(name[:20])
    expect(page.locator("#speed .legendtext").first).to_contain_text(name[:20])
    page.locator("#filters summary").click()
    page.locator("[name=graph]").first.check()
    expect(page.locator("#verdicts .card:visible")).to_have_count(1)
    assert exported(page)[0]["graph"] == ("'=1+1" if name == "=1+1" else name)
    page.locator("#verdicts .verdict").first.click()
    expect(page.locator("dialog pre")).to_have_text([name, name])
    assert page.locator("main a, main img, main script, dialog a, dialog img").count() == 0


def test_samplers_decide_where_no_loader_ran_and_unequal_work_is_said(visit, tmp_path):
    cells = [result([2], level="sampler"), result([1], edges=50, level="sampler", backend="b"), result((), "skipped")]
    page = visit(build(tmp_path, saved(tmp_path / "r.json", *cells)))
    expect(page.locator(".winner")).to_have_text("b, bare sampler: 1,000 ms a batch")
    expect(page.locator("#answers")).to_contain_text("the order is in doubt")


def test_workloads_are_named_and_can_be_filtered(visit, tmp_path):
    cells = [result(), result(workload="links"), result(workload="graphs", fanouts=[])]
    site = build(tmp_path, saved(tmp_path / "run.json", *cells))
    expect(visit(site).locator("#answers .tag")).to_have_text(["frontier new", "links, frontier new", "graphs"])
    expect(visit(site, "?workload=links").locator("#answers .tag")).to_have_text(["links, frontier new"])


def test_placements_show_their_card_and_an_interpreted_cell_never_wins(visit, tmp_path):
    on_card = {"gpu": "NVIDIA H100", "peak_device_bytes": 3 * 10**8}
    cells = [result(), result([0.1] * 3, placement="cuda", **on_card), result((), placement="pinned", interpreted=True)]
    page = visit(build(tmp_path, saved(tmp_path / "run.json", *cells)))
    expect(page.locator(".winner")).to_have_text("native, no workers, on cuda: 100 ms a batch")
    expect(page.locator("#machine")).to_contain_text("NVIDIA H100")
    expect(page.locator("#verdicts")).to_contain_text("interpreted")
    assert traces(page, "gpu-memory", "x") == [[300]]
    page.screenshot(path=ROOT / "build" / "screenshots" / "placements.png", full_page=True)
    page.locator("#filters summary").click()
    page.get_by_label("cpu", exact=True).check()
    expect(page.locator("#gpu-memory")).to_be_hidden()


def test_a_hazard_is_a_row_whose_details_have_the_diagnosis(visit, tmp_path):
    text = "<b>=ValueError: too many fds"
    bad = {"case": text, "verdict": "failed", "reason": text, "output": text}
    cases = {"native": [{"case": "fork", "verdict": "ok", "reason": ""}], "dgl": [bad]}
    cells = [
        own[0] | {"backend": name, "hazard": "leaks", "expected": text, "cases": own} for name, own in cases.items()
    ]
    page = visit(build(tmp_path, saved(tmp_path / "r.json", *cells)))
    expect(page.locator("#hazards tbody th")).to_have_text(f"leaks {text}")
    expect(page.locator("#hazards .verdict")).to_have_text(["✓ ok", "! failed forkserver-descriptors"])
    page.locator("#hazards .failed").click()
    for shown in ("dgl, hazard leaks", "The fork server passes", "Pack the small graphs", f"{text}: failed"):
        expect(page.locator("dialog")).to_contain_text(shown)
    page.keyboard.press("Escape")
    assert [row["hazard"] for row in exported(page)] == ["leaks"] * 2


def test_a_record_with_no_cells(visit, tmp_path):
    page = visit(build(tmp_path, saved(tmp_path / "r.json")))
    expect(page.locator("#answer")).to_contain_text("These records hold no timings")
    assert exported(page) == []


@pytest.fixture(scope="module")
def own_site(tmp_path_factory):
    records = sorted((ROOT / "results" / "records").glob("*.json"))
    return build(tmp_path_factory.mktemp("own"), *records, "--history", ROOT / "results" / "asv")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (1280, "dark"), (375, "light"), (375, "dark")])
def test_the_projects_own_dashboard_fits_and_follows_the_theme(visit, own_site, width, scheme):
    def is_dark():
        return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128")

    page = visit(own_site, width=width, scheme=scheme)
    for chart in CHARTS:
        expect(page.locator(f"#{chart} .trace").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert is_dark() == (scheme == "dark")
    page.screenshot(path=ROOT / "build" / "screenshots" / f"{width}-{scheme}.png")
    page.locator("#theme").click()
    page.reload()
    assert is_dark() != (scheme == "dark")
