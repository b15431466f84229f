"""Repeatability: a fixed seed gives the same batches."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hopbench.conformance.case import Case, random_case
from hopbench.conformance.subject import SEED, Subject, UnmetError
from hopbench.graphs.schema import EDGE, NODE
from hopbench.sampling.batch import Batch

_BATCH_SIZE = 250


@cache
def _case() -> Case:
    summary = "a random graph of 2,000 nodes; seeds 0 to 999"
    return replace(random_case(0, 2_000, 40_000, fanouts=[5, 5]), seeds={NODE: np.arange(1_000)}, summary=summary)


def _contents(subject: Subject, batches: Iterable[Batch]) -> list[Any]:
    read = (subject.read(_case(), batch) for batch in batches)
    return [(nodes[NODE].ids.tolist(), edges[EDGE].ids.tolist()) for nodes, edges in read]


def _same(first: list[Any], second: list[Any], expected: str) -> None:
    if len(first) != len(second):
        raise UnmetError(expected, f"{len(first)} batches, and then {len(second)}")
    for number, (one, other) in enumerate(zip(first, second, strict=True)):
        if one != other:
            shared = len(set(one[1]) & set(other[1]))
            raise UnmetError(
                expected, f"two forms of batch {number}, which share {shared:,} of {len(set(one[1])):,} edges"
            )


def _epoch(subject: Subject, workers: int) -> list[Any]:
    return _contents(subject, subject.epochs(_case(), _BATCH_SIZE, workers)[0])


def same_seed(subject: Subject) -> None:
    """Two samplers, or two loaders, with one seed give the same batches. Another seed gives others."""
    first, second, other = (_contents(subject, subject.batches(_case(), 2, seed)) for seed in (SEED, SEED, SEED + 1))
    _same(first, second, "the same batches from two samplers with one seed")
    if first == other:
        raise UnmetError("other batches from another seed", "the same batches")
    for workers in (0, 2)[: 1 + bool(subject.start_methods)]:
        _same(_epoch(subject, workers), _epoch(subject, workers), "the same batches from two loaders with one seed")


def worker_counts(subject: Subject) -> None:
    """The batches do not depend on the number of workers."""
    alone = _epoch(subject, 0)
    for workers in (1, 3):
        _same(alone, _epoch(subject, workers), "the same batches as with no workers")


def thread_counts(subject: Subject) -> None:
    """The batches do not depend on the number of threads."""
    drawn = []
    for subject.threads in (1, 2):
        drawn.append(_contents(subject, subject.batches(_case(), 2)))
    _same(drawn[0], drawn[1], "the same batches as on one thread")
