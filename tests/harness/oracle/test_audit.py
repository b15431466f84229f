"""The quick checks that `run` adds to the oracle."""

import numpy as np
import pytest

import hopbench as hb
from hopbench.oracle.statistical_audit import StatisticalAudit
from support import broken_samplers
from support.graphs import star


def rules(backend, graph, spec, seeds, batches=8):
    sampler, audit = backend.sampler(graph, spec), StatisticalAudit(graph, spec)
    for key in range(batches):
        audit.add(sampler.sample(seeds, key), f"batch {key}")
    return {violation.rule for violation in audit.violations()}


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("frontier", ["new", "all"])
@pytest.mark.parametrize("fanouts", [[1, 1], [5, 0, 3], [-1, 2]])
def test_native_raises_no_alarm(tiny, typed, fanouts, frontier, replace):
    spec, native = hb.Spec(fanouts, replace, frontier), hb.get_backend("native")
    assert not rules(native, tiny, spec, range(500)) | rules(native, typed, spec, {"paper": range(100)})


@pytest.mark.parametrize(
    ("sampler", "rule"),
    [("FloydOffByOne", "distribution"), ("RoundsToNearest", "distribution"), ("IgnoresTheKey", "stream")],
)
def test_a_broken_sampler_is_caught_on_an_ordinary_graph(tiny, sampler, rule):
    seeds = np.argsort(-tiny.in_degrees())[:1000]
    assert rule in rules(getattr(broken_samplers, sampler)(), tiny, hb.Spec([5, 5]), seeds)


def test_a_hub_bias_counts_only_where_it_is_reached(tiny):
    biased = broken_samplers.ModuloBias()
    assert rules(biased, star(40_000), hb.Spec([25]), [0] * 20) == {"distribution"}
    assert not rules(biased, tiny, hb.Spec([5, 5]), range(1000))


def test_samples_that_are_equal_by_chance_are_no_alarm():
    assert not rules(hb.get_backend("native"), star(3), hb.Spec([2]), [0], batches=100)


def test_a_shared_stream_is_found_when_only_later_hops_choose(tiny):
    assert "stream" in rules(broken_samplers.IgnoresTheKey(), tiny, hb.Spec([-1, 3]), range(20), batches=2)
