"""Cheap statistical tests on the batches of any workload: are draws unbiased, and do batches have separate streams?

A row is the list of one node's eligible in-edges.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from hopbench.oracle.batch import seed_violations
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.significance import FALSE_ALARM, is_surprising, log_tail_bound, percent
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import Spec

# Rows are tested in buckets by in-degree, so that a bias on hubs is not diluted by small rows.
_BUCKET_STARTS = (2, 16, 256, 4096, 32768)
# The regions of a row in which draws are counted. `_region_spans` defines them.
_REGIONS = ("first edge", "last edge", "first half", "middle half")
# More draws per bucket and hop would cost time, and detect little more.
_MAX_DRAWS = 300_000
# The name of an edge attribute with each edge's position in a sampler's own CSC index. A sampler that sorts edges
# unstably has another order in each row, in which a bias toward some positions would average out.
CSC_POSITION = "hopbench: CSC position"
# Two batches are compared by what they drew for this many seeds at their start.
LEADING_SEEDS = 8
# The number of rows, per edge type and hop, that bound the probability of two equal batches.
_MAX_EVIDENCE_ROWS = 100


@dataclass
class _UniformTally:
    """The uniform draws of one hop and bucket. `observed` and `expected` have one count per region."""

    draws: int = 0
    observed: Array = field(default_factory=lambda: np.zeros(len(_REGIONS)))
    expected: Array = field(default_factory=lambda: np.zeros(len(_REGIONS)))


@dataclass
class _WeightedTally:
    """The rows sampled by weight at one hop. A miss is a sample without an edge of the row's largest weight."""

    rows: int = 0
    misses: int = 0
    max_expected_misses: float = 0.0


