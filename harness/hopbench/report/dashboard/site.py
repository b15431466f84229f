"""Writing the site: one page, and a folder of the files that it loads.

A browser lets a page from a `file:` address load plain scripts, but neither modules nor JSON. So the scripts are joined
into one, and each file of data is a script that hands its contents to the page.
"""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path, PurePath

import jinja2

import hopbench
from hopbench.report.dashboard.algorithms import algorithm_data
from hopbench.report.dashboard.catalog import catalog
from hopbench.report.dashboard.details import record_details
from hopbench.report.dashboard.export import csv_data
from hopbench.report.dashboard.findings import causes, findings
from hopbench.report.dashboard.measurements import measurements
from hopbench.report.dashboard.sources import Source, short_digest
from hopbench.report.dashboard.trends import trends
from hopbench.tracking.history import History
from hopsampler.errors import InputError
from hopsampler.system.files import atomic_write

PAGE = "index.html"
ASSETS = "hopbench-assets"
# A page that has this tag is a dashboard, so a later run may replace it.
_SIGNATURE = b'<meta name="generator" content="hopbench'
# An asset's name has a digest of its contents, so a browser's cache never mixes two builds.
_ASSET_NAME = re.compile(r"[\w-]+\.[0-9a-f]{12}\.\w+")
# Each may use those before it as it loads, and any of them afterwards.
_SCRIPTS = (
    "dom",
    "formatting",
    "store",
    "address",
    "filters",
    "tables",
    "plots",
    "details",
    "export",
    "score",
    "pivot",
    "scaling",
    "commits",
    "views/overview",
    "views/explore",
    "views/algorithms",
    "views/frameworks",
    "views/conformance",
    "views/failures",
    "views/history",
    "views/compare",
    "views/machines",
    "main",
)
_COMPACT = (",", ":")


def write_site(sources: Sequence[Source], history: History | None, out: Path) -> Path:
    """Return the page's path. Nothing in `out` is replaced except an earlier dashboard."""
    page = out / PAGE
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file: name a folder")
    if page.is_file() and _SIGNATURE not in page.read_bytes()[:1000]:
        raise InputError(f"{page} exists and is not a dashboard, so it is left alone: name another folder")
    assets = _static_assets() | data_assets(sources, history)
    addresses = {name: _address(name, content) for name, content in assets.items()}
    html = render_page(sources, addresses, asv_site=(out / "asv" / PAGE).is_file())

    for name, content in assets.items():
        with atomic_write(out / addresses[name]) as file:
            file.write(content)
    with atomic_write(page) as file:
        file.write(html.encode())
    # What an earlier dashboard left may hold records that are no longer meant to be published.
    for path in (out / ASSETS).iterdir():
        if _ASSET_NAME.fullmatch(path.name) and f"{ASSETS}/{path.name}" not in addresses.values():
            path.unlink()
    return page


def _address(name: str, content: bytes) -> str:
    path = PurePath(name)
    return f"{ASSETS}/{path.stem}.{short_digest(content, 12)}{path.suffix}"


def _static_assets() -> dict[str, bytes]:
    folder = files(__package__)
    scripts = [folder.joinpath(f"scripts/{name}.js").read_bytes() for name in _SCRIPTS]
    return {
        "page.js": b"\n".join([b'"use strict";\n', *scripts]),
        "page.css": folder.joinpath("assets/page.css").read_bytes(),
        "icon.svg": folder.joinpath("assets/icon.svg").read_bytes(),
        "plotly.js": files("plotly").joinpath("package_data/plotly.min.js").read_bytes(),
    }


def data_assets(sources: Sequence[Source], history: History | None) -> dict[str, bytes]:
    """The files that the page loads when a view first needs them."""
    payloads: dict[str, object] = {
        "measurements": measurements(sources),
        "algorithms": algorithm_data(sources),
        "findings": findings(sources),
        "causes": causes(sources),
        "csv": csv_data(sources),
        **{f"details-{number}": record_details(source) for number, source in enumerate(sources)},
    }
    if history:
        payloads["history"] = trends(history)
    return {
        f"{name}.js": f'received("{name}",{json.dumps(payload, separators=_COMPACT)});\n'.encode()
        for name, payload in payloads.items()
    }


def render_page(sources: Sequence[Source], addresses: dict[str, str], asv_site: bool) -> str:
    """`addresses` has each asset's. `asv_site` is whether the site of `asv publish` is beside the page."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(str(__package__)), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": _COMPACT, "allow_nan": False}
    data = catalog(sources) | {"addresses": addresses, "asv_site": asv_site}
    return environment.get_template("page.html").render(data=data, addresses=addresses, version=hopbench.__version__)
