"""The statistical tests of LABOR on any workload: is each edge kept with probability fanout / degree?

Rows share their draws, so only edges whose outcomes are independent are counted.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from hopbench.oracle.batch import seed_violations
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.frontier import Frontiers
from hopbench.oracle.labor import DrawnRows, drawn_rows
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.significance import FALSE_ALARM
from hopbench.oracle.tally import Tallies
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.sampling.algorithms import LaborSpec
from hopsampler.sampling.seeds import Seeds

# Rows from this length on are counted apart, so that a bias on hubs is not diluted.
_LONG_ROW = 256


class LaborAudit:
    """It is used as `StatisticalAudit` is."""

    def __init__(self, graph: Graph, spec: LaborSpec, like: Seeds | None = None) -> None:
        self._graph, self._spec = graph, spec
        self._like = Seeds([]) if like is None else like
        self.tallies = Tallies()
        self._first_batch_with: dict[tuple[int, ...], str] = {}
        self._repeats: list[tuple[float, str]] = []  # (log probability, description)
        self._num_batches = 0

    def add(self, batch: Any, name: str, leading: int = 0, tally: bool = True) -> None:
        if not self._spec.by_hop:
            return
        with suppress(MalformedError):
            parsed = ParsedBatch.parse_with_claimed_seeds(self._graph, self._spec, batch, self._like)
            if seed_violations(parsed):
                return
            self._num_batches += 1
            fingerprint = tuple(hash(array.tobytes()) for array in parsed.id_arrays())
            earlier = self._first_batch_with.setdefault(fingerprint, name)
            if not tally and earlier == name:
                return
            log_bounds = [0.0] * self._spec.num_hops  # on the probability of each hop's outcome
            for rows in self._drawn_rows(parsed):
                counted = self._independent_edges(rows)
                log_bounds[rows.hop] = min(log_bounds[rows.hop], self._log_max_probability(rows, counted))
                if tally:
                    self._tally(parsed.edges[rows.edge_type].prefix, rows, counted)
            if earlier != name:
                self._repeats.append((sum(log_bounds), f"{earlier} and {name} are identical"))

    def _drawn_rows(self, parsed: ParsedBatch) -> Iterator[DrawnRows]:
        frontiers = Frontiers(parsed)
        for edge_type, fanouts in self._spec.fanouts_by_type(self._graph.schema).items():
            for hop in np.flatnonzero(np.array(fanouts) > 0).tolist():
                yield drawn_rows(parsed, edge_type, hop, frontiers.mask(edge_type[2], hop))

    def _independent_edges(self, rows: DrawnRows) -> Array:
        """A mask of each source's first edge. With exact fanouts, only in rows that consist of such edges."""
        is_first = np.zeros(len(rows.sources), bool)
        is_first[np.unique(rows.sources, return_index=True)[1]] = True
        return ~np.isin(rows.cols, rows.cols[~is_first]) if self._spec.exact else is_first

    def _log_max_probability(self, rows: DrawnRows, counted: Array) -> float:
        probabilities = rows.fanout / rows.degrees[counted]
        if self._spec.exact:  # a row has at least (degree / fanout) ** fanout samples, all equally likely
            return float((probabilities * np.log(probabilities)).sum())
        return float(np.log(np.maximum(probabilities, 1 - probabilities)).sum())

    def _tally(self, prefix: str, rows: DrawnRows, counted: Array) -> None:
        regions = {
            "an edge": counted,
            "the first edge": counted & (rows.offsets == 0),
            "the last edge": counted & (rows.offsets == rows.degrees - 1),
            "an edge of the first half": counted & (rows.offsets < rows.degrees // 2),
        }
        is_long = rows.degrees >= _LONG_ROW
        lengths = {f"under {_LONG_ROW}": ~is_long, f"{_LONG_ROW} or more": is_long}
        for (region, in_region), (length, of_length) in product(regions.items(), lengths.items()):
            chosen = in_region & of_length
            event = f"{prefix}for nodes with {length} in-edges at hop {rows.hop + 1}, {region} was kept"
            self.tallies.add(event, rows.is_kept[chosen], rows.fanout / rows.degrees[chosen])

    def violations(self) -> Iterator[Violation]:
        log_probability, description = min(self._repeats, default=(0.0, ""))
        if log_probability < math.log(FALSE_ALARM / max(1, self._num_batches**2)):
            yield Violation("stream", f"{description}, so they share a random stream")
        yield from self.tallies.violations()
