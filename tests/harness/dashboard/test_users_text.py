import pytest
from playwright.sync_api import expect

from support.dashboard import VIEWS, build, exported, hazard, record, settled, timing, traces
from support.histories import write_history
from support.results import check_result

pytestmark = pytest.mark.browser

NAMES = ["</script><script>alert(1)</script>", '<a href="x">%{y}</a><img src=x>', "=1+1", "__proto__", "a&b#c+d?é"]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_every_view(visit, tmp_path, name):
    texts = dict.fromkeys(("graph", "reason", "rerun", "stacks"), name)
    results = [timing(name, 1, **texts), timing(name, 2, name, **texts), timing("native", 3, graph=name)]
    results += [timing("native", 3), check_result(name, "wrong", backend=name, input=name, group=name)]
    results += [timing("native", 4, graph=name, algorithm=name)]
    results += [hazard(name, name, "failed", name, output=name)]
    history = write_history(tmp_path / "asv", {f"{name}.track_ratio": [1, 1, 2, 2]}, parameter=repr(name))
    page = visit(build(tmp_path, record(tmp_path / "r.json", *results, machine={"cpu": name}), history=history))

    for view in VIEWS:
        page.locator(f"#to-{view}").click()
        for summary in settled(page).locator("main details:not([open]) > summary").all()[::-1]:
            summary.click()
        expect(page.locator("main")).to_contain_text(name)
        if chart := {"explore": "#scaling", "history": "#ratios"}.get(view):
            traces(page, chart)
            expect(page.locator(f"{chart} .legendtext").first).to_contain_text(name[:20])
        expect(page.locator("main img, main script, main a[href=x], svg a")).to_have_count(0)

    page.locator("#to-explore").click()
    page.get_by_role("button", name="Filters").click()
    page.locator("[name=graph]").first.check()
    page.reload()
    expect(page.locator(".chip")).to_have_text(f"graph {name} ×")
    assert [row["graph"] for row in exported(page)] == ["'=1+1" if name == "=1+1" else name] * 4
    page.locator("#pivot a").last.click()
    expect(page.locator("dialog pre")).to_have_text([name, name])
    expect(page.locator("dialog img, dialog script, dialog a")).to_have_count(0)


def test_a_name_that_is_not_valid_text_can_be_filtered_and_exported(visit, tmp_path):
    page = visit(build(tmp_path, record(tmp_path / "r.json", timing("a", 1, graph="\udcff\u202e"), timing("a", 1))))
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("checkbox", name="\\udcff\\u202e").check()
    assert len(exported(page)) == 1
