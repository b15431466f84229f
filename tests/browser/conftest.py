import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("HOPBENCH_CHROMIUM", "chromium"), "google-chrome", "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "these tests need Chromium: put it on the path, or name it in HOPBENCH_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a site from its file, offline. A console error, a pop-up or a request for anything else fails the test."""
    trouble, contexts = [], []

    def visit(site, query="", width=1280, scheme="light"):
        viewport = {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=True, viewport=viewport, color_scheme=scheme))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(site.as_uri()) or trouble.append(request.url))
        page.goto((site / "index.html").as_uri() + query)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert trouble == []
