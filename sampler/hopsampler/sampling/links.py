"""Turns seed links into seed nodes for link prediction.

It draws the negatives, collects the endpoints of all pairs, and lists the edges that the batch must exclude.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopkernels import random_stream
from hopsampler.errors import InputError, counted
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import of_type
from hopsampler.graph.derived_indexes import linked_pairs, nodes_by_time
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.sampling.buffer_pool import require_for_batch
from hopsampler.sampling.reverse_types import reverse_type
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import Spec

# Takes a builder from `graph.derived_indexes` and its arguments, and returns the cached arrays of that index.
DerivedArrays = Callable[..., Mapping[str, Array]]
# The seed nodes by node type, the `link_index` into them, and their times.
_SeedNodes = tuple[dict[str, Array], Array, Array | None]

_BYTES_PER_PAIR = 160
# The random streams of negatives. Changing these numbers changes the draws.
SOURCE_STREAM, DESTINATION_STREAM, _STRICT_STREAM = 0, 1, 2


@dataclass(frozen=True)
class Endpoints:
    """The seed nodes that a batch of links is sampled from."""

    lists: list[Array]  # node ids, by node type
    time: Array | None  # each node's seed time, with the types concatenated
    excluded: tuple[Array, Array] | None  # in the form of `hopkernels.interface.Request.excluded`
    fields: dict[str, Any]  # the link fields of the `Batch`


def edges_to_exclude(schema: Schema, edges: Sequence[tuple[EdgeType, Array, Array]]) -> tuple[Array, Array]:
    """From edge types with their sources and destinations, to each edge's row in the index and its source."""
    rows = [schema.offset_starts[schema.edge_number(edge_type)] + destinations for edge_type, _, destinations in edges]
    return np.concatenate(rows), np.concatenate([sources for _, sources, _ in edges])


def draw_negatives_below(limits: Array, key: int, stream: int) -> Array:
    """One uniform integer below each limit."""
    from hopkernels.cpu.negatives import draw_from_ranges

    state = random_stream.fork(key, random_stream.NEGATIVES, stream)
    return draw_from_ranges(np.zeros_like(limits), limits, 1, state, distinct=False)


