"""The views Frameworks, Conformance and Failures."""

import pytest
from playwright.sync_api import expect

from support.commands import BRIEF, FAULTY, hopbench
from support.dashboard import address_of, build, cell, record, settled, timing
from support.results import check_result

pytestmark = pytest.mark.browser


def test_a_frameworks_page_has_each_finding_with_its_input_and_command(visit, site):
    page = visit(site, "?framework=dgl#frameworks")
    expect(page.locator("#framework")).to_contain_text("it takes 8.0× as long as native")
    finding = page.locator("#defects details", has_text="hubs")
    expect(finding.locator("dd")).to_contain_text(["a hub", "half", "all"])
    expect(finding.locator("pre")).to_have_text("hopbench check --check=hubs")
    expect(page.locator("#defects")).to_contain_text("Not counted as defects: no-seeds")
    expect(page.locator("#hazards-failed summary")).to_have_text(["∞ hung stalls", "! failed leaks"])
    expect(page.locator("#timed-runs h3")).to_have_text("Not correct in 2 of 6 timed runs")
    page.get_by_role("link", name="native", exact=True).click()
    expect(page.locator("main h3")).to_have_text(["Passes 2 checks", "Survives all 2 hazards"])


def test_defects_that_only_a_timing_reports_are_named(visit, tmp_path):
    page = visit(build(tmp_path, record(tmp_path / "r.json", timing("dgl", 1, known_defects=["hubs", "epoch"]))))
    page.get_by_role("link", name="fails 2 checks").click()
    expect(page.locator("#defects")).to_contain_text("It failed hubs and epoch when it was last checked")


def test_releases_are_in_version_order_with_what_changed(visit, tmp_path):
    results = [timing("dgl@1.10.0", 15), timing("dgl@1.9.0", 20)]
    results += [check_result(name, backend="dgl@1.9.0") for name in ("epoch", "int32-ids")]
    results += [check_result("epoch", backend="dgl@1.10.0"), check_result("int32-ids", "wrong", backend="dgl@1.10.0")]
    page = visit(build(tmp_path, record(tmp_path / "r.json", *results)), "#frameworks")
    speed, conformance = page.locator("#releases table").all()
    expect(speed.locator("td")).to_have_text(["✓ 20.0 ms", "✓ 15.0 ms0.750× the time of dgl@1.9.0"])
    expect(conformance.locator("td")).to_have_text(["0 of 2", "1 of 2", "✓ ok", "✗ wrong"])


def test_the_published_releases_show_dgls_int32_regression(visit, own_site):
    row = visit(own_site, "?framework=dgl#frameworks").locator("#releases tr", has_text="int32-ids")
    expect(row.locator("td")).to_contain_text(["ok", "wrong"])


def test_conformance_is_a_table_of_check_by_backend(visit, site):
    page = visit(site, "?start_method=spawn#conformance")
    expect(page.locator("main")).to_contain_text("Filtering by start method has no effect on checks.")
    expect(cell(page, "no-seeds", "dgl")).to_have_text("≠ differs")
    expect(cell(page, "no-seeds", "native")).to_have_text("not run")
    page.get_by_label("Only checks that a backend fails").check()
    expect(page.locator("tbody th[scope=row]")).to_have_text(["hubs", "huge-id"])
    cell(page, "hubs", "dgl").locator("a").click()
    expect(page.locator("dialog dd")).to_contain_text(["a hub", "half", "all"])


PASTED = """Traceback (most recent call last):
  File "train.py", line 12, in <module>
RuntimeError: DataLoader timed out after 600 seconds"""


@pytest.mark.parametrize(
    ("query", "cause", "fix", "hazards"),
    [
        ("too many FDS", "forkserver-descriptors", "Pack the small graphs", ["leaks"]),
        (PASTED, "worker-stalled", "Give the loader a timeout", ["stalls"]),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried", "gpu-memory", "Use smaller batches", []),
    ],
)
def test_an_errors_text_finds_its_cause_and_fix(visit, site, query, cause, fix, hazards):
    page = visit(site, "#failures")
    expect(page.locator(".hazards tbody tr")).to_have_count(3)
    page.get_by_label("Search by error text").fill(query)
    for each in (page, visit(site, address_of(page))):
        expect(each.locator(".cause summary b")).to_have_text([cause])
        expect(each.locator(".cause")).to_contain_text(fix)
        expect(each.locator(".hazards tbody th")).to_have_text([f"{name}correct batches" for name in hazards])


def test_a_search_with_no_match_says_what_to_do(visit, site):
    page = visit(site, "?search=(%5B*+zebra#failures")
    expect(page.locator("#causes")).to_contain_text("hopbench doctor")
    page.get_by_label("Search by error text").fill("")
    cell(page, "leaks", "dgl").locator("a").click()
    for text in ("dgl, hazard leaks", "The fork server passes", "Pack the small graphs", "fork: failed"):
        expect(page.locator("dialog")).to_contain_text(text)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("RuntimeError: DataLoader worker (pid(s) 77, 78) exited unexpectedly", "shared-memory"),
        ("Bus error", "shared-memory"),
        ("received 0 items of ancdata", "descriptors"),
        ("bad value(s) in fds_to_keep", "shared-views"),
        ("invalid memory", "segfault"),
    ],
)
def test_well_known_errors_are_found_in_the_published_hazards(visit, own_site, query, cause):
    page = visit(own_site, "#failures")
    page.get_by_label("Search by error text").fill(query)
    expect(page.locator(".cause summary b").first).to_have_text(cause)


def test_a_segmentation_fault_finds_both_of_its_published_causes(visit, own_site):
    page = visit(own_site, "#failures")
    page.get_by_label("Search by error text").fill("Segmentation fault")
    expect(page.locator(".cause summary b")).to_contain_text(["segfault", "unchecked-ids"])


def test_a_real_hang_shows_its_reason_its_stacks_and_its_command(visit, tmp_path):
    flags = ["--graph=tiny", f"--backend={FAULTY}:Hangs", "--level=sampler", "--deadline=3", *BRIEF, "--out=r.json"]
    assert hopbench("run", *flags, cwd=tmp_path).returncode == 0
    assert hopbench("report", "r.json", "--out=site", cwd=tmp_path).returncode == 0
    page = visit(tmp_path / "site")
    expect(page.locator(".headline")).to_have_text("No configuration was correct")
    page.locator("#crashes a").click()
    for each in (page, visit(tmp_path / "site", address_of(settled(page)))):
        expect(each.get_by_role("dialog")).to_contain_text("neither delivered nor computed for 3 s")
        expect(each.locator("dialog pre")).to_contain_text(["hopbench run --graph=tiny", "in fault"])
