"""A batch parsed together with its seeds: its nodes and edges, its seed nodes, and each node's eligible edges."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hopbench.oracle.batch_arrays import Edges, MalformedError, Nodes, read_array, read_batch, read_ids
from hopbench.oracle.edge_lookup import look_up_edge_ids
from hopbench.oracle.eligible_edges import EligibleEdges
from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph, require_collection
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.seeds import Links, Seeds, read_seeds
from hopsampler.sampling.spec import WHOLE, Spec


@dataclass(frozen=True)
class ParsedBatch:
    """Parsing, and reading a property, raise MalformedError if the batch lacks the form that the rules rely on."""

    graph: Graph
    spec: Spec
    seeds: Seeds
    batch: Any
    nodes: dict[str, Nodes]
    edges: dict[EdgeType, Edges]

    @classmethod
    def parse(cls, graph: Graph, spec: Spec, seeds: Seeds, batch: Any) -> "ParsedBatch":
        spec = spec.timed(seeds.time is not None)
        return cls(graph, spec, seeds, batch, *read_with_edge_ids(graph, spec, batch))

    @classmethod
    def parse_with_claimed_seeds(cls, graph: Graph, spec: Spec, batch: Any, like: Seeds) -> "ParsedBatch":
        """Parse a batch whose seeds are known only from the batch itself. They must be of the same kind as `like`."""
        parsed = cls.parse(graph, spec, like, batch)
        seeds = parsed._claimed_seeds()
        times = None
        if like.time is not None:
            if getattr(batch, "seed_time", None) is None:
                raise MalformedError("form", "the batch has no seed_time")
            times = claimed_times(batch)
        return replace(parsed, seeds=read_claimed_seeds(graph, spec, seeds, times))

    def id_arrays(self) -> list[Array]:
        """The ids that tell this batch from any other."""
        edge_arrays = [array for edges in self.edges.values() for array in (edges.row, edges.col, edges.ids)]
        return [*(nodes.ids for nodes in self.nodes.values()), *edge_arrays]

    def _claimed_seeds(self) -> Any:
        """Return the seeds that the batch contains, in the form that `sample` takes."""
        if self.spec.subgraph == WHOLE:
            return read_ids(getattr(self.batch, "graph", None), "graph", len(require_collection(self.graph)), "graphs")
        if self.seeds.relation is None:
            by_type = self._leading_nodes()
            return by_type if self.graph.typed else by_type[self.graph.node_types[0]]
        src, dst = (ids[: self.num_links] for ids in self.pairs)
        label = None
        if self.seeds.label is not None:
            link_label = read_array(getattr(self.batch, "link_label", None), "link_label")
            label = link_label[: len(src)] if link_label.ndim else None
        return Links(src, dst, label, self.link_type if self.graph.typed else None)

    def _leading_nodes(self) -> dict[str, Array]:
        """Return the nodes that `num_sampled_nodes` counts as seeds."""
        return {node_type: nodes.ids[: nodes.per_hop[0]] for node_type, nodes in self.nodes.items()}

    @cached_property
    def link_type(self) -> EdgeType:
        assert self.seeds.relation is not None
        return self.graph.edge_types[self.seeds.relation]

    @cached_property
    def _endpoint_nodes(self) -> tuple[Nodes, Nodes]:
        src_type, _, dst_type = self.link_type
        return self.nodes[src_type], self.nodes[dst_type]

    @cached_property
    def link_index(self) -> list[Array]:
        """The sources and destinations of the seed links and then the negatives, as positions in the batch."""
        index = read_array(getattr(self.batch, "link_index", None), "link_index")
        if index.ndim != 2 or len(index) != 2:
            raise MalformedError("form", f"link_index must have two rows, but has shape {index.shape}")
        return [
            read_ids(positions, "link_index", len(nodes.ids), "nodes in the batch")
            for positions, nodes in zip(index, self._endpoint_nodes, strict=True)
        ]

    @cached_property
    def pairs(self) -> list[Array]:
        """`link_index` translated to the graph's node ids."""
        return [nodes.ids[positions] for nodes, positions in zip(self._endpoint_nodes, self.link_index, strict=True)]

    @cached_property
    def num_links(self) -> int:
        count = getattr(self.batch, "num_links", None)
        num_pairs = len(self.link_index[0])
        if not isinstance(count, int) or not 0 <= count <= num_pairs:
            raise MalformedError("form", f"num_links is {quote(count)}, but link_index has {num_pairs} pairs")
        return count

    @cached_property
    def links_of_pairs(self) -> Array:
        """For each column of `link_index`, the index of the seed link that it is, or that it is a negative of."""
        num_links = len(self.seeds)
        if (stated := getattr(self.batch, "link_of_pair", None)) is not None and len(stated) == len(self.link_index[0]):
            return read_ids(stated, "link_of_pair", num_links, "seed links")
        num_negatives = len(self.link_index[0]) - num_links
        return np.concatenate([np.arange(num_links), np.arange(num_negatives) * num_links // max(1, num_negatives)])

    @cached_property
    def seed_nodes(self) -> dict[str, Array]:
        """The ids that the batch's nodes must start with. A link batch chooses them, and `check_links` validates it."""
        if self.seeds.relation is None:
            return dict(zip(self.nodes, self.seeds.lists, strict=True))
        return self._leading_nodes()

    @cached_property
    def subgraph_times(self) -> Array | None:
        """The time of each subgraph's seed."""
        if self.seeds.time is None or self.seeds.relation is None:
            return self.seeds.time
        times = np.zeros(sum(map(len, self.seed_nodes.values())), self.seeds.time.dtype)
        for nodes, positions in zip(self._endpoint_nodes, self.link_index, strict=True):
            times[np.asarray(nodes.subgraph_ids)[positions]] = self.seeds.time[self.links_of_pairs]
        return times

    @property
    def removed_edges(self) -> Mapping[EdgeType, Any] | None:
        """The ids of the edges that a framework removed after sampling, if it does that."""
        return getattr(self.batch, "removed_edges", None)

    @cached_property
    def eligible(self) -> Mapping[EdgeType, EligibleEdges]:
        """Read this only after `seed_violations` has found nothing."""
        excluded_pairs: dict[EdgeType | None, list[Any]] = {}
        if self.spec.exclude:
            excluded_pairs[self.link_type] = [self.seeds.lists]
        if self.spec.exclude == "reverse":
            reverse_type = self.spec.reverse_of(self.graph.schema, self.link_type)
            excluded_pairs.setdefault(reverse_type, []).append(self.seeds.lists[::-1])
        eligible = {}
        for edge_type in self.edges:
            dst_nodes = self.nodes[edge_type[2]]
            seed_times = None if self.subgraph_times is None else self.subgraph_times[dst_nodes.subgraph_ids]
            removed = np.asarray((self.removed_edges or {}).get(edge_type, ()), np.int64)
            eligible[edge_type] = EligibleEdges(
                self.graph, self.spec, edge_type, dst_nodes.ids, seed_times, excluded_pairs.get(edge_type, []), removed
            )
        return eligible


def read_with_edge_ids(graph: Graph, spec: Spec, batch: Any) -> tuple[dict[str, Nodes], dict[EdgeType, Edges]]:
    """`read_batch`, and for a batch without edge ids, ids that fit its edges' endpoints."""
    nodes, edges = read_batch(graph.schema, spec, batch)
    for edge_type, of_type in edges.items() if getattr(batch, "edge", None) is None else ():
        src, dst = nodes[edge_type[0]].ids[of_type.row], nodes[edge_type[2]].ids[of_type.col]
        of_type.ids[:] = look_up_edge_ids(graph, spec, edge_type, src, dst, of_type.col, of_type.per_hop)
    return nodes, edges


def read_claimed_seeds(graph: Graph, spec: Spec, seeds: Any, times: Any) -> Seeds:
    """Like `read_seeds`, for values taken from a batch: invalid ones are a violation, not the caller's error."""
    try:
        return read_seeds(graph, spec, seeds, times)
    except InputError as error:
        raise MalformedError("form", f"the seeds in the batch are invalid: {error}") from None


def claimed_times(batch: Any) -> Any:
    """Return the batch's `seed_time` in the form that `sample` takes, or None."""
    seed_time = getattr(batch, "seed_time", None)
    if seed_time is None:
        return None
    if isinstance(seed_time, Mapping):
        return {node_type: read_array(times, "seed_time") for node_type, times in seed_time.items()}
    times = read_array(seed_time, "seed_time")
    num_links = getattr(batch, "num_links", None)
    return times[:num_links] if times.ndim and isinstance(num_links, int) else times
