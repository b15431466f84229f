import copy
import json

import hopbench as hb
from hopbench.report.comparison import markdown
from hopbench.report.dashboard.site import data_assets, render_page
from hopbench.report.dashboard.sources import load_sources
from hopbench.schema.record import Record
from hopbench.tracking.comparison import compare
from support.results import check_result, result, saved

DAMAGE = (None, "\ud800", -1, 0, 1e300, float("nan"), 10**400, [], [[]], ["a"], {"versions": 1})


def test_every_damaged_field_is_refused_or_harmless(tmp_path):
    timed = result(yardsticks=[1, 1, 1], proof={"versions": {"a": "1"}}, violations=["a"], stacks="a", output="a")
    sound = saved(tmp_path / "sound.json", timed, result([2, 3, 4], backend="b"), check_result(verdict="wrong"))
    data, path, refused = json.loads(sound.read_text()) | {"started": "2026-01-01"}, tmp_path / "r.json", 0
    baseline = Record.load(sound)
    places = [("started",), ("machine", "cpu"), ("machine", "memory_bytes")]
    places += [("cells", number, name) for number in (0, 2) for name in data["cells"][number]]
    for *parents, name in places:
        for value in DAMAGE:
            owner = damaged = copy.deepcopy(data)
            for parent in parents:
                owner = owner[parent]
            owner[name] = value
            path.write_text(json.dumps(damaged))
            try:
                record = Record.load(path)
            except hb.InputError:
                refused += 1
                continue
            markdown(compare(baseline, record), "old", "new").encode()
            sources = load_sources([path])
            assert render_page(sources, {}, asv_site=False).encode()
            assert data_assets(sources, None)
            assert len(hb.load_records(path)) == 3
    assert 0 < refused < len(places) * len(DAMAGE)
