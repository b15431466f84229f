"""Building dashboards from made-up results, and reading them in a browser."""

import csv

from hopbench.report.dashboard.site import write_site
from hopbench.report.dashboard.sources import load_sources
from hopbench.schema.record import Record
from hopbench.schema.results import HazardCase, HazardResult
from hopbench.tracking.history import load_history
from support.results import MACHINE, result

VIEWS = ("overview", "explore", "algorithms", "frameworks", "conformance", "failures", "history", "machines")
LAPTOP, PHONE = (1280, 720), (375, 667)


def timing(backend, ms, method=None, **more):
    """With two workers if it has a start method. Without `ms` it was not timed."""
    workers = {"workers": 2, "start_method": method} if method else {}
    rounds = [ms * factor / 1000 for factor in (0.98, 1, 1 / 0.98)] if ms else ()
    return result(rounds, backend=backend, **workers | more)


def hazard(name, backend, verdict="ok", reason="", **more):
    case = HazardCase(case="fork", verdict=verdict, reason=reason, **more)
    fields = case.as_arguments() | {"expected": "correct batches"}
    return HazardResult(**fields, backend=backend, hazard=name, cases=[case], rerun=f"hopbench hazards --hazard={name}")


def record(path, *results, machine=MACHINE, **extra):
    Record(machine, list(results), extra).save(path)
    return path


def build(site, *records, history=None):
    write_site(load_sources(records), history and load_history(history), site)
    return site


def settled(page):
    """Wait until the page shows its address."""
    page.evaluate("rendered")
    return page


def address_of(page):
    """From the page itself, since `page.url` hears of a change only some time later."""
    return page.evaluate("location.href").partition("index.html")[2]


def traces(page, selector):
    """The traces of a chart, by their names."""
    chart = page.locator(f"{selector} .js-plotly-plot").first
    chart.locator(".trace").first.wait_for(state="attached")
    return {trace["name"]: trace for trace in chart.evaluate("node => node.data")}


def cell(page, row, column, table="main table"):
    """A table's cell, by the start of its row's header and of its column's."""
    headers = page.locator(table).first.locator("thead th").all_inner_texts()
    index = next(index for index, text in enumerate(headers) if text.partition("\n")[0] == column)
    rows = page.locator(table).first.locator("tbody tr:not(.section)").all()
    found = next(each for each in rows if each.locator("th").inner_text().partition("\n")[0] == row)
    return found.locator("> *").nth(index)


def exported(page):
    with page.expect_download() as download:
        page.locator("#export").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
