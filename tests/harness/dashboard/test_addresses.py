"""Filters, links, the browser's Back button, and the export."""

import pytest
from playwright.sync_api import expect

from support.dashboard import VIEWS, address_of, build, cell, exported, record, settled, timing
from support.results import check_result

pytestmark = pytest.mark.browser


def test_the_export_has_exactly_the_matching_rows(visit, site):
    page = visit(site)
    assert len(exported(page)) == 22
    page.get_by_role("button", name="Filters").click()
    for value in ("dgl", "spawn"):
        page.get_by_role("checkbox", name=value, exact=True).check()
    assert address_of(page) == "?backend=dgl&start_method=spawn"
    expect(page.locator("#export")).to_have_text("Export CSV 2 rows")
    assert [(row["backend"], row["start_method"]) for row in exported(page)] == [("dgl", "spawn")] * 2
    assert exported(visit(site, "?graph=mixed&start_method=fork")) == []


def test_back_and_forward_follow_the_address(visit, site):
    page = visit(site)
    page.get_by_role("link", name="Explore").click()
    page.get_by_role("button", name="Filters").click()
    box = page.get_by_role("checkbox", name="dgl")
    box.check()
    page.keyboard.press("Escape")
    cell(settled(page), "dgl", "spawn").locator("a").click()
    expect(page.get_by_role("dialog")).to_contain_text("dgl with 2 spawn workers")

    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("#pivot th[scope=row]")).to_have_text(["dgl"])
    page.go_back()
    expect(page.locator("#pivot th[scope=row]")).to_have_text(["native", "dgl"])
    expect(page.locator("#chips")).to_be_hidden()
    expect(page.locator("#filters :checked")).to_have_count(0)
    page.go_back()
    expect(page.locator("main")).to_have_attribute("data-view", "overview")
    for _ in range(3):
        page.go_forward()
    expect(page.get_by_role("dialog")).to_contain_text("dgl with 2 spawn workers")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert address_of(page) == "?backend=dgl#explore"


def test_a_link_names_the_same_finding_after_records_are_added_or_replaced(visit, site, records, tmp_path):
    page = visit(site, "#conformance")
    cell(page, "hubs", "dgl").locator("a").click()
    link = address_of(page)

    rerun = record(tmp_path / "check.json", check_result("epoch"), check_result(backend="dgl"), started="2030")
    dialog = visit(build(tmp_path / "more", rerun, *records[::-1]), link).get_by_role("dialog")
    expect(dialog.locator("h2")).to_have_text("dgl, check hubs")
    expect(dialog.locator(".verdict")).to_have_text("✗ wrong")
    expect(dialog.locator(".notice")).to_have_count(0)

    dialog = visit(build(tmp_path / "replaced", rerun), link).get_by_role("dialog")
    expect(dialog.locator("h2")).to_have_text("dgl, check hubs")
    expect(dialog.locator(".notice")).to_contain_text("has been replaced")

    expect(visit(build(tmp_path / "gone", records[0]), link).locator("dialog h2")).to_have_text("Result not found")


def test_what_the_filters_empty_is_gone(visit, site):
    page = visit(site, "?graph=mixed&backend=native#explore")
    expect(page.locator("#work option")).to_have_count(1)
    expect(page.locator("#pivot tbody tr:not(.section)")).to_have_count(1)
    page = visit(site, "?graph=mixed&start_method=fork#explore")
    expect(page.locator("main .card, main table")).to_have_count(0)
    page.locator("main").get_by_text("Clear filters").click()
    assert address_of(page) == "#explore"


@pytest.mark.parametrize(
    ("section", "view"),
    [
        ("answer", "overview"),
        ("verdicts", "explore"),
        ("charts", "explore"),
        ("conformance", "conformance"),
        ("hazards", "failures"),
        ("history", "history"),
        ("regressions", "history"),
        ("machine", "machines"),
    ],
)
def test_released_sections_land_on_their_view(visit, site, section, view):
    page = visit(site, f"#{section}")
    expect(page.locator("main")).to_have_attribute("data-view", view)
    expect(page.locator("#notices")).to_be_empty()


def test_released_filters_still_filter(visit, site):
    page = visit(site, "?graph=tiny&method=spawn&ranks=1+rank&frontier=new&record=run.json&theme=dark#answer")
    expect(page.locator(".headline")).to_have_text("native is 10× as fast")
    expect(page.locator("#notices")).to_be_empty()


@pytest.mark.parametrize(
    ("address", "notice"),
    [
        ("?cell=3#verdicts", "by its place in an older page"),
        ("?backend=gone", "No result here has the backend “gone”"),
        ("?rows=constructor#explore", "rows “constructor”"),
        ("?work=0-0#explore", "work that this dashboard does not have"),
        ("?framework=gone#frameworks", "framework “gone”"),
        ("#__proto__", "no view called"),
    ],
)
def test_what_a_link_cannot_have_is_said(visit, site, address, notice):
    page = visit(site, address)
    expect(page.locator("#notices")).to_contain_text(notice)
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_record_with_no_results_opens_in_every_view(visit, tmp_path):
    page = visit(build(tmp_path, record(tmp_path / "r.json")))
    for view in VIEWS:
        page.locator(f"#to-{view}").click()
        expect(settled(page).locator("main")).to_contain_text(" no " if view != "frameworks" else "No results")
    assert exported(page) == []


def test_a_missing_file_is_reported(browser, tmp_path):
    site = build(tmp_path, record(tmp_path / "r.json", timing("native", 1)))
    next(site.glob("*/measurements.*")).unlink()
    page = browser.new_page()
    page.goto(f"{site.as_uri()}/index.html#explore")
    expect(page.locator("main")).to_contain_text("did not load")
    page.close()
