"""Distribution: every neighbour, and every subset of neighbours, is as likely as every other.

Rows go from small to large, so the first failure is on the smallest input.
"""

import math
from collections import Counter
from itertools import combinations, combinations_with_replacement

import numpy as np

from hopbench.conformance.draws import DEGREE, star_places, tree_places, typed_places
from hopbench.conformance.subject import Subject
from hopbench.graphs.arrays import Array

# (in-degree, fanout). Samplers switch methods on the fanout and on its share of the row.
_ROWS = ((2, 1), (4, 2), (10, 3), (10, 9), (100, 5), (100, 70), (300, 25))
_SUBSETS = ((4, 2), (5, 3), (7, 3))
_MULTISETS = ((2, 2), (3, 2), (2, 5), (5, 3))
# On both sides of 2**15 and 2**16, where generators of few bits go wrong.
_HUBS = (1_000, 40_000, 100_000)
_HUB_FANOUT, _HUB_ROWS = 25, 8_000


def each_neighbour(subject: Subject, drawn: Array, degree: int, replace: bool) -> None:
    """`drawn` has one sample in its last dimension. The neighbour furthest from its share is named first."""
    counts, fanout = np.bincount(drawn.ravel(), minlength=degree), drawn.shape[-1]
    trials, share = (drawn.size, 1 / degree) if replace else (drawn.size // fanout, fanout / degree)
    for place in np.argsort(-abs(counts - counts.mean()), kind="stable"):
        subject.expect(
            f"neighbour {place + 1} of {degree}", counts[place], trials, share, "draws" if replace else "samples"
        )


def neighbours(subject: Subject, replace: bool = False) -> None:
    """Each neighbour of a row of 2 to 300 edges is drawn equally often."""
    # One row alone comes first: a backend may order each row differently, which would blur a bias over many.
    each_neighbour(subject, star_places(subject, 3, 1, replace, rows=600, seeds=1), 3, replace)
    for degree, fanout in _ROWS:
        each_neighbour(subject, star_places(subject, degree, fanout, replace), degree, replace)


def subsets(subject: Subject, replace: bool = False) -> None:
    """Each subset of a small row comes as often as it should."""
    for degree, fanout in _MULTISETS if replace else _SUBSETS:
        drawn = np.sort(star_places(subject, degree, fanout, replace).reshape(-1, fanout))
        counts = Counter(map(tuple, drawn.tolist()))
        for subset in (combinations_with_replacement if replace else combinations)(range(degree), fanout):
            orders = math.factorial(fanout) // math.prod(map(math.factorial, Counter(subset).values()))
            share = orders / degree**fanout if replace else 1 / math.comb(degree, fanout)
            what = f"neighbours {', '.join(str(place + 1) for place in subset)} of {degree}"
            subject.expect(what, counts[subset], len(drawn), share, "samples")


def hubs(subject: Subject, replace: bool = False) -> None:
    """Rows of 1,000 to 100,000 edges are covered evenly, by all samples together and by each."""
    for degree in _HUBS:
        drawn = star_places(subject, degree, _HUB_FANOUT, replace, _HUB_ROWS).reshape(-1, _HUB_FANOUT)
        early = drawn < degree // 2
        subject.expect("the first half of the row", early.sum(), drawn.size, 1 / 2)
        for tenth, count in enumerate(np.bincount(10 * drawn.ravel() // degree, minlength=10), 1):
            subject.expect(f"tenth {tenth} of the row", count, drawn.size, 1 / 10)
        for rest, count in enumerate(np.bincount(drawn.ravel() % 8, minlength=8)):
            subject.expect(f"places that leave {rest} when divided by 8", count, drawn.size, 1 / 8)
        missed = (1 - 1 / degree) ** drawn.size if replace else (1 - _HUB_FANOUT / degree) ** len(drawn)
        subject.expect("no draw at all", degree - len(np.unique(drawn)), degree, missed, "neighbours")
        for number, count in enumerate(np.bincount(early.sum(axis=1), minlength=_HUB_FANOUT + 1)):
            ways = math.comb(degree // 2, number) * math.comb(degree // 2, _HUB_FANOUT - number)
            share = (
                math.comb(_HUB_FANOUT, number) / 2**_HUB_FANOUT if replace else ways / math.comb(degree, _HUB_FANOUT)
            )
            subject.expect(f"exactly {number} draws from the first half", count, len(drawn), share, "samples")


def later_hops(subject: Subject) -> None:
    """Draws at the second hop are uniform."""
    for drawn in list(tree_places(subject).values())[1:]:
        each_neighbour(subject, drawn[..., None], DEGREE, replace=False)


def typed_draws(subject: Subject) -> None:
    """Draws on a typed graph are uniform within each edge type."""
    for drawn in typed_places(subject):
        each_neighbour(subject, drawn[..., None], DEGREE, replace=False)


def threaded(subject: Subject) -> None:
    """Draws on two threads are uniform."""
    for degree, fanout in ((3, 1), (10, 3), (100, 5)):
        each_neighbour(subject, star_places(subject, degree, fanout), degree, replace=False)
