"""The rule that the gate applies, on simulated times."""

from collections import Counter

import numpy as np
import pytest

from hopbench.schema.record import Record
from hopbench.tracking import paired_timing
from hopbench.tracking.comparison import compare
from hopbench.tracking.paired_timing import ROUNDS, combined
from hopbench.tracking.slowdowns import GATE_THRESHOLD, MAX_PROCESSES, Thresholds, judge_processes
from support.results import MACHINE, result


def simulated_outcome(random, slowdown, process_noise, round_noise):
    old, new = [], []
    for _ in range(MAX_PROCESSES):
        for rounds, factor in ((old, 1), (new, slowdown)):
            logs = random.normal(0, process_noise) + random.normal(0, round_noise, ROUNDS)
            rounds.append(list(factor * np.exp(logs) * np.where(random.rand(ROUNDS) < 0.05, 3, 1)))  # some stall
        outcome = judge_processes(old, new, GATE_THRESHOLD, num_cells=7).outcome
        if outcome != "inconclusive":
            break
    return outcome


@pytest.mark.parametrize(("process_noise", "round_noise"), [(0.01, 0.05), (0.1, 0.02), (0.05, 0.3)])
def test_noise_alone_is_almost_never_a_slowdown(process_noise, round_noise):
    random = np.random.RandomState(0)
    # Each of seven cells may be convicted about three times in a thousand.
    assert Counter(simulated_outcome(random, 1, process_noise, round_noise) for _ in range(150))["slower"] <= 2


def test_ten_percent_is_caught_at_the_noise_of_a_shared_machine():
    random = np.random.RandomState(0)
    assert Counter(simulated_outcome(random, 1.1, 0.015, 0.07) for _ in range(40))["slower"] >= 36


def test_one_unlucky_process_convicts_nobody():
    steady = [1.0, 1.001, 0.999] * 5
    assert judge_processes([steady], [[2 * seconds for seconds in steady]], 0.05, 1).outcome == "inconclusive"


def timed(rounds, **changes):
    return result(rounds, rounds_per_process=[len(rounds)], **changes)


def test_later_attempts_add_rounds_and_never_clear_a_bad_verdict():
    old, new = combined((timed([1, 1]), timed([2, 2], verdict="wrong")), (timed([4, 4]), timed([2, 2])))
    assert (old.rounds, old.rounds_per_process, old.seconds_per_batch) == ([1, 1, 4, 4], [2, 2], 2)
    assert new.verdict == "wrong"
    assert [side.verdict for side in combined((old, new), (timed([1]), result((), "crashed")))] == ["ok", "crashed"]


def test_only_unsettled_cells_are_timed_again_and_the_sides_keep_their_places(monkeypatch):
    requests = []

    def time_cells(sides, cells, *_):
        requests.append((sides[0], cells))
        return [[result([{"old": 1, "new": cell}[side]] * 5) for side in sides] for cell in cells]

    monkeypatch.setattr(paired_timing, "time_cells", time_cells)
    pairs = paired_timing.time_until_settled(
        "old", "new", [1, 3], lambda pair: len(pair[1].rounds_per_process) >= pair[1].rounds[0], print
    )
    assert requests == [("old", [1, 3]), ("new", [3]), ("old", [3])]
    assert [set(side.rounds) for pair in pairs for side in pair] == [{1}, {1}, {1}, {3}]


@pytest.mark.parametrize(
    ("time", "count", "wave", "outcomes"),
    [
        (1.0, 1.005, "w", ["same", "same"]),
        (1.0, 1.02, "w", ["same", "slower"]),
        (1.0, 0.9, "w", ["same", "faster"]),
        (1.5, 1.0, "w", ["slower", "same"]),
        (0.5, 1.2, "w", ["faster", "same"]),
        (1.3, 1.0, "later", ["inconclusive", "same"]),
        (2.5, 1.0, "later", ["slower", "same"]),
        (0.5, 1.2, "later", ["faster", "slower"]),
        (1.0, None, "w", ["same", "inconclusive"]),
    ],
)
def test_counts_are_judged_beside_times(time, count, wave, outcomes):
    steady = np.array([1, 1.01, 0.99, 1])
    old = result(steady.tolist(), instructions_per_batch=1e6)
    counted = {"instructions_per_batch": count * 1e6} if count else {"count_error": "it crashed"}
    changes = compare(
        Record(MACHINE, [old]), Record(MACHINE, [result(list(time * steady), wave=wave, **counted)])
    ).changes
    assert [change.outcome for change in sorted(changes, key=lambda change: change.is_count)] == outcomes


def test_a_stalled_round_does_not_hide_a_large_slowdown():
    old, new = result([1, 1.1, 1.6]), result([2.5, 2.4, 6], wave="later")
    (change,) = compare(Record(MACHINE, [old]), Record(MACHINE, [new]), Thresholds()).changes
    assert change.ratio.low < 1.1
    assert change.outcome == "slower"


@pytest.mark.parametrize(
    ("time", "edges", "outcome"), [(2, 103, "slower"), (2, 90, "slower"), (2, 200, "inconclusive")]
)
def test_in_the_gate_unequal_work_excuses_only_its_share(time, edges, outcome):
    rounds, processes = np.linspace(1, 1.01, 8), {"rounds_per_process": [2] * 4}
    old, new = result([1] * 8, **processes), result(list(time * rounds), edges=edges, **processes)
    assert compare(Record(MACHINE, [old]), Record(MACHINE, [new])).changes[0].outcome == outcome
