"""Streams: one draw says nothing of another, whether they differ in seed, hop, batch, worker or epoch."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from hopbench.checks.chance import is_surprising, percent
from hopbench.conformance.case import stars
from hopbench.conformance.draws import DEGREE, star_places, tree_places, typed_places
from hopbench.conformance.subject import Subject, UnmetError
from hopbench.graphs.arrays import Array
from hopbench.graphs.schema import EDGE, NODE

_STAR, _FANOUT, _BATCHES = 1_000, 10, 8
# Fewer where each takes seconds to start.
_WORKERS = {None: 0, "fork": 4, "thread": 4, "spawn": 2, "forkserver": 2}


def _independent(subject: Subject, first: Array, second: Array, names: tuple[str, str]) -> None:
    """Judge pairs of picks, by batch and seed.

    What is due follows from how often each seed made each pick, so a bias is not taken for a dependence.
    """
    ones, others = (drawn.reshape(len(drawn), -1, 1) == np.arange(DEGREE) for drawn in (first, second))
    seen = np.bincount(first.ravel() * DEGREE + second.ravel(), minlength=DEGREE**2).reshape(DEGREE, DEGREE)
    due = ones.sum(axis=0).T @ others.sum(axis=0) / len(first)
    for one, other in product(range(DEGREE), repeat=2):
        if trials := int(seen[one].sum()):
            what, among = f"neighbour {other + 1} as {names[1]}", f"the samples with neighbour {one + 1} as {names[0]}"
            subject.expect(what, int(seen[one, other]), trials, min(1.0, due[one, other] / trials), among)


def seeds(subject: Subject) -> None:
    """The seeds of one batch draw independently, near or far apart."""
    for mode in (False, True):
        drawn = star_places(subject, DEGREE, 1, mode)[:, :, 0]
        for gap in (1, 2, 64, 256, 1024, drawn.shape[1] // 2):
            pairs = drawn[:, : drawn.shape[1] // (2 * gap) * 2 * gap].reshape(len(drawn), -1, 2, gap)
            _independent(
                subject, pairs[:, :, 0], pairs[:, :, 1], ("a seed's pick", f"the pick of the seed {gap} later")
            )


def hops(subject: Subject) -> None:
    """The second hop draws independently of the first."""
    for (name, first), (other, second) in combinations(tree_places(subject).items(), 2):
        _independent(subject, first, second, (name, other))


def edge_types(subject: Subject) -> None:
    """A seed draws independently for each edge type."""
    first, second = typed_places(subject)
    _independent(subject, first, second, ("the pick of one edge type", "the other's pick"))


def batches(subject: Subject) -> None:
    """Successive batches draw independently, and one's stream is not the other's, shifted by a seed."""
    drawn = star_places(subject, DEGREE, 1)[:, :, 0]
    first, second = drawn[:-1:2], drawn[1::2]
    if (same := (first == second).mean()) > 1 / 2:  # far beyond both chance and any bias short of a fixed choice
        raise UnmetError(f"the same pick in the next batch for {percent(1 / DEGREE)} of seeds", percent(same))
    for shift, whose in ((0, "its"), (1, "the previous seed's"), (-1, "the next seed's")):
        _independent(subject, first, np.roll(second, shift, axis=1), ("a seed's pick", f"{whose} pick one batch later"))


def _samples(subject: Subject, start_method: str | None) -> list[list[set[int]]]:
    """Two epochs of one seed in eight batches. Starting workers is slow, so two checks share them."""
    if start_method not in subject.shared:
        summary = f"a node with {_STAR:,} in-edges, {_BATCHES} times as the seed"
        case = replace(stars(1, _STAR, _FANOUT), seeds={NODE: [0] * _BATCHES}, summary=summary)
        epochs = subject.epochs(case, 1, _WORKERS[start_method], start_method, count=2)
        samples = [[set(subject.read(case, batch)[1][EDGE].ids.tolist()) for batch in epoch] for epoch in epochs]
        subject.shared[start_method] = subject.input, samples
    text, samples = subject.shared[start_method]
    subject.announce(text)
    if (counts := [len(epoch) for epoch in samples]) != [_BATCHES] * 2:
        raise UnmetError(f"{_BATCHES} batches an epoch", f"{counts[0]}, then {counts[1]}")
    return list(samples)


def _apart(subject: Subject, pairs: list[tuple[str, set[int], set[int]]]) -> None:
    subject.comparisons += len(pairs)
    close = [
        f"{names} share {len(one & other)} of their {_FANOUT} edges"
        for names, one, other in pairs
        if is_surprising(len(one & other), _FANOUT, _FANOUT / _STAR)
    ]
    if close:
        raise UnmetError("samples with hardly an edge in common", f"{close[0]} ({len(close)} of {len(pairs)} pairs do)")


def workers(subject: Subject, start_method: str) -> None:
    """Workers draw different samples for the same seed."""
    pairs = [
        (f"batches {one} and {other} of epoch {number}", epoch[one], epoch[other])
        for number, epoch in enumerate(_samples(subject, start_method))
        for one, other in combinations(range(_BATCHES), 2)
    ]
    _apart(subject, pairs)


def epochs(subject: Subject, start_method: str | None = None) -> None:
    """The second epoch does not replay the first."""
    first, second = _samples(subject, start_method)
    pairs = [
        (f"batch {one} of epoch 0 and batch {other} of epoch 1", first[one], second[other])
        for one, other in np.ndindex(_BATCHES, _BATCHES)
    ]
    _apart(subject, pairs)
