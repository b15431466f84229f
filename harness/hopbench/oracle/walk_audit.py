"""The statistical tests of random walks on any workload: do steps follow the transition probabilities?"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.ranges import ranges
from hopbench.oracle.significance import FALSE_ALARM
from hopbench.oracle.tally import Tallies
from hopbench.oracle.violation import Violation
from hopbench.oracle.walks import OutEdges, ParsedWalks, check_walks
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.seeds import Seeds

# A step's probabilities take a pass over its node's row. A batch's steps are examined up to this many candidates.
_MAX_CANDIDATES = 500_000
# Rows from this length on are counted apart, so that a bias on hubs is not diluted.
_LONG_ROW = 256


class WalkAudit:
    """It is used as `StatisticalAudit` is.

    Samplers differ in which direction of an edge makes a candidate near to node2vec's previous node. So a step counts
    only if both directions give the same probabilities.
    """

    def __init__(self, graph: Graph, spec: WalkSpec, like: Seeds | None = None) -> None:
        self._graph, self._spec = graph, spec
        self.tallies = Tallies()
        self._first_batch_with: dict[int, str] = {}
        self._repeats: list[tuple[float, str]] = []  # (log probability, description)
        self._num_batches = 0

    def add(self, batch: Any, name: str, leading: int = 0, tally: bool = True) -> None:
        with suppress(MalformedError):
            parsed = ParsedWalks.parse(self._graph, self._spec, None, batch)
            self._num_batches += 1
            earlier = self._first_batch_with.setdefault(hash(parsed.walks.tobytes()), name)
            if (not tally and earlier == name) or any(check_walks(parsed)):
                return
            tallies = self.tallies if tally else Tallies()
            log_probability = sum(
                self._examine(parsed.walks, out_edges, steps, tallies) for _, out_edges, steps in parsed.steps_by_type()
            )
            if earlier != name:
                self._repeats.append((log_probability, f"{earlier} and {name} are identical"))

    def _examine(self, walks: Array, out_edges: OutEdges, steps: Array, tallies: Tallies) -> float:
        """Tally some of these steps. Returns the log of the probability that another batch would repeat them."""
        previous, node, taken = (
            np.where(steps + shift >= 0, walks[:, steps + shift], -1).ravel() for shift in (-1, 0, 1)
        )
        chosen = np.flatnonzero(taken >= 0)
        starts, degrees = out_edges.rows(node[chosen])
        num_examined = int(np.searchsorted(degrees.cumsum(), _MAX_CANDIDATES)) + 1
        chosen, starts, degrees = chosen[:num_examined], starts[:num_examined], degrees[:num_examined]
        if not len(chosen):
            return 0.0

        # One entry per candidate of each step.
        row_starts, positions = degrees.cumsum() - degrees, ranges(starts, degrees)
        candidates = out_edges.targets(positions)
        events = {
            "its lowest neighbor": candidates == np.repeat(candidates[row_starts], degrees),
            "its highest neighbor": candidates == np.repeat(candidates[row_starts + degrees - 1], degrees),
            "the lower half of its neighbors": candidates < np.repeat(candidates[row_starts + degrees // 2], degrees),
        }
        weights = np.ones(len(candidates))
        if out_edges.weights is not None:
            weights = out_edges.weights[positions]
            weights /= np.repeat(np.maximum.reduceat(weights, row_starts), degrees)
            heaviest = np.maximum.reduceat(np.where(weights == 1, candidates, -1), row_starts)
            events["its heaviest neighbor"] = candidates == np.repeat(heaviest, degrees)
        came_from = np.repeat(previous[chosen], degrees)
        is_clear = np.ones(len(chosen), bool)
        if not self._spec.metapath:
            events["the node before"] = candidates == came_from
        if self._spec.is_biased:
            is_second_order = (came_from >= 0) & (candidates != came_from)
            is_near = out_edges.has(came_from, candidates) & is_second_order
            is_clear = ~np.logical_or.reduceat(
                is_near != (out_edges.has(candidates, came_from) & is_second_order), row_starts
            )
            events["a neighbor of the node before"] = is_near
            weights /= np.where(
                candidates == came_from, self._spec.p, np.where(is_second_order & ~is_near, self._spec.q, 1)
            )

        probabilities = weights / np.repeat(np.add.reduceat(weights, row_starts), degrees)
        is_taken = candidates == np.repeat(taken[chosen], degrees)
        for length, of_length in (
            (f"under {_LONG_ROW}", degrees < _LONG_ROW),
            (f"{_LONG_ROW} or more", degrees >= _LONG_ROW),
        ):
            counted = is_clear & of_length
            for event, members in events.items():
                occurred = np.logical_or.reduceat(members & is_taken, row_starts)[counted]
                expected = np.add.reduceat(probabilities * members, row_starts)[counted]
                tallies.add(f"from a node with {length} out-edges, a walk went to {event}", occurred, expected)
        return float(np.log(np.add.reduceat(probabilities * is_taken, row_starts)[is_clear].clip(1e-300)).sum())

    def violations(self) -> Iterator[Violation]:
        log_probability, description = min(self._repeats, default=(0.0, ""))
        if log_probability < math.log(FALSE_ALARM / max(1, self._num_batches**2)):
            yield Violation("stream", f"{description}, so they share a random stream")
        yield from self.tallies.violations()
