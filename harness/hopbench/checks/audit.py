"""Quick statistical checks of the batches of any workload: whether draws are unbiased, and streams distinct."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from hopbench.checks.batch import doubts_about_seeds
from hopbench.checks.chance import FALSE_ALARM, is_surprising, log_chance, percent
from hopbench.checks.form import MalformedError
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.spec import Spec

# Rows are judged in classes by their in-degree, so that a bias on hubs is not lost among small rows.
_DEGREES = (2, 16, 256, 4096, 32768)
_PARTS = ("first edge", "last edge", "first half", "middle half")
# More draws of one class and hop would cost time, and detect little that these do not.
_ENOUGH = 300_000
# Two batches are compared by the draws of this many seeds at their start.
LEADING = 8
_ROWS_AS_EVIDENCE = 100


class Audit:
    """Give it batches with `see`, and ask for `violations` if the oracle found none in them.

    `like` says what kind of seeds they have, if not plain nodes. Only batches whose edges come hop by hop
    show what was drawn, so others are passed over.
    """

    def __init__(self, graph: Graph, spec: Spec, like: Seeds | None = None) -> None:
        self._graph, self._spec, self._fanouts = graph, spec, spec.fanouts_by_type(graph.schema)
        self._like = Seeds([]) if like is None else like
        # By hop and class: the draws, then for each part those that fell in it, then those that were due.
        self._tallies: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(1 + 2 * len(_PARTS)))
        # By hop: the rows drawn by weight, those that lack their heaviest edge, and at most how many should.
        self._heaviest: dict[int, Array] = defaultdict(lambda: np.zeros(3))
        self._first_seen: dict[tuple[Any, ...], str] = {}
        self._repeats: list[tuple[float, str]] = []
        self._batches = 0

    def see(self, batch: Any, name: str, leading: int = LEADING, tally: bool = True) -> None:
        """Take in a batch. Each is compared with those whose `leading` first seeds are the same."""
        with suppress(MalformedError):
            if not self._spec.by_hop:
                return
            if doubts_about_seeds(reading := Reading.of_own_seeds(self._graph, self._spec, batch, self._like)):
                return
            self._batches += 1
            self._compare_whole(reading, name)
            for kind, eligible in reading.eligible.items():
                self._compare(reading, kind, name, leading)
                for hop, fanout in enumerate(self._fanouts[kind] if tally and not eligible.takes_last else ()):
                    if fanout > 0:
                        (self._tally if eligible.weights is None else self._tally_heaviest)(reading, kind, hop)

    def _tally(self, reading: Reading, kind: EdgeType, hop: int) -> None:
        edges, eligible = reading.edges[kind], reading.eligible[kind]
        cols, ids = edges.col[edges.of_hop(hop)], edges.ids[edges.of_hop(hop)]
        degrees = eligible.degrees[cols]
        classes = np.searchsorted(_DEGREES, degrees, side="right") - 1
        if not self._spec.replace:
            classes[degrees <= self._fanouts[kind][hop]] = -1  # all were taken
        for number in range(len(_DEGREES)):
            if self._tallies[hop, number][0] < _ENOUGH:
                own = np.flatnonzero(classes == number)
                degree, quarter, none = degrees[own], (degrees[own] + 1) // 4, np.zeros_like(own)
                spans = ((none, none + 1), (degree - 1, degree), (none, degree // 2), (quarter, degree - quarter))
                if eligible.is_plain:  # a row's edge ids ascend, which saves sorting a large graph's edges again
                    schema, (offsets, in_edges) = self._graph.schema, self._graph.index()
                    start = offsets[
                        reading.nodes[kind[2]].ids[cols[own]] + schema.offset_starts[schema.edge_number(kind)]
                    ]
                    drawn, bounds = (
                        ids[own],
                        [(in_edges["edge"][start + a], in_edges["edge"][start + b - 1]) for a, b in spans],
                    )
                else:
                    drawn, bounds = eligible.places(cols[own], ids[own]), [(a, b - 1) for a, b in spans]
                seen = [((first <= drawn) & (drawn <= last)).sum() for first, last in bounds]
                self._tallies[hop, number] += [len(own), *seen, *(((b - a) / degree).sum() for a, b in spans)]

    def _tally_heaviest(self, reading: Reading, kind: EdgeType, hop: int) -> None:
        """Every draw takes an edge with at least its share of the row's weight, until it has been taken."""
        edges, eligible, fanout = reading.edges[kind], reading.eligible[kind], self._fanouts[kind][hop]
        cols, ids = edges.col[edges.of_hop(hop)], edges.ids[edges.of_hop(hop)]
        rows = np.unique(cols)
        rows = rows[eligible.degrees[rows] > (1 if self._spec.replace else fanout)]
        if len(rows) and self._heaviest[hop][0] < _ENOUGH and eligible.weights is not None:
            owners, listed = eligible.listed(rows)
            weights, starts = eligible.weights[listed].astype(np.float64), np.searchsorted(owners, rows)
            most, most_drawn = np.maximum.reduceat(weights, starts), np.zeros(len(eligible.degrees))
            np.maximum.at(most_drawn, cols, eligible.weights[ids])
            shares = weights / np.repeat(most, eligible.degrees[rows])
            shares = np.add.reduceat(shares * (shares == 1), starts) / np.add.reduceat(shares, starts)
            self._heaviest[hop] += [len(rows), (most_drawn[rows] < most).sum(), ((1 - shares) ** fanout).sum()]

    def _compare(self, reading: Reading, kind: EdgeType, name: str, leading: int) -> None:
        nodes, edges = reading.nodes[kind[2]], reading.edges[kind]
        seeds = nodes.ids[: min(leading, nodes.per_hop[0])]
        drawn = np.sort(edges.ids[edges.of_hop(0)][edges.col[edges.of_hop(0)] < len(seeds)])
        if (earlier := self._first_seen.setdefault((kind, seeds.tobytes(), drawn.tobytes()), name)) != name:
            chance = self._log_chance(reading, kind, 0, np.unique(seeds, return_index=True)[1])
            self._repeats.append(
                (chance, f"{edges.label}{earlier} and {name} drew the same {len(drawn)} edges for their first seeds")
            )

    def _compare_whole(self, reading: Reading, name: str) -> None:
        """The first seeds may have nothing to choose from, as when the first fanout takes all."""
        key = tuple(hash(own.ids.tobytes()) for part in (reading.nodes, reading.edges) for own in part.values())
        if (earlier := self._first_seen.setdefault(key, name)) != name:
            chance = 0.0
            for (kind, own), hop in product(reading.edges.items(), range(self._spec.num_hops)):
                cols = np.unique(own.col[own.of_hop(hop)])
                cols = cols[np.unique(reading.nodes[kind[2]].ids[cols], return_index=True)[1]]
                longest = np.argsort(reading.eligible[kind].degrees[cols])[-_ROWS_AS_EVIDENCE:]
                chance += self._log_chance(reading, kind, hop, cols[longest])
            self._repeats.append((chance, f"{earlier} and {name} are the same"))

    def _log_chance(self, reading: Reading, kind: EdgeType, hop: int, cols: Array) -> float:
        """The log of a bound on the chance of any one sample of these nodes."""
        eligible, fanout = reading.eligible[kind], self._fanouts[kind][hop]
        if fanout <= 0:
            return 0.0
        if eligible.weights is None:
            degrees = np.minimum(eligible.degrees[cols], fanout) if eligible.takes_last else eligible.degrees[cols]
            return sum(_log_likeliest(degree, fanout, self._spec.replace) for degree in degrees.tolist())
        # The first draw, at least, must be among the sample's edges.
        rows = (np.sort(eligible.weights[eligible.listed(own[None])[1]]).astype(np.float64) for own in cols)
        return sum(math.log((row[-fanout:] / row[-1]).sum() / (row / row[-1]).sum()) for row in rows if len(row))

    def violations(self) -> Iterator[Violation]:
        pairs = max(1, self._batches**2 * (1 + len(self._fanouts)))
        if unlikely := [text for chance, text in self._repeats if chance < math.log(FALSE_ALARM / pairs)]:
            yield Violation("stream", f"{unlikely[0]}, so they share a random stream")
        for _, message in sorted(self._biases()):
            yield Violation("distribution", message)

    def _biases(self) -> Iterator[tuple[float, str]]:
        """Each count that is too far out, with the log of its chance."""
        for hop, (rows, missed, most) in self._heaviest.items():
            if missed > most and is_surprising(missed, rows, most / rows):
                got = f"{percent(missed / rows)} of {rows:,.0f} rows lack their heaviest edge"
                yield (
                    log_chance(missed, rows, most / rows),
                    f"at hop {hop + 1}, {got}, not {percent(most / rows)} at most",
                )
        for (hop, number), (draws, *counts) in self._tallies.items():
            top = f"to {_DEGREES[number + 1] - 1:,}" if number + 1 < len(_DEGREES) else "or more"
            for part, seen, due in zip(_PARTS, counts, counts[len(_PARTS) :], strict=False):
                if draws and is_surprising(seen, draws, share := min(1.0, due / draws)):
                    rows = f"in rows of {_DEGREES[number]:,} {top} edges at hop {hop + 1}"
                    got = f"the {part} got {percent(seen / draws)} of {draws:,.0f} draws, not {percent(share)}"
                    yield log_chance(seen, draws, share), f"{rows}, {got}"


def _log_likeliest(degree: int, fanout: int, replace: bool) -> float:
    """The log of a bound on the chance of any one sample of a row."""
    if degree < 2 or (degree <= fanout and not replace):
        return 0.0
    orders = math.lgamma(fanout + 1)
    if replace:
        return min(0.0, orders - fanout * math.log(degree))
    return orders + math.lgamma(degree - fanout + 1) - math.lgamma(degree + 1)
