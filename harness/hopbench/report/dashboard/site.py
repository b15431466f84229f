"""Writing the site: one page, and a folder of what it loads."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

import hopbench
from hopbench.errors import InputError
from hopbench.files import atomic_write
from hopbench.processes.limits import format_bytes
from hopbench.records.frame import COLUMNS, versions_text
from hopbench.records.history import History
from hopbench.records.identity import WORKLOAD, backends_of, grouped
from hopbench.records.record import Record, Result
from hopbench.records.statistics import EQUAL_WORK
from hopbench.report.checks import EXCUSED, outcome_word
from hopbench.report.dashboard.cells import MARKS, Source, csv_line, details, tags
from hopbench.report.dashboard.trends import trends
from hopbench.report.dashboard.workloads import Workload
from hopbench.report.hazards import remarks
from hopbench.report.terminal import printable
from hopbench.report.words import milliseconds

PAGE, ASSETS = "index.html", "hopbench-assets"
# The page says this of itself, which is how a later run knows that it may be replaced.
_SIGNATURE = b'<meta name="generator" content="hopbench'
_FILTERS = {
    "graph": "Graph",
    "workload": "Workload",
    "frontier": "Frontier",
    "backend": "Backend",
    "method": "Start method",
    "placement": "Placement",
    "ranks": "Ranks",
    "record": "Record",
}


def load_sources(paths: Sequence[Path]) -> list[Source]:
    """A record goes by its file's name, so that the page shows no folder."""
    sources, seen = [], Counter[str]()
    for path in {path.resolve(): path for path in paths}.values():
        seen[path.name] += 1
        sources.append(Source(path.name + f" ({seen[path.name]})" * (seen[path.name] > 1), Record.load(path)))
    return sources


def write_site(sources: Sequence[Source], history: History | None, out: Path) -> Path:
    """Gives the page's path. Nothing in `out` is replaced but an earlier dashboard."""
    page = out / PAGE
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file: name a folder")
    if page.is_file() and _SIGNATURE not in page.read_bytes()[:1000]:
        raise InputError(f"{page} exists and is not a dashboard, so it is left alone: name another folder")
    html = render_page(sources, history, asv_site=(out / "asv" / PAGE).is_file())
    for asset in (*files(__package__).joinpath("assets").iterdir(), files("plotly") / "package_data" / "plotly.min.js"):
        with atomic_write(out / ASSETS / asset.name) as file:
            file.write(asset.read_bytes())
    with atomic_write(page) as file:
        file.write(html.encode())
    return page


def render_page(sources: Sequence[Source], history: History | None, asv_site: bool) -> str:
    everything = [(source, cell) for source in sources for cell in source.record.cells]
    numbers = {id(cell): number for number, (_, cell) in enumerate(everything)}
    workloads = [
        Workload(source, cells)
        for source in sources
        for cells in grouped((cell for cell in source.record.cells if "graph" in cell), WORKLOAD).values()
    ]
    backends = backends_of(cell for _, cell in everything)
    choices = {name: list(dict.fromkeys(tags(*each).get(name) for each in everything)) for name in _FILTERS}
    choices = {name: [value for value in values if value is not None] for name, values in choices.items()}
    data = {
        "backends": backends,
        "marks": MARKS,
        "equal_work": f"{EQUAL_WORK:.0%}",
        "choices": choices | {"backend": backends},
        "cells": [details(*each) for each in everything],
        "defects": [len(_defects(backend, everything)) for backend in backends],
        "csv_header": csv_line(COLUMNS),
        "workloads": [workload.data(lambda cell: numbers[id(cell)]) for workload in workloads],
        "history": trends(history) if history else None,
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"milliseconds": milliseconds, "word": outcome_word, "remarks": remarks}
    environment.filters["number"] = lambda cell: numbers[id(cell)]
    return environment.get_template("page.html").render(
        data=data,
        assets=ASSETS,
        version=hopbench.__version__,
        filters=_FILTERS,
        workloads=workloads,
        suites=[_suite(source) for source in sources if any("check" in cell for cell in source.record.cells)],
        hazards=[own for source in sources if (own := _hazards(source))["rows"]],
        excused=dict(EXCUSED.values()),
        machines=[_machine(source) for source in sources],
        asv_site=asv_site,
    )


def _defects(backend: str, everything: Sequence[tuple[Source, Result]]) -> set[str]:
    """The checks that a backend is known to fail, from its timed cells' footnotes and from records of `check`."""
    own = [cell for _, cell in everything if cell["backend"] == backend]
    failed = {cell["check"] for cell in own if "check" in cell and cell.get("finding") == "defect"}
    return failed.union(*(cell.get("known_defects") or () for cell in own))


def _suite(source: Source) -> dict[str, Any]:
    """The conformance table of one record."""
    cells = [cell for cell in source.record.cells if "check" in cell]
    groups: dict[str, dict[str, dict[str, Any]]] = {}
    for cell in cells:
        groups.setdefault(cell.get("group") or "other", {}).setdefault(cell["check"], {})[cell["backend"]] = cell
    totals = {}
    for backend in backends_of(cells):
        own = [cell for cell in cells if cell["backend"] == backend]
        passed, defects = (
            sum(cell["verdict"] == "ok" for cell in own),
            sum(cell.get("finding") == "defect" for cell in own),
        )
        totals[backend] = {"ok": passed, "defects": defects}
    return {"record": source.name, "groups": groups, "totals": totals}


def _hazards(source: Source) -> dict[str, Any]:
    """The table of hazard by backend of one record."""
    cells = [cell for cell in source.record.cells if "hazard" in cell]
    rows = {own[0]["hazard"]: {cell["backend"]: cell for cell in own} for own in grouped(cells, ["hazard"]).values()}
    return {"record": source.name, "backends": backends_of(cells), "rows": rows}


def _machine(source: Source) -> dict[str, Any]:
    record, facts = source.record, dict(source.record.machine)
    if isinstance(memory := facts.pop("memory_bytes", None), int) and 0 < memory < 2**64:
        facts["memory"] = format_bytes(memory)
    facts["gpu"] = ", ".join(sorted({cell["gpu"] for cell in record.cells if cell.get("gpu")}))
    facts |= {"started": record.extra.get("started"), "run": "interrupted" * (record.extra.get("complete") is False)}
    versions = {cell["backend"]: text for cell in record.cells if (text := versions_text(cell))}
    return {
        "record": source.name,
        "facts": {
            name: f"{value:g}" if isinstance(value, float) else str(value) for name, value in facts.items() if value
        },
        "versions": versions,
    }