class StatisticalAudit:
    """Pass batches to `see`. Then call `violations`, provided that the oracle found none in those batches.

    `like` gives the kind of their seeds, if these are not plain nodes. Only batches with edges grouped by hop show
    what was drawn, so other batches are ignored.
    """

    def __init__(self, graph: Graph, spec: Spec, like: Seeds | None = None) -> None:
        self._graph = graph
        self._spec = spec
        self._fanouts = spec.fanouts_by_type(graph.schema)
        self._like = Seeds([]) if like is None else like
        self._uniform_tallies: dict[tuple[int, int], _UniformTally] = defaultdict(_UniformTally)  # by hop and bucket
        self._weighted_tallies: dict[int, _WeightedTally] = defaultdict(_WeightedTally)  # by hop
        self._first_batch_with: dict[tuple[Any, ...], str] = {}  # from a sample's fingerprint to a batch's name
        self._repeats: list[tuple[float, str]] = []  # (log probability, description)
        self._num_batches = 0

    def add(self, batch: Any, name: str, leading: int = LEADING_SEEDS, tally: bool = True) -> None:
        """Add a batch, and compare it with the earlier ones that start with the same `leading` seeds.

        Its draws count toward the bias tests only with `tally`.
        """
        if not self._spec.by_hop:
            return
        with suppress(MalformedError):
            parsed = ParsedBatch.parse_with_claimed_seeds(self._graph, self._spec, batch, self._like)
            if seed_violations(parsed):
                return
            self._num_batches += 1
            self._compare_whole_batch(parsed, name)
            for edge_type, eligible in parsed.eligible.items():
                self._compare_leading_seeds(parsed, edge_type, name, leading)
                if tally and not eligible.takes_most_recent:
                    tally_hop = self._tally_uniform if eligible.weights is None else self._tally_weighted
                    for hop, fanout in enumerate(self._fanouts[edge_type]):
                        if fanout > 0:
                            tally_hop(parsed, edge_type, hop)

    def _tally_uniform(self, parsed: ParsedBatch, edge_type: EdgeType, hop: int) -> None:
        edges = parsed.edges[edge_type]
        in_hop = edges.hop_slice(hop)
        cols, edge_ids = edges.col[in_hop], edges.ids[in_hop]
        degrees = parsed.eligible[edge_type].degrees[cols]
        buckets = np.searchsorted(_BUCKET_STARTS, degrees, side="right") - 1
        if not self._spec.replace:
            buckets[degrees <= self._fanouts[edge_type][hop]] = -1  # the whole row was taken, so nothing was random
        for bucket in range(len(_BUCKET_STARTS)):
            tally = self._uniform_tallies[hop, bucket]
            if tally.draws >= _MAX_DRAWS:
                continue
            chosen = np.flatnonzero(buckets == bucket)
            row_sizes = degrees[chosen]
            spans = _region_spans(row_sizes)
            tally.observed += self._count_in_spans(parsed, edge_type, cols[chosen], edge_ids[chosen], spans)
            tally.expected += [((end - start) / row_sizes).sum() for start, end in spans]
            tally.draws += len(chosen)

    def _count_in_spans(
        self, parsed: ParsedBatch, edge_type: EdgeType, cols: Array, edge_ids: Array, spans: list[tuple[Array, Array]]
    ) -> list[int]:
        """For each span, count the edges whose position in their row lies in it."""
        eligible = parsed.eligible[edge_type]
        if not eligible.is_unfiltered:
            positions = eligible.row_positions(cols, edge_ids)
            return [((start <= positions) & (positions < end)).sum() for start, end in spans]
        # Edge ids ascend within a row of the graph's index. Comparing ids avoids sorting a large graph's edges again.
        schema = self._graph.schema
        offsets, in_edges = self._graph.index()
        indexed_ids = in_edges["edge"]
        dst = parsed.nodes[edge_type[2]].ids[cols]
        row_starts = offsets[dst + schema.offset_starts[schema.edge_number(edge_type)]]
        if (csc_positions := self._graph.edge_attrs(edge_type).get(CSC_POSITION)) is not None:
            positions = csc_positions[edge_ids] - (row_starts - schema.edge_starts[schema.edge_number(edge_type)])
            return [((start <= positions) & (positions < end)).sum() for start, end in spans]
        return [
            ((indexed_ids[row_starts + start] <= edge_ids) & (edge_ids <= indexed_ids[row_starts + end - 1])).sum()
            for start, end in spans
        ]

    def _tally_weighted(self, parsed: ParsedBatch, edge_type: EdgeType, hop: int) -> None:
        """Count the samples that miss their row's heaviest edges.

        Until an edge is taken, every draw takes it with a probability of at least its share of the row's weight.
        That bounds the expected number of misses, with or without replacement.
        """
        edges = parsed.edges[edge_type]
        eligible = parsed.eligible[edge_type]
        fanout = self._fanouts[edge_type][hop]
        in_hop = edges.hop_slice(hop)
        cols, edge_ids = edges.col[in_hop], edges.ids[in_hop]
        rows = np.unique(cols)
        rows = rows[eligible.degrees[rows] > (1 if self._spec.replace else fanout)]
        if not len(rows) or eligible.weights is None:
            return
        tally = self._weighted_tallies[hop]
        if tally.rows >= _MAX_DRAWS:
            return

        eligible_cols, eligible_ids = eligible.edges_of(rows)
        weights = eligible.weights[eligible_ids].astype(np.float64)
        row_starts = np.searchsorted(eligible_cols, rows)
        max_weights = np.maximum.reduceat(weights, row_starts)
        max_drawn_weights = np.zeros(len(eligible.degrees))
        np.maximum.at(max_drawn_weights, cols, eligible.weights[edge_ids])
        relative = weights / np.repeat(max_weights, eligible.degrees[rows])
        heaviest_share = np.add.reduceat(relative * (relative == 1), row_starts) / np.add.reduceat(relative, row_starts)
        tally.rows += len(rows)
        tally.misses += (max_drawn_weights[rows] < max_weights).sum()
        tally.max_expected_misses += ((1 - heaviest_share) ** fanout).sum()

    def _compare_leading_seeds(self, parsed: ParsedBatch, edge_type: EdgeType, name: str, leading: int) -> None:
        nodes = parsed.nodes[edge_type[2]]
        edges = parsed.edges[edge_type]
        seeds = nodes.ids[: min(leading, nodes.per_hop[0])]
        first_hop = edges.hop_slice(0)
        drawn = np.sort(edges.ids[first_hop][edges.col[first_hop] < len(seeds)])
        earlier = self._first_batch_with.setdefault((edge_type, seeds.tobytes(), drawn.tobytes()), name)
        if earlier != name:
            _, distinct_cols = np.unique(seeds, return_index=True)
            description = f"{edges.prefix}{earlier} and {name} drew the same {len(drawn)} edges for their first seeds"
            self._repeats.append((self._log_max_probability(parsed, edge_type, 0, distinct_cols), description))

    def _compare_whole_batch(self, parsed: ParsedBatch, name: str) -> None:
        """The leading seeds alone may show nothing, for example when the first hop takes all neighbors."""
        fingerprint = (
            *(hash(nodes.ids.tobytes()) for nodes in parsed.nodes.values()),
            *(hash(edges.ids.tobytes()) for edges in parsed.edges.values()),
        )
        earlier = self._first_batch_with.setdefault(fingerprint, name)
        if earlier == name:
            return
        log_probability = 0.0
        for (edge_type, edges), hop in product(parsed.edges.items(), range(self._spec.num_hops)):
            cols = np.unique(edges.col[edges.hop_slice(hop)])
            _, first_copies = np.unique(parsed.nodes[edge_type[2]].ids[cols], return_index=True)
            cols = cols[first_copies]
            longest = np.argsort(parsed.eligible[edge_type].degrees[cols])[-_MAX_EVIDENCE_ROWS:]
            log_probability += self._log_max_probability(parsed, edge_type, hop, cols[longest])
        self._repeats.append((log_probability, f"{earlier} and {name} are identical"))

    def _log_max_probability(self, parsed: ParsedBatch, edge_type: EdgeType, hop: int, cols: Array) -> float:
        """Return the log of an upper bound on the probability of any one sample of the nodes at `cols`."""
        eligible = parsed.eligible[edge_type]
        fanout = self._fanouts[edge_type][hop]
        if fanout <= 0:
            return 0.0
        if eligible.weights is None:
            degrees = eligible.degrees[cols]
            if eligible.takes_most_recent:
                degrees = np.minimum(degrees, fanout)
            return sum(_log_max_row_probability(degree, fanout, self._spec.replace) for degree in degrees.tolist())
        # The first draw must be one of the sample's edges, which weigh no more than the row's `fanout` heaviest.
        log_probability = 0.0
        for col in cols:
            _, edge_ids = eligible.edges_of(col[None])
            if len(edge_ids):
                weights = np.sort(eligible.weights[edge_ids]).astype(np.float64)
                relative = weights / weights[-1]
                log_probability += math.log(relative[-fanout:].sum() / relative.sum())
        return log_probability

    def violations(self) -> Iterator[Violation]:
        num_comparisons = max(1, self._num_batches**2 * (1 + len(self._fanouts)))
        for log_probability, description in self._repeats:
            if log_probability < math.log(FALSE_ALARM / num_comparisons):
                yield Violation("stream", f"{description}, so they share a random stream")
                break
        for _, message in sorted([*self._weighted_biases(), *self._uniform_biases()]):  # the most significant first
            yield Violation("distribution", message)

    def _weighted_biases(self) -> Iterator[tuple[float, str]]:
        """Yield the log probability and a description of each significant deviation."""
        for hop, tally in self._weighted_tallies.items():
            if tally.misses <= tally.max_expected_misses:
                continue
            max_rate = tally.max_expected_misses / tally.rows
            if is_surprising(tally.misses, tally.rows, max_rate):
                finding = f"{percent(tally.misses / tally.rows)} of {tally.rows:,} samples miss the heaviest edge"
                message = f"at hop {hop + 1}, {finding}, but at most {percent(max_rate)} should"
                yield log_tail_bound(tally.misses, tally.rows, max_rate), message

    def _uniform_biases(self) -> Iterator[tuple[float, str]]:
        """Yield the log probability and a description of each significant deviation."""
        for (hop, bucket), tally in self._uniform_tallies.items():
            if not tally.draws:
                continue
            for region, observed, expected in zip(_REGIONS, tally.observed, tally.expected, strict=True):
                probability = min(1.0, expected / tally.draws)
                if is_surprising(observed, tally.draws, probability):
                    rows = f"for nodes with {_describe_bucket(bucket)} in-edges at hop {hop + 1}"
                    finding = f"the {region} got {percent(observed / tally.draws)} of {tally.draws:,} draws"
                    message = f"{rows}, {finding}, not {percent(probability)}"
                    yield log_tail_bound(observed, tally.draws, probability), message


def _region_spans(degrees: Array) -> list[tuple[Array, Array]]:
    """Return the start and end positions of each of `_REGIONS` in rows of these sizes."""
    zeros = np.zeros_like(degrees)
    quarters = (degrees + 1) // 4
    return [(zeros, zeros + 1), (degrees - 1, degrees), (zeros, degrees // 2), (quarters, degrees - quarters)]


def _describe_bucket(bucket: int) -> str:
    if bucket + 1 == len(_BUCKET_STARTS):
        return f"{_BUCKET_STARTS[bucket]:,} or more"
    return f"{_BUCKET_STARTS[bucket]:,} to {_BUCKET_STARTS[bucket + 1] - 1:,}"


def _log_max_row_probability(degree: int, fanout: int, replace: bool) -> float:
    """Return the log of an upper bound on the probability of any one uniform sample of a row."""
    if degree < 2 or (degree <= fanout and not replace):
        return 0.0
    log_orderings = math.lgamma(fanout + 1)
    if replace:
        return min(0.0, log_orderings - fanout * math.log(degree))
    return log_orderings + math.lgamma(degree - fanout + 1) - math.lgamma(degree + 1)
