"""Every check passes a correct sampler and fails a broken one."""

import math
from functools import cache

import pytest
from scipy.stats import binom

import hopbench as hb
from hopbench.conformance.child import judge
from hopbench.conformance.context import CheckContext
from hopbench.conformance.suite import CHECKS, select
from hopbench.oracle.significance import FALSE_ALARM, is_surprising
from support import broken_algorithms, broken_samplers

CAUGHT_BY = {
    "SwappedDirection": ["ordinary"],
    "ShiftedEdgeIds": ["ordinary"],
    "HiddenReplacement": ["ordinary"],
    "CapsReplacement": ["replacement"],
    "CapsAllNeighbors": ["all-neighbours"],
    "ZeroMeansAll": ["zero-fanout"],
    "MergesParallelEdges": ["parallel-edges"],
    "DrawsFromEmptyRows": ["empty-rows"],
    "FloatsWhenEmpty": ["no-seeds", "no-edges"],
    "MergesRepeatedSeeds": ["repeated-seeds"],
    "DropsEmptyTypes": ["empty-types"],
    "OneFanoutForAllTypes": ["typed", "sink-types", "source-types", "mixed-seeds"],
    "RolledFeatures": ["features"],
    "RacesOnThreads": ["threaded"],
    "ReadsInt32AsInt64": ["int32-ids"],
    "DropsLastBatch": ["epoch"],
    "ReusesItsBuffer": ["epoch"],
    "ReversesBatches": ["seed-order"],
    "FloydOffByOne": ["neighbours", "subsets", "later-hops", "typed-draws", "threaded-draws", "threaded-typed"],
    "FirstK": ["neighbours", "hubs"],
    "ModuloBias": ["hubs", "hubs-replace"],
    "FewBits": ["hubs-replace"],
    "RoundsToNearest": ["neighbours-replace"],
    "Window": ["subsets", "subsets-replace", "hubs"],
    "SlightBias": ["neighbours"],
    "EvenlySpaced": ["joint"],
    "RandomStride": ["joint"],
    "Stratified": ["joint"],
    "TableOfPatterns": ["joint"],
    "Antithetic": ["joint-replace"],
    "NodeIdsThroughFloat32": ["large-ids"],
    "EdgeIdsThroughFloat32": ["large-ids"],
    "NarrowLocalIds": ["large-batches"],
    "StreamWrapsAround": ["late-rows"],
    "RunsOutOfRandomBits": ["late-rows"],
    "HopNumberWrapsAround": ["deep-hops"],
    "CapsWideFanouts": ["wide-fanouts"],
    "SlightHubBias": ["hubs"],
    "SeedsShareAStream": ["seeds", "threaded-seeds"],
    "HopsShareAStream": ["hops"],
    "TypesShareAStream": ["edge-types"],
    "IgnoresTheKey": ["batches", "same-seed", "workers-thread"],
    "StuckUnderOneRule": ["batches"],
    "KeyPlusRow": ["batches"],
    "WorkersShareAStream": ["workers-fork", "worker-counts"],
    "ReplaysEpochs": ["epochs", "epochs-fork", "epochs-thread"],
    "Unseeded": ["same-seed"],
    "DependsOnThreads": ["thread-counts"],
    "DropsLightEdges": ["weighted"],
    "DrawsZeroWeights": ["zero-weights"],
    "FlattensWeights": ["weighted-draws", "weighted-replace"],
    "LeaksTheFuture": ["time-bound"],
    "LeaksAtLaterHops": ["time-bound"],
    "DropsTies": ["time-bound"],
    "IgnoresTheWindow": ["time-window"],
    "SwapsTimeRules": ["most-recent", "timed-draws"],
    "IgnoresNodeTimes": ["node-times"],
    "SwapsLinkEnds": ["link-pairs"],
    "OneNegativeOnly": ["negatives"],
    "LooseWhenStrict": ["strict-negatives"],
    "ReplaysItsDraws": ["negative-draws"],
    "LeaksTheSeedLink": ["seed-links"],
    "LeaksTheReverse": ["seed-links"],
    "ExcludesAfterDrawing": ["excluded-fanout"],
    "SharesNodes": ["disjoint"],
    "KeepsOnlyDrawnEdges": ["trees", "induced", "bidirectional"],
    "CapsBatchSize": ["layer-wise"],
    "RollsEdgeAttributes": ["attributes"],
    "ForgetsNodeOffsets": ["small-graphs"],
    "WrapsBadIds": ["huge-id", "id-past-end", "negative-id"],
    "ThinsShortRows": ["labor-batches"],
    "ValuePerEdge": ["labor-sharing"],
    "DegreeOffByOne": ["labor-inclusion"],
    "AdjacentIdsShareAValue": ["labor-joint"],
    "OneValueForAllHops": ["labor-streams"],
    "LaborWorkersShareAStream": ["labor-workers", "labor-worker-counts"],
    "UnseededLabor": ["labor-same-seed"],
    "LaborWrapsBadIds": ["labor-bad-id"],
    "WalksBackwards": ["walk-steps"],
    "FavorsLowIds": ["walk-draws"],
    "FlattensWalkWeights": ["walk-weights", "node2vec-weights"],
    "WalksOnZeroWeights": ["walk-zero-weights"],
    "SwapsPAndQ": ["node2vec-draws"],
    "NearByInEdges": ["node2vec-directed"],
    "NeverRepeatsTheMetapath": ["metapaths"],
    "WalksShareAStream": ["walk-streams"],
    "WalkWorkersShareAStream": ["walk-workers", "walk-worker-counts"],
    "UnseededWalks": ["walk-same-seed"],
    "WalksWrapBadIds": ["walk-bad-id"],
}
# A leak must be named as one.
NAMED_AS = {
    ("DrawsZeroWeights", "zero-weights"): "has weight 0",
    ("LeaksTheFuture", "time-bound"): "has time 6, and its seed has time 5",
    ("LeaksAtLaterHops", "time-bound"): "has time 6, and its seed has time 5",
    ("LeaksTheSeedLink", "seed-links"): "is a seed link, or its reverse",
    ("LeaksTheReverse", "seed-links"): "edge 1>0",
    ("SwapsTimeRules", "most-recent"): "later ones",
    ("LooseWhenStrict", "strict-negatives"): "the strict negative",
}
# The others repeat the fork checks with workers that are slow to start. `make test-peers` runs those on native.
CHECKED_HERE = [check.name for check in CHECKS if not check.name.endswith(("-spawn", "-forkserver"))]

