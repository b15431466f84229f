import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hopbench as hb
from hopbench.schema.privacy import without_paths
from hopbench.schema.record import Record, result_from_json
from hopbench.timing.statistics import ratio, ratio_of_rounds, with_samples
from hopkernels.cache import cache_folder
from support.results import result


def test_a_record_keeps_fields_that_it_does_not_know(tmp_path):
    cell = result().to_json() | {"later": "kept"}
    Record({"cpu": "x"}, [result_from_json(cell)], {"note": {"a": 1}}).save(tmp_path / "a.json")
    Record.load(tmp_path / "a.json").save(tmp_path / "b.json")
    expected = {"format": 1, "machine": {"cpu": "x"}, "note": {"a": 1}, "cells": [cell]}
    assert json.loads((tmp_path / "b.json").read_text()) == expected


def record_with(cell):
    return json.dumps({"format": 1, "machine": {}, "cells": [cell]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 1, "machine": {}, "cel', "damaged"),
        ("[]", "not a record"),
        ('{"format": 2}', "upgrade hopbench"),
        (record_with(3), r"is damaged \(cell 0: it is not an object\)"),
        *(
            (
                record_with(result().to_json() | {name: value}),
                rf"is damaged \(cell 0: field {name} is missing or invalid\)",
            )
            for name, value in (("verdict", "fine"), ("workers", "two"), ("seconds_per_batch", math.nan))
        ),
    ],
)
def test_a_bad_record_is_a_clear_error(tmp_path, content, message):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(hb.InputError, match=message):
        Record.load(tmp_path / "bad.json")


def test_bursts_do_not_flatter_the_time_and_stalls_are_kept():
    timed = with_samples(result(edges=10), [[0.02, 0.0, 0.0, 0.02], [0.16, 0.0, 0.0, 0.0]])
    assert timed.seconds_per_batch == pytest.approx(0.02)
    assert (timed.p99_seconds, timed.edges_per_second) == pytest.approx((0.16, 500))


@pytest.mark.parametrize("paired", [True, False])
def test_intervals_are_those_of_the_t_tests(paired):
    slow, fast = np.array([2.1, 2.4, 1.9, 2.6]), np.array([1.0, 1.1, 1.0, 1.2])
    test = stats.ttest_rel(*np.log([slow, fast])) if paired else stats.ttest_ind(*np.log([slow, fast]), equal_var=False)
    interval = ratio_of_rounds(slow, fast, paired)
    assert (interval.low, interval.high) == pytest.approx(np.exp(test.confidence_interval()))
    assert interval.significant


def test_one_round_proves_nothing():
    assert not ratio_of_rounds([5.0], [1.0], paired=True).significant


def test_a_ratio_needs_equal_work():
    assert ratio(result([2, 2, 2], edges=101.9), result()).value == pytest.approx(2)
    assert ratio(result([2, 2, 2], edges=102.1), result()) is None
    assert ratio(result([]), result()) is None


def test_tracebacks_lose_this_machines_paths():
    files = [np.__file__, json.__file__, hb.__file__, Path.cwd() / "mine.py", Path.home() / "x" / "theirs.py"]
    text = without_paths(" ".join(f'"{os.fspath(file)}"' for file in files))
    assert text == '"numpy/__init__.py" "json/__init__.py" "hopbench/__init__.py" "mine.py" "~/x/theirs.py"'
    assert without_paths("[/build/gloo/tcp/pair.cc:537] Read error") == "[pair.cc:537] Read error"
    assert without_paths(f"line 40{cache_folder()}/peers/a.py") == "line 40$HOPBENCH_CACHE/peers/a.py"


@pytest.mark.parametrize("name", ["placement", "seed", "replace"])
def test_an_axis_that_every_release_writes_is_not_guessed(name, tmp_path):
    cell = result().to_json()
    del cell[name]
    (tmp_path / "a.json").write_text(record_with(cell))
    with pytest.raises(hb.InputError, match=f"field {name} is missing or invalid"):
        Record.load(tmp_path / "a.json")
