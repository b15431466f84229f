"""Repeatability: the same random seed gives the same batches."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from hopbench.conformance.case import Case, random_case
from hopbench.conformance.checks.walks import read_walks
from hopbench.conformance.context import SEED, CheckContext, CheckFailedError
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.batch import Batch

_BATCH_SIZE = 250
_NUM_NODES = 2_000


class _BatchIds(NamedTuple):
    nodes: list[int]
    edges: list[int]


@cache
def _case() -> Case:
    case = random_case(0, num_nodes=_NUM_NODES, num_edges=40_000, fanouts=[5, 5])
    return replace(case, seeds={NODE: np.arange(1_000)}, summary="a random graph of 2,000 nodes; seeds 0 to 999")


def _read_ids(context: CheckContext, batches: Iterable[Batch]) -> list[_BatchIds]:
    ids = []
    for batch in batches:
        if context.algorithm == WALK:
            walks = read_walks(context, _case(), batch)
            steps = walks[:, :-1] * _NUM_NODES + walks[:, 1:]
            ids.append(_BatchIds(walks[:, 0].tolist(), steps.ravel().tolist()))
            continue
        nodes, edges = context.read(_case(), batch)
        ids.append(_BatchIds(nodes[NODE].ids.tolist(), edges[EDGE].ids.tolist()))
    return ids


def _from_sampler(context: CheckContext, seed: int = SEED) -> list[_BatchIds]:
    return _read_ids(context, context.batches(_case(), count=2, seed=seed))


def _from_loader(context: CheckContext, workers: int) -> list[_BatchIds]:
    (epoch,) = context.epochs(_case(), _BATCH_SIZE, workers)
    return _read_ids(context, epoch)


def _expect_equal(first_run: list[_BatchIds], second_run: list[_BatchIds], expected: str) -> None:
    if len(first_run) != len(second_run):
        raise CheckFailedError(expected, f"{len(first_run)} batches, and then {len(second_run)}")
    for number, (first, second) in enumerate(zip(first_run, second_run, strict=True)):
        if first != second:
            first_edges = set(first.edges)
            overlap = f"{len(first_edges.intersection(second.edges)):,} of {len(first_edges):,} edges"
            raise CheckFailedError(expected, f"two different versions of batch {number}, which share {overlap}")


def same_seed(context: CheckContext) -> None:
    """Two samplers, or two loaders, with the same random seed give the same batches. Another seed changes them."""
    first = _from_sampler(context)
    second = _from_sampler(context)
    reseeded = _from_sampler(context, SEED + 1)
    _expect_equal(first, second, "the same batches from two samplers with the same random seed")
    if first == reseeded:
        raise CheckFailedError("different batches from a different random seed", "the same batches")
    for workers in (0, 2) if context.start_methods else (0,):
        first = _from_loader(context, workers)
        second = _from_loader(context, workers)
        _expect_equal(first, second, "the same batches from two loaders with the same random seed")


def worker_counts(context: CheckContext) -> None:
    """The batches do not depend on the number of workers."""
    without_workers = _from_loader(context, 0)
    for workers in (1, 3):
        _expect_equal(without_workers, _from_loader(context, workers), "the same batches as with no workers")


def thread_counts(context: CheckContext) -> None:
    """The batches do not depend on the number of threads."""
    context.threads = 1
    one_thread = _from_sampler(context)
    context.threads = 2
    two_threads = _from_sampler(context)
    _expect_equal(one_thread, two_threads, "the same batches as on one thread")