class LinkRules:
    """Applies a spec to seed links of one edge type. The constructor validates it, and builds the indexes it needs."""

    def __init__(self, graph: Graph, spec: Spec, edge_type: EdgeType, derived_arrays: DerivedArrays) -> None:
        self._schema = graph.schema
        self._spec = spec
        self._edge_type = edge_type
        self._derived_arrays = derived_arrays
        self._reverse_type = reverse_type(graph.schema, spec, edge_type) if spec.exclude == "reverse" else None
        self._is_triplet = spec.negatives is not None and spec.negatives.mode == "triplet"
        # The node types whose negatives are limited to the nodes that exist at the link's time.
        self._timed_node_types: list[str] = []
        if spec.negatives and spec.temporal:
            source_type, _, destination_type = edge_type
            drawn_types = [destination_type] if self._is_triplet else [source_type, destination_type]
            self._timed_node_types = [name for name in drawn_types if graph.node_times(name) is not None]
        for node_type in self._timed_node_types:
            derived_arrays(nodes_by_time, node_type)
        if spec.negatives and spec.negatives.strict:
            if self._timed_node_types:
                raise InputError("strict negatives are not drawn among nodes with times: use strict=False")
            derived_arrays(linked_pairs, edge_type)

    def endpoints(self, seeds: Seeds, key: int) -> Endpoints:
        """Draw the negatives of the seed links, and return the nodes of all pairs: seed links first."""
        src, dst = seeds.lists
        label = seeds.label
        num_links = len(seeds)
        link_of_pair = np.arange(num_links)  # the seed link that each pair is, or is a negative of
        negatives = self._spec.negatives
        if negatives:
            num_negatives = negatives.count(num_links)
            require_for_batch(_BYTES_PER_PAIR * num_negatives)
            link_of_negative = np.arange(num_negatives) * num_links // max(1, num_negatives)
            draw_negatives = self._strict_negatives if negatives.strict else self._uniform_negatives
            negative_src, negative_dst = draw_negatives(seeds, link_of_negative, key)
            src = np.concatenate([src, negative_src])
            dst = np.concatenate([dst, negative_dst])
            link_of_pair = np.concatenate([link_of_pair, link_of_negative])
            if label is None:
                label = np.ones(num_links, np.float32)
            label = np.concatenate([label, np.zeros((num_negatives, *label.shape[1:]), label.dtype)])
        pair_time = None if seeds.time is None else seeds.time[link_of_pair]
        if self._spec.disjoint:
            nodes, link_index, node_time = self._disjoint_nodes(src, dst, link_of_pair, num_links, pair_time)
        else:
            nodes, link_index, node_time = self._unique_nodes(src, dst)
        fields = {
            "link_index": link_index,
            "link_label": label,
            "link_type": self._edge_type if self._schema.typed else None,
            "num_links": num_links,
            "seed_time": pair_time,
        }
        lists = [nodes.get(node_type, src[:0]) for node_type in self._schema.node_types]
        return Endpoints(lists, node_time, self._excluded_edges(*seeds.lists), fields)

    def _unique_nodes(self, src: Array, dst: Array) -> _SeedNodes:
        """Make each distinct endpoint one seed node."""
        source_type, _, destination_type = self._edge_type
        if source_type == destination_type:
            nodes, positions = np.unique(np.concatenate([src, dst]), return_inverse=True)
            return {source_type: nodes}, positions.reshape(2, -1), None
        sources, source_positions = np.unique(src, return_inverse=True)
        destinations, destination_positions = np.unique(dst, return_inverse=True)
        link_index = np.concatenate([source_positions, destination_positions]).reshape(2, -1)
        return {source_type: sources, destination_type: destinations}, link_index, None

    def _disjoint_nodes(
        self, src: Array, dst: Array, link_of_pair: Array, num_links: int, pair_time: Array | None
    ) -> _SeedNodes:
        """Make every endpoint a separate seed node with its pair's time. Triplet negatives share the link's source."""
        source_type, _, destination_type = self._edge_type
        source_positions = destination_positions = np.arange(len(dst))
        if self._is_triplet:
            src = src[:num_links]
            source_positions = link_of_pair
        if source_type == destination_type:
            nodes = {source_type: np.concatenate([src, dst])}
            destination_positions = destination_positions + len(src)
        else:
            nodes = {source_type: src, destination_type: dst}
        node_time = None
        if pair_time is not None:
            times = [pair_time[: len(src)], pair_time]
            if source_type > destination_type:  # node types are ordered by name
                times.reverse()
            node_time = np.concatenate(times)
        return nodes, np.stack([source_positions, destination_positions]), node_time

    def _excluded_edges(self, src: Array, dst: Array) -> tuple[Array, Array] | None:
        if not self._spec.exclude:
            return None
        directions = [(self._edge_type, src, dst)]
        if self._reverse_type:
            directions.append((self._reverse_type, dst, src))
        return edges_to_exclude(self._schema, directions)

    def _uniform_negatives(self, seeds: Seeds, link_of_negative: Array, key: int) -> tuple[Array, Array]:
        """Draw endpoints uniformly from their node type, or from those of its nodes that exist at the link's time."""

        def draw_nodes(node_type: str, stream: int) -> Array:
            if node_type not in self._timed_node_types or seeds.time is None:
                return draw_negatives_below(
                    np.full(len(link_of_negative), self._schema.num_nodes[node_type]), key, stream
                )
            by_time = self._derived_arrays(nodes_by_time, node_type)
            times = seeds.time[link_of_negative]
            num_candidates = np.searchsorted(by_time["times"], times, side="right")
            if not num_candidates.all():
                raise InputError(
                    f"{self._schema.describe(node_type)} has no node by time {times[num_candidates.argmin()]}, so a "
                    "link of that time has no negatives: leave it out"
                )
            return by_time["nodes"][draw_negatives_below(num_candidates, key, stream)]

        source_type, _, destination_type = self._edge_type
        src = seeds.lists[0][link_of_negative] if self._is_triplet else draw_nodes(source_type, SOURCE_STREAM)
        return src, draw_nodes(destination_type, DESTINATION_STREAM)

    def _strict_negatives(self, seeds: Seeds, link_of_negative: Array, key: int) -> tuple[Array, Array]:
        """Draw distinct pairs that are neither edges, self-loops nor seed links, without rejection sampling.

        A pair's code is `source * num_destinations + destination`, and its rank is its position among the allowed
        pairs in the order of their codes. Ranks are drawn and then mapped back to codes, so no draw is ever retried.
        """
        from hopkernels.cpu.negatives import draw_from_ranges, ranks_to_ids

        source_type, _, destination_type = self._edge_type
        num_sources = self._schema.num_nodes[source_type]
        num_destinations = self._schema.num_nodes[destination_type]
        src, dst = seeds.lists
        edge_codes = self._derived_arrays(linked_pairs, self._edge_type)["codes"]
        seed_codes = np.unique(src * num_destinations + dst)
        edges_before = np.searchsorted(edge_codes, seed_codes)
        is_non_edge = np.searchsorted(edge_codes, seed_codes, side="right") == edges_before
        # The seed links that are not edges, as positions among all pairs that are not edges.
        seed_positions = (seed_codes - edges_before)[is_non_edge]
        seed_positions.flags.writeable = False  # like `edge_codes`, so that one compiled kernel serves both

        def allowed_pairs_before(codes: Array) -> Array:
            non_edges_before = codes - np.searchsorted(edge_codes, codes)
            return np.asarray(non_edges_before - np.searchsorted(seed_positions, non_edges_before))

        if self._is_triplet:  # one range of codes per seed link: the pairs with its source
            code_ranges = np.stack([src, src + 1]) * num_destinations
            draws_per_range = self._spec.negatives.amount
        else:  # one range for the whole batch
            code_ranges = np.array([[0], [num_sources * num_destinations]])
            draws_per_range = len(link_of_negative)
        first_ranks, end_ranks = allowed_pairs_before(code_ranges)
        num_allowed = end_ranks - first_ranks
        has_too_few = num_allowed < draws_per_range
        if has_too_few.any():
            culprit = int(has_too_few.argmax())
            who = f"source {src[culprit]}" if self._is_triplet else f"a batch of {counted(len(seeds), 'link')}"
            needed = counted(draws_per_range, "strict negative") + of_type(self._schema.typed, self._edge_type)
            raise InputError(
                f"{who} needs {needed}, and has only {num_allowed[culprit]:,}: ask for fewer, or use strict=False"
            )
        state = random_stream.fork(key, random_stream.NEGATIVES, _STRICT_STREAM)
        codes = draw_from_ranges(first_ranks, num_allowed, draws_per_range, state, distinct=True)
        # These are still ranks. Turn them into codes in place, skipping the seed links and then the edges.
        ranks_to_ids(seed_positions, codes)
        ranks_to_ids(edge_codes, codes)
        return np.divmod(codes, max(1, num_destinations))
