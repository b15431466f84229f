import math
import subprocess

import pytest
from playwright.sync_api import expect

from hopbench.tracking.rerun_log import Rerun, append_rerun
from support.dashboard import address_of, build, record, settled, traces
from support.histories import write_history

pytestmark = pytest.mark.browser

MEASURED = (0, 1, 2, 5, 6, 7)


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    """A repository's folder, and the hashes of its nine commits."""
    folder = tmp_path_factory.mktemp("repository")

    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    return folder, [git("commit", "--allow-empty", f"-mChange {n}") and git("rev-parse", "HEAD") for n in range(9)]


@pytest.fixture(scope="module")
def history_site(commits):
    folder, hashes = commits
    series = {
        "counts.track_instructions": [2e6, 2e6, 2e6, 1e6, 1e6, 1e6],
        "kernel.track_ratio": [1, 1, 1, 1, 2, 2],
        "noisy.track_ratio": [1, 1, 1, 1, 1, 1.5],
        "once.track_ratio": [math.nan] * 5 + [1],
        "kernel.track_violations": [0, 1, 0, 0, 0, 0],
    }
    write_history(folder / "asv", series, hashes=[hashes[number] for number in MEASURED])
    rerun = Rerun(suite="kernel", parameters={"n": "1"}, cpu="", outcome="slower", previous=hashes[5], commit=hashes[6])
    append_rerun(folder / "asv", rerun)
    (folder / "site" / "asv").mkdir(parents=True)
    (folder / "site" / "asv" / "index.html").touch()
    return build(folder / "site", record(folder / "r.json"), history=folder / "asv")


def test_confirmed_steps_stand_apart_from_unconfirmed_ones(visit, history_site):
    page = visit(history_site, "#history")
    expect(page.locator("#regressions summary")).to_contain_text(["Change 6", "Change 1"])
    expect(page.locator("#improvements summary")).to_contain_text(["Change 5", "Change 2"])
    expect(page.locator("#unconfirmed summary")).to_contain_text(["Change 7"])
    page.locator("#improvements summary").first.click()
    expect(page.locator("#improvements")).to_contain_text("3 commits earlier")
    page.locator("#regressions summary").last.click()
    expect(page.locator("#regressions")).to_contain_text("since undone")


def test_the_axis_has_every_commit_and_a_gap_breaks_the_line(visit, history_site):
    page = visit(history_site, "#history")
    counts = traces(page, "#counts")
    assert counts["n 1"]["x"] == [0, 1, 2, None, 5, 6, 7]
    assert counts["n 1"]["y"] == [2, 2, 2, None, 1, 1, 1]
    assert "Change 5" in counts["n 1"]["hovertext"][4]
    assert counts["confirmed improvement"]["x"] == [5]
    assert traces(page, "#ratios")["confirmed regression"]["x"] == [6]
    assert traces(page, "#violations")["native"]["y"] == [0, 1, 0, None, 0, 0, 0]
    expect(page.locator("main")).to_contain_text("6 of the last 9 commits were measured")


def test_a_series_with_one_commit_is_not_drawn_as_a_trend(visit, history_site):
    page = visit(history_site, "?series=once.track_ratio#history")
    expect(page.locator("#ratios")).to_contain_text("There is no trend")
    expect(page.locator("#ratios optgroup").last).to_have_attribute("label", "Measured at one commit")


def test_any_two_commits_can_be_compared(visit, history_site, commits):
    hashes = commits[1]
    page = visit(history_site, f"?from={hashes[0]}&to={hashes[7][:9]}#history")
    expect(page.locator("#compare tbody tr")).to_contain_text(
        ["12+100.0%✗ worse", "2.00 M1.00 M-50.0%✓ better", "+50.0%≠ unconfirmed"]
    )
    expect(page.locator("#compare")).to_contain_text("1 measured at only one of the two")
    page.get_by_label("To", exact=True).select_option(label=f"{hashes[1][:7]} Change 1")
    expect(page.locator("#compare tbody tr")).to_contain_text(["01✗ worse", "no significant change"])
    assert f"from={hashes[0][:7]}&to={hashes[1][:7]}" in address_of(page)
    expect(visit(history_site, "?to=nothing#history").locator("#notices")).to_contain_text("does not name one")


def test_the_asv_link_gives_a_notice_offline(visit, history_site):
    page = visit(history_site, "#history")
    page.get_by_role("link", name="asv's own site").click()
    expect(page.locator("#asv-site .notice")).to_contain_text("python -m http.server")
    assert address_of(page) == "#history"


def test_a_flat_history_says_none_and_that_it_cannot_see_gaps(visit, tmp_path):
    history = write_history(tmp_path / "asv", {"kernel.track_ratio": [1, 1.01, 1]})
    page = visit(build(tmp_path / "site", record(tmp_path / "r.json"), history=history), "#history")
    expect(page.locator(".steps p")).to_have_text(["None"] * 3)
    expect(page.locator("main")).to_contain_text("The git history was not available")


def test_the_published_history_opens_on_trends_and_blames_no_innocent_commit(visit, own_site):
    page = visit(own_site, "#history")
    for panel in ("#counts", "#ratios"):
        longest = max(sum(y is not None for y in trace["y"]) for trace in traces(page, panel).values())
        assert longest >= 10
    for button in settled(page).locator(".steps .more").all()[::-1]:
        button.click()
    expect(page.locator(".steps")).not_to_contain_text("c12d333")
