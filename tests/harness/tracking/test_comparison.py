import numpy as np
import pytest

from hopbench import InputError
from hopbench.schema.record import Record
from hopbench.schema.results import HazardCase, HazardResult
from hopbench.tracking.comparison import compare
from hopbench.tracking.slowdowns import Thresholds
from support.results import MACHINE, check_result, result

STEADY = (1.0, 1.01, 0.99, 1.0, 1.02)


def scaled(factor, rounds=STEADY, **changes):
    return result([factor * seconds for seconds in rounds], **changes)


def judged(old, new, machine=MACHINE, threshold=0.1):
    return compare(Record(MACHINE, [old]), Record(machine, [new]), Thresholds(threshold))


@pytest.mark.parametrize(
    ("new", "outcome", "judgement"),
    [
        (scaled(1.0), "same", "no regression"),
        (scaled(1.08), "same", "no regression"),
        (scaled(1.15), "slower", "regression"),
        (scaled(0.7), "faster", "no regression"),
        (result([0.7, 2.0, 1.0, 1.9, 0.8]), "inconclusive", "inconclusive"),
        (result([2.0, 2.0]), "inconclusive", "inconclusive"),
        (scaled(2.0, edges=110.0), "inconclusive", "inconclusive"),
        (result(()), "inconclusive", "inconclusive"),
        (scaled(1.0, seconds_per_batch=2.0), "slower", "regression"),
        (scaled(0.5, verdict="wrong"), "violation", "regression"),
        (result((), verdict="crashed"), "violation", "regression"),
        (result((), verdict="skipped"), "removed", "inconclusive"),
    ],
)
def test_interleaved_cells(new, outcome, judgement):
    comparison = judged(scaled(1.0), new)
    assert ([change.outcome for change in comparison.changes], comparison.judgement) == ([outcome], judgement)


@pytest.mark.parametrize(
    ("factor", "outcome", "note"), [(1.0, "same", ""), (1.15, "inconclusive", "hopbench gate"), (1.3, "slower", "")]
)
def test_separate_runs_need_a_larger_change(factor, outcome, note):
    (change,) = judged(scaled(1.0), scaled(factor, wave="later")).changes
    assert change.outcome == outcome
    assert note in change.note
    assert change.ratio.value == pytest.approx(factor)


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("ok", "ok", "same"),
        ("ok", "hung", "violation"),
        ("ok", "refused", "violation"),
        ("wrong", "crashed", "violation"),
        ("wrong", "wrong", "still bad"),
        ("crashed", "wrong", "still bad"),
        ("wrong", "ok", "fixed"),
        ("skipped", "wrong", "added"),
    ],
)
def test_checks(old, new, outcome):
    assert judged(check_result(verdict=old), check_result(verdict=new)).changes[0].outcome == outcome


@pytest.mark.parametrize(
    ("old", "new", "outcome", "judgement"),
    [
        ([], [check_result(verdict="crashed")], "violation", "regression"),
        ([check_result(verdict="skipped")], [check_result(verdict="hung")], "violation", "regression"),
        ([check_result()], [check_result(verdict="skipped", finding=None)], "violation", "regression"),
        ([check_result()], [check_result(verdict="wrong"), check_result()], "violation", "regression"),
        ([check_result()], [check_result(verdict="skipped", finding="unpromised")], "removed", "inconclusive"),
        ([check_result()], [], "removed", "inconclusive"),
        ([], [check_result(verdict="wrong", backend="newcomer")], "added", "no regression"),
    ],
)
def test_cells_that_one_side_did_not_run(old, new, outcome, judgement):
    comparison = compare(Record(MACHINE, [result(), *old]), Record(MACHINE, [result(), *new]))
    assert ([change.outcome for change in comparison.changes], comparison.judgement) == ([outcome, "same"], judgement)


def test_another_machine_leaves_times_unjudged_but_not_violations():
    other = MACHINE | {"cores": 64}
    comparison = judged(scaled(1.0), scaled(2.0), other)
    assert comparison.judgement == "inconclusive"
    assert comparison.warnings == ["the machines differ (cores 2 against 64), so times are not judged"]
    assert judged(scaled(1.0), scaled(1.0, verdict="wrong"), other).judgement == "regression"


def test_times_on_different_cards_are_not_compared_and_interpreted_cells_are_only_checked():
    assert judged(scaled(1.0, gpu="A100"), scaled(2.0, gpu="A100")).judgement == "regression"
    assert "GPUs differ" in judged(scaled(1.0, gpu="H100"), scaled(2.0, gpu="A100")).changes[0].note
    checked = result((), interpreted=True)
    assert judged(checked, checked).judgement == "no regression"
    assert judged(checked, result((), "wrong", interpreted=True)).judgement == "regression"


def test_other_workloads_are_not_compared():
    comparison = judged(scaled(1.0), scaled(2.0, batch_size=8))
    assert (dict(comparison.counts), comparison.judgement) == ({"added": 1, "removed": 1}, "inconclusive")
    assert "no cell in common" in comparison.warnings[0]


def test_the_threshold():
    assert judged(scaled(1.0), scaled(1.3), threshold=0.5).judgement == "no regression"
    for bad in (-1, float("nan"), float("inf")):
        with pytest.raises(InputError, match=r"such as 0\.1"):
            judged(scaled(1.0), scaled(1.0), threshold=bad)


def test_pairing_sees_through_a_drift_of_a_factor_of_two():
    random, judgements = np.random.RandomState(0), {1.0: [], 1.3: []}
    for _ in range(100):
        for factor, outcomes in judgements.items():
            drift = np.linspace(1, 2, 16)
            old, new = (result((scale * drift * np.exp(random.normal(0, 0.08, 16))).tolist()) for scale in (1, factor))
            outcomes.append(judged(old, new).judgement)
    assert [outcomes.count("regression") for outcomes in judgements.values()] == [0, 100]


def test_a_hazards_worst_case_does_not_hide_another_that_has_gone_bad():
    def record(second):
        cases = [
            HazardCase(case="a", verdict="crashed", reason="why"),
            HazardCase(case="b", verdict=second, reason="why"),
        ]
        return Record({}, [HazardResult(backend="dgl", hazard="leaks", verdict="crashed", reason="", cases=cases)])

    changes = [compare(record("ok"), record(second)).changes[0] for second in ("ok", "skipped", "hung")]
    assert [(change.outcome, change.note) for change in changes] == [("still bad", "")] * 2 + [("violation", "b: why")]
