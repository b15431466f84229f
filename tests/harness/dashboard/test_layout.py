"""Sizes, themes and the keyboard, on the project's own dashboard. Screenshots go to build/screenshots."""

import json
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import expect

from support.dashboard import LAPTOP, PHONE, VIEWS, build, settled
from support.paths import ROOT

pytestmark = pytest.mark.browser


def is_dark(page):
    return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128")


def assert_fits(page, size):
    width, height = page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert width <= size[0], page.url
    assert height <= 5 * size[1], page.url


def open_view(page, view):
    page.locator(f"#to-{view}").click()
    for chart in settled(page).locator(".chart").all():
        expect(chart.locator(".trace").first).to_be_attached(timeout=60_000)


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_first_screen_answers_and_every_view_fits(visit, own_site, size, scheme):
    page = visit(own_site, size=size, scheme=scheme)
    assert is_dark(page) == (scheme == "dark")
    for answer in ("#speed-sampler", "#speed-loader", "#wrong", "#crashes", "#not-measured"):
        expect(page.locator(answer)).to_be_in_viewport(ratio=1)
    for view in VIEWS:
        open_view(page, view)
        assert_fits(page, size)
        page.screenshot(path=ROOT / "build" / "screenshots" / f"{view}-{size[0]}-{scheme}.png", full_page=True)
    page.locator("#theme").click()
    page.reload()
    assert is_dark(settled(page)) != (scheme == "dark")


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_every_frameworks_page_fits(visit, own_site, size):
    page = visit(own_site, "#frameworks", size=size)
    for name in page.locator(".tabs a").all_inner_texts():
        page.locator(".tabs").get_by_role("link", name=name, exact=True).click()
        assert_fits(settled(page), size)


def test_the_overview_loads_under_a_megabyte(visit, own_site):
    page = visit(own_site)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.reload()
    expect(page.locator(".headline").first).to_be_visible()
    assert len(addresses) >= 3
    assert sum(Path(unquote(urlparse(address).path)).stat().st_size for address in addresses) < 1_000_000


def test_ten_times_the_records_give_views_of_the_same_size(visit, tmp_path):
    paths = []
    for path in sorted((ROOT / "results" / "records").glob("*.json")):
        stored = json.loads(path.read_text())
        for copy in range(10):
            cells = [
                each | {"graph": f"{each['graph']}-{copy}"} if "graph" in each else each for each in stored["cells"]
            ]
            changes = {"cells": cells, "machine": stored["machine"] | {"cores": 2 + copy % 3}, "started": str(copy)}
            paths.append(tmp_path / f"{copy}-{path.name}")
            paths[-1].write_text(json.dumps(stored | changes))
    site = build(tmp_path / "site", *paths)
    for size in (LAPTOP, PHONE):
        page = visit(site, size=size)
        for view in VIEWS:
            open_view(page, view)
            assert_fits(page, size)
            assert page.locator("main *").count() < 10_000


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_headers_navigation_and_close_stay_in_view(visit, own_site, size):
    page = visit(own_site, "#conformance", size=size)
    last = page.locator("tbody a").last
    last.scroll_into_view_if_needed()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    for part in (page.locator("thead th").last, page.locator("tbody th").last, page.locator("#open-filters")):
        expect(part).to_be_in_viewport(ratio=0.9)
    header_bottom = page.locator("header").bounding_box()["height"]
    assert page.locator("thead th").last.bounding_box()["y"] >= header_bottom

    page.locator("#to-failures").click()
    page.locator(".hazards .crashed").first.click()
    page.locator("dialog pre").last.scroll_into_view_if_needed()
    assert page.locator("#details-body").evaluate("node => node.scrollTop") > 0
    expect(page.locator("#close")).to_be_in_viewport(ratio=1)


def test_a_table_is_one_tab_stop_and_arrow_keys_move_in_it(visit, own_site):
    def focused_cell():
        return page.evaluate(
            "(cell => [cell.parentNode.rowIndex, cell.cellIndex])(document.activeElement.closest('td'))"
        )

    page = visit(own_site)
    for view in VIEWS:
        open_view(page, view)
        stops = "[...document.querySelectorAll('*')].filter((node) => node.tabIndex >= 0 && node.checkVisibility())"
        assert page.evaluate(f"{stops}.length") < 70, view

    open_view(page, "conformance")
    page.locator("#failing").focus()
    page.keyboard.press("Tab")
    row, column = focused_cell()
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "ArrowDown", "ArrowUp", "ArrowLeft"):
        page.keyboard.press(key)
    assert focused_cell() == [row + 1, column + 1]
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert focused_cell() == [row + 1, column + 1]