pytestmark = pytest.mark.usefixtures("keep_the_thread_count")


@cache
def outcome(sampler, check):
    backend = getattr(broken_samplers, sampler, None) or getattr(broken_algorithms, sampler)
    return judge(CheckContext(backend()), select((check,))[0]).outcome


@cache
def native(check):
    return judge(CheckContext(hb.get_backend("native")), select((check,))[0])


@pytest.mark.parametrize("check", CHECKED_HERE)
def test_native_passes(check):
    assert native(check).outcome.verdict == "ok", native(check)


def test_the_suite_keeps_its_stated_false_alarm_rate():
    """It follows the test above so that one process is likely to run both, and judges native only once."""
    comparisons = sum(native(check).comparisons for check in CHECKED_HERE)
    comparisons += 2 * (native("workers-fork").comparisons + native("epochs-fork").comparisons)
    assert 0 < comparisons * FALSE_ALARM <= 1e-5


@pytest.mark.parametrize(
    ("sampler", "check"), [(name, check) for name, checks in CAUGHT_BY.items() for check in checks]
)
def test_a_broken_sampler_is_caught(sampler, check):
    found = outcome(sampler, check)
    assert found.verdict == "wrong"
    assert all(getattr(found, field) for field in ("input", "expected", "got"))
    assert NAMED_AS.get((sampler, check), "") in found.got


@pytest.mark.parametrize("check", CHECKED_HERE)
def test_the_sampler_that_they_break_passes(check):
    sound = {"labor": "SoundLabor", "walks": "SoundWalks"}.get(select((check,))[0].group, "Sound")
    found = outcome(sound, check)
    assert (outcome("Altered", check) if found.verdict == "skipped" else found).verdict == "ok"


def test_every_check_is_proved():
    assert {check for checks in CAUGHT_BY.values() for check in checks} == set(CHECKED_HERE)
    assert all(check in CAUGHT_BY[sampler] for sampler, check in NAMED_AS)


@pytest.mark.parametrize(
    ("sampler", "check"),
    [
        ("ReadsInt32AsInt64", "ordinary"),
        ("FloydOffByOne", "seeds"),
        ("FloydOffByOne", "batches"),
        ("Window", "neighbours"),
        ("ModuloBias", "neighbours"),
        ("NearByInEdges", "node2vec-draws"),
        ("SwapsPAndQ", "walk-draws"),
        ("SoundLabor", "typed"),
        ("KeepsTheFirstEdges", "ordinary"),
    ],
)
def test_a_fault_is_not_blamed_on_another_check(sampler, check):
    assert outcome(sampler, check).verdict == "ok"


@pytest.mark.parametrize(
    ("sampler", "check", "reason"),
    [
        ("SoundLabor", "neighbours", "its nodes share their draws"),
        ("SoundLabor", "replacement", "no such option under LABOR"),
        ("SoundWalks", "ordinary", "it has only random walks"),
        ("Sound", "labor-sharing", "it has only neighbor sampling"),
        ("KeepsTheFirstEdges", "hubs", "it waives the rule distribution: it keeps the first edges"),
    ],
)
def test_a_check_of_another_algorithm_is_skipped_with_the_reason(sampler, check, reason):
    assert outcome(sampler, check).verdict == "skipped"
    assert reason in outcome(sampler, check).reason


def test_a_waiver_leaves_the_other_rules_in_force():
    assert outcome("KeepsTooFewFirstEdges", "ordinary").verdict == "wrong"


def test_a_failure_shows_the_smallest_input():
    assert outcome("MergesRepeatedSeeds", "repeated-seeds").input == (
        "2 nodes; edges 1>0; seeds 0 0; fanouts -1; frontier new"
    )
    assert outcome("CapsAllNeighbors", "all-neighbours").input.count(">") == 11
    found = outcome("FloydOffByOne", "neighbours")
    assert (found.input, found.expected, found.got) == (
        "a node with 3 in-edges; fanouts 1",
        "neighbor 3 of 3 in 33.33% of samples",
        "0% (0 of 600)",
    )


@pytest.mark.parametrize(("trials", "share"), [(10, 0.01), (600, 1 / 3), (8000, 1e-7), (100_000, 0.5)])
def test_one_comparison_keeps_its_rate(trials, share):
    alarms = [count for count in range(trials + 1) if is_surprising(count, trials, share)]
    assert 0 < math.fsum(binom.pmf(alarms, trials, share)) <= FALSE_ALARM
