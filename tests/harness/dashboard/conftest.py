import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from support.dashboard import LAPTOP, build, hazard, record, settled, timing
from support.paths import ROOT
from support.results import check_result


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("HOPBENCH_CHROMIUM", "chromium"), "google-chrome", "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "these tests need Chromium: put it on the path, or name it in HOPBENCH_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking", "--disable-gpu"]
        )


@pytest.fixture(scope="session")
def offline_context(browser):
    """The page stores nothing in the browser, so tests can share one. A new one costs a second."""
    context = browser.new_context(offline=True)
    context.new_page()  # it keeps the context's window open
    return context


@pytest.fixture
def visit(offline_context):
    """Opens a site from its file, offline. A console error, a pop-up or a request for anything else fails the test."""
    trouble, pages = [], []

    def visit(site, query="", size=LAPTOP, scheme="light"):
        page = offline_context.new_page()
        pages.append(page)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.emulate_media(color_scheme=scheme)
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(site.as_uri()) or trouble.append(request.url))
        page.goto((site / "index.html").as_uri() + query)
        return settled(page)

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    """Made-up figures. DGL's forked workers are wrong unless it is tuned."""
    folder = tmp_path_factory.mktemp("made-up")
    flat = [timing("native", 4), timing("native", 2, "fork"), timing("native", 3, "spawn")]
    flat += [timing("dgl", 20), timing("dgl", 8, "fork"), timing("dgl", 30, "spawn")]
    mixed = {"graph": "mixed", "typed": True}
    typed = [timing("native", 1, **mixed), timing("dgl", 16, "spawn", **mixed)]
    typed += [timing("dgl", 18, verdict="wrong", **mixed)]
    defaults = [timing("native", 2, "fork", defaults=True), timing("dgl", 90, "fork", verdict="wrong", defaults=True)]
    checks = [check_result(), check_result("epoch"), check_result(verdict="wrong", backend="dgl")]
    checks += [check_result("huge-id", "crashed", backend="dgl"), check_result("epoch", backend="dgl")]
    checks += [check_result("no-seeds", "wrong", backend="dgl", finding="difference")]
    output = "Traceback (most recent call last):\n  File 'a.py'\nValueError: too many fds"
    hazards = [hazard("leaks", "native"), hazard("leaks", "dgl", "failed", "ValueError: too many fds", output=output)]
    stalled = "RuntimeError: DataLoader timed out after 3 seconds"
    hazards += [hazard("stalls", "native"), hazard("stalls", "dgl", "hung", stalled, output=stalled)]
    hazards += [hazard("cuda-in-worker", "native", "skipped", "there is no GPU")]
    contents = {"run": flat + typed, "defaults": defaults, "check": checks, "hazards": hazards}
    return [record(folder / f"{name}.json", *results) for name, results in contents.items()]


@pytest.fixture(scope="session")
def site(records):
    return build(records[0].parent / "site", *records)


@pytest.fixture(scope="session")
def own_site(tmp_path_factory):
    """From the project's published results."""
    paths = sorted((ROOT / "results" / "records").glob("*.json"))
    return build(tmp_path_factory.mktemp("own"), *paths, history=ROOT / "results" / "asv")
