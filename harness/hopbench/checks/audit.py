"""Quick statistical checks of the batches of any workload: whether draws are uniform, and streams distinct."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hopbench.checks.chance import FALSE_ALARM, is_surprising, log_chance, percent
from hopbench.checks.form import Edges, MalformedError, Nodes, read_batch
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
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
    """Give it batches with `see`, and ask for `violations` if the oracle found none in them."""

    def __init__(self, graph: Graph, spec: Spec) -> None:
        self._graph, self._spec, self._fanouts = graph, spec, spec.fanouts_by_type(graph.schema)
        # By hop and class: the draws, then for each part those that fell in it, then those that were due.
        self._tallies: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(1 + 2 * len(_PARTS)))
        self._first_seen: dict[tuple[Any, ...], str] = {}
        self._repeats: list[tuple[float, str]] = []
        self._batches = 0

    def see(self, batch: Any, name: str, leading: int = LEADING, tally: bool = True) -> None:
        """Take in a batch. Each is compared with those whose `leading` first seeds are the same."""
        with suppress(MalformedError):
            nodes, edges = read_batch(self._graph.schema, self._spec.num_hops, batch)
            self._batches += 1
            self._compare_whole(nodes, edges, name)
            for kind, own in edges.items():
                self._compare(kind, nodes[kind[2]], own, name, leading)
                for hop, fanout in enumerate(self._fanouts[kind] if tally else ()):
                    if fanout > 0:
                        self._tally(kind, hop, nodes[kind[2]].ids[own.col[own.of_hop(hop)]], own.ids[own.of_hop(hop)])

    def _rows(self, kind: EdgeType, nodes: Array) -> tuple[Array, Array]:
        """Where each node's in-edges start in the index, and how many they are."""
        schema, offsets = self._graph.schema, self._graph.index()[0]
        rows = nodes + schema.offset_starts[schema.edge_number(kind)]
        starts = offsets[rows].astype(np.int64)
        return starts, offsets[rows + 1] - starts

    def _tally(self, kind: EdgeType, hop: int, nodes: Array, ids: Array) -> None:
        starts, degrees = self._rows(kind, nodes)
        classes = np.searchsorted(_DEGREES, degrees, side="right") - 1
        if not self._spec.replace:
            classes[degrees <= self._fanouts[kind][hop]] = -1  # all were taken
        in_order = self._graph.index()[1]["edge"]  # a row's edge ids ascend
        for number in range(len(_DEGREES)):
            if self._tallies[hop, number][0] < _ENOUGH:
                own = np.flatnonzero(classes == number)
                start, degree, drawn = starts[own], degrees[own], ids[own]
                quarter, none = (degree + 1) // 4, np.zeros_like(degree)
                spans = ((none, none + 1), (degree - 1, degree), (none, degree // 2), (quarter, degree - quarter))
                seen = [((in_order[start + a] <= drawn) & (drawn <= in_order[start + b - 1])).sum() for a, b in spans]
                self._tallies[hop, number] += [len(own), *seen, *(((b - a) / degree).sum() for a, b in spans)]

    def _compare(self, kind: EdgeType, nodes: Nodes, edges: Edges, name: str, leading: int) -> None:
        seeds, fanout = nodes.ids[: min(leading, nodes.per_hop[0])], self._fanouts[kind][0]
        drawn = np.sort(edges.ids[edges.of_hop(0)][edges.col[edges.of_hop(0)] < len(seeds)])
        key = (kind, seeds.tobytes(), drawn.tobytes())
        if (earlier := self._first_seen.setdefault(key, name)) != name and fanout > 0:
            degrees = self._rows(kind, np.unique(seeds))[1].tolist()
            chance = sum(_log_likeliest(degree, fanout, self._spec.replace) for degree in degrees)
            self._repeats.append(
                (chance, f"{edges.label}{earlier} and {name} drew the same {len(drawn)} edges for their first seeds")
            )

    def _compare_whole(self, nodes: dict[str, Nodes], edges: dict[EdgeType, Edges], name: str) -> None:
        """The first seeds may have nothing to choose from, as when the first fanout takes all."""
        key = tuple(hash(own.ids.tobytes()) for part in (nodes, edges) for own in part.values())
        if (earlier := self._first_seen.setdefault(key, name)) != name:
            chance = 0.0
            for kind, own in edges.items():
                for hop, fanout in enumerate(self._fanouts[kind]):
                    degrees = self._rows(kind, np.unique(nodes[kind[2]].ids[own.col[own.of_hop(hop)]]))[1]
                    for degree in np.sort(degrees)[-_ROWS_AS_EVIDENCE:].tolist() if fanout > 0 else ():
                        chance += _log_likeliest(degree, fanout, self._spec.replace)
            self._repeats.append((chance, f"{earlier} and {name} are the same"))

    def violations(self) -> Iterator[Violation]:
        pairs = max(1, self._batches**2 * (1 + len(self._fanouts)))
        if unlikely := [text for chance, text in self._repeats if chance < math.log(FALSE_ALARM / pairs)]:
            yield Violation("stream", f"{unlikely[0]}, so they share a random stream")
        for _, message in sorted(self._biases()):
            yield Violation("distribution", message)

    def _biases(self) -> Iterator[tuple[float, str]]:
        """Each count that is too far out, with the log of its chance."""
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
