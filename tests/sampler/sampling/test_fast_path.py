"""The fast path admits only the options that it lists."""

from dataclasses import dataclass, field, fields

import numpy as np
import pytest

import hopbench as hb
from hopsampler.sampling.fast_path import SUPPORTED_FIELDS, FastPath

# A value other than the default, for every field that the fast path does not list.
UNSUPPORTED = {
    "weighted": True,
    "temporal": "last",
    "strict_time": True,
    "window": 0,
    "disjoint": True,
    "subgraph": "induced",
    "negatives": 1,
    "exclude": "self",
    "reverse_types": {},
}


@pytest.fixture
def takes_fast_path(tiny, monkeypatch):
    def check(**options):
        calls, draw = [], FastPath.draw
        monkeypatch.setattr(FastPath, "draw", lambda *arguments: calls.append(arguments) or draw(*arguments))
        sampler = hb.NeighborSampler(tiny, [3, 2], **options)
        sampler.sample(np.arange(4))
        for num_workers in (0, 2):
            list(hb.Loader(sampler, np.arange(4), num_workers=num_workers, start_method="thread"))
        assert len(calls) in (0, 3)
        return bool(calls)

    return check


@pytest.mark.parametrize(
    "options", [{}, {"replace": True, "frontier": "all"}, {"edge_ids": False, "features": False}], ids=str
)
def test_listed_options_take_it(takes_fast_path, options):
    assert takes_fast_path(**options)


@pytest.mark.parametrize("options", [{"disjoint": True}, {"subgraph": "induced"}], ids=str)
def test_other_options_take_the_general_path(takes_fast_path, options):
    assert not takes_fast_path(**options)


def test_every_unlisted_field_turns_it_off():
    assert {spec_field.name for spec_field in fields(hb.Spec)} == SUPPORTED_FIELDS | set(UNSUPPORTED)
    assert [name for name, value in UNSUPPORTED.items() if FastPath.supports(hb.Spec([3], **{name: value}))] == []


@pytest.mark.parametrize(
    ("new_options", "expected"), [({}, True), ({"algorithm": "labor"}, False), ({"layer_sizes": [64]}, False)], ids=str
)
def test_a_field_added_later_turns_it_off_unless_at_its_default(takes_fast_path, monkeypatch, new_options, expected):
    @dataclass(frozen=True)
    class LaterSpec(hb.Spec):
        algorithm: str = "neighbor"
        layer_sizes: list = field(default_factory=list)

        def options(self):
            return {}  # what a loader's state records has no say in this

    monkeypatch.setattr("hopsampler.sampling.neighbor.Spec", lambda **options: LaterSpec(**options, **new_options))
    assert takes_fast_path() == expected
