"""The fused kernel must be used for the options that it lists, and for no others."""

from collections import namedtuple
from dataclasses import dataclass, fields

import numpy as np
import pytest

import hopbench as hb
from hopkernels.cpu import fused
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import Index, Relation, Request, Rules
from hopsampler.sampling.buffer_pool import BufferPool

NUM_NODES = 3
SMALL_SEEDS, LARGE_SEEDS = np.array([1]), np.array([0])


@dataclass(frozen=True)
class FutureRules(Rules):
    novelty: object = None


def with_new_field(fields_type):
    """The named tuple as a later version might define it."""
    defaults = [*fields_type._field_defaults.values(), None]
    return namedtuple(f"Future{fields_type.__name__}", [*fields_type._fields, "novelty"], defaults=defaults)


FutureRelation, FutureIndex, FutureRequest = map(with_new_field, (Relation, Index, Request))


@pytest.fixture(scope="module")
def index_arrays():
    """Node 0 has too many in-edges for a small batch, and node 1 has five."""
    destinations = np.repeat([0, 1], [fused.MAX_EDGES + 1000, 5])
    return hb.Graph.from_edges(np.arange(len(destinations)) % NUM_NODES, destinations, NUM_NODES).index()


@pytest.fixture
def general_draws(monkeypatch):
    """Gets an entry for each batch that is drawn hop by hop."""
    calls, draw_by_hops = [], CpuSampler._draw_by_hops

    def counted(*arguments):
        calls.append(arguments)
        return draw_by_hops(*arguments)

    monkeypatch.setattr(CpuSampler, "_draw_by_hops", counted)
    return calls


def new_sampler(rules):
    return CpuSampler(rules, ThreadPool(0), lambda num_bytes: None)


@pytest.mark.parametrize("seeds", [SMALL_SEEDS, LARGE_SEEDS], ids=["small", "large"])
@pytest.mark.parametrize("changed", [None, "rules", "relation", "index"])
def test_a_new_field_turns_it_off_unless_it_is_at_its_default(index_arrays, general_draws, seeds, changed):
    novelty = {changed: np.arange(3)}
    relation = FutureRelation(0, 0, novelty=novelty.get("relation"))
    sampler = new_sampler(FutureRules([NUM_NODES], [relation], [[-1]], novelty=novelty.get("rules")))
    index = FutureIndex(*index_arrays, novelty=novelty.get("index"))
    for key in range(2):
        sampler.draw(index, Request([seeds], key), BufferPool())
    assert len(general_draws) == (1 if changed is None and seeds is SMALL_SEEDS else 2)
    general_draws.clear()
    sampler.draw_homogeneous(*index_arrays, seeds, 2, BufferPool())
    assert len(general_draws) == (changed is not None)


def test_a_new_field_of_a_request_is_noticed_while_it_is_in_use(index_arrays, general_draws, monkeypatch):
    monkeypatch.setattr(fused, "Request", FutureRequest)
    sampler = new_sampler(Rules([NUM_NODES], [Relation(0, 0)], [[-1]]))
    for novelty, num_general_draws in [(None, 1), (None, 1), ("set", 2), ("set", 3), (None, 3)]:
        sampler.draw(Index(*index_arrays), FutureRequest([SMALL_SEEDS], 0, novelty=novelty), BufferPool())
        assert len(general_draws) == num_general_draws


def test_later_batches_pay_for_no_check(index_arrays, monkeypatch):
    sampler = new_sampler(Rules([NUM_NODES], [Relation(0, 0)], [[-1]]))
    for _ in range(2):
        sampler.draw(Index(*index_arrays), Request([SMALL_SEEDS], 0), BufferPool())
    monkeypatch.delattr(fused, "_unlisted_are_default")
    monkeypatch.delattr(CpuSampler, "_draw_by_hops")
    assert sampler.draw(Index(*index_arrays), Request([SMALL_SEEDS], 1), BufferPool()).edges.shape == (3, 5)


@pytest.mark.parametrize("option", [{"disjoint": True}, {"most_recent": True}, {"subgraph": "tree"}], ids=str)
def test_unlisted_rules_are_refused(option):
    assert fused.supports_rules(Rules([NUM_NODES], [Relation(0, 0)], [[2]], replace=True, expand_all=True))
    assert not fused.supports_rules(Rules([NUM_NODES], [Relation(0, 0)], [[2]], **option))


def test_every_listed_field_exists():
    existing = {
        "rules": [field.name for field in fields(Rules)],
        "relation": Relation._fields,
        "index": Index._fields,
        "request": Request._fields,
    }
    for name, listed in fused.SUPPORTED_FIELDS.items():
        assert listed <= set(existing[name])
