"""A batch read against its seeds: its nodes and edges, its seed nodes, and the edges that each node may have."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hopbench.checks.eligible import Eligible
from hopbench.checks.form import Edges, MalformedError, Nodes, read_array, read_batch, read_ids
from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.collection import require_collection
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.seeds import Links, Seeds, read_seeds
from hopbench.sampling.spec import WHOLE, Spec


@dataclass(frozen=True)
class Reading:
    """Making one raises MalformedError if the batch lacks the form that the checks rely on."""

    graph: Graph
    spec: Spec
    seeds: Seeds
    batch: Any
    nodes: dict[str, Nodes]
    edges: dict[EdgeType, Edges]

    @classmethod
    def of(cls, graph: Graph, spec: Spec, seeds: Seeds, batch: Any) -> "Reading":
        spec = spec.timed(seeds.time is not None)
        return cls(graph, spec, seeds, batch, *read_batch(graph.schema, spec, batch))

    @classmethod
    def of_own_seeds(cls, graph: Graph, spec: Spec, batch: Any, like: Seeds) -> "Reading":
        """Against the seeds that the batch says it has, which must be of the same kind as `like`."""
        blank, schema = cls.of(graph, spec, like, batch), graph.schema
        seeds: Any
        if spec.subgraph == WHOLE:
            seeds = read_ids(getattr(batch, "graph", None), "graph", len(require_collection(graph)), "the graphs")
        elif like.relation is not None:
            src, dst = (ids[: blank.num_links] for ids in blank.pairs)
            label = None if like.label is None else read_array(getattr(batch, "link_label", None), "link_label")
            label = None if label is None or not label.ndim else label[: len(src)]
            seeds = Links(src, dst, label, schema.edge_types[like.relation] if schema.typed else None)
        else:
            seeds = {name: own.ids[: own.per_hop[0]] for name, own in blank.nodes.items()}
            seeds = seeds if schema.typed else seeds.popitem()[1]
        if like.time is not None and getattr(batch, "seed_time", None) is None:
            raise MalformedError("form", "the batch has no seed_time")
        times = None if like.time is None else claimed_times(batch)
        return replace(blank, seeds=claimed_seeds(graph, spec, seeds, times))

    @cached_property
    def link_type(self) -> EdgeType:
        assert self.seeds.relation is not None
        return self.graph.edge_types[self.seeds.relation]

    @cached_property
    def link_index(self) -> list[Array]:
        index = read_array(getattr(self.batch, "link_index", None), "link_index")
        if index.ndim != 2 or len(index) != 2:
            raise MalformedError("form", f"link_index must have two rows, not the shape {index.shape}")
        sizes = (len(self.nodes[name].ids) for name in self.link_type[::2])
        return [
            read_ids(ends, "link_index", size, "the batch's nodes") for ends, size in zip(index, sizes, strict=True)
        ]

    @cached_property
    def pairs(self) -> list[Array]:
        """The graph's ids of `link_index`."""
        return [self.nodes[name].ids[ends] for name, ends in zip(self.link_type[::2], self.link_index, strict=True)]

    @cached_property
    def num_links(self) -> int:
        count = getattr(self.batch, "num_links", None)
        if not isinstance(count, int) or not 0 <= count <= len(self.link_index[0]):
            raise MalformedError("form", f"num_links is {quote(count)}, of {len(self.link_index[0])} pairs")
        return count

    @cached_property
    def links_of_pairs(self) -> Array:
        """The seed link that each column of `link_index` is, or is a negative of."""
        links, negatives = len(self.seeds), len(self.link_index[0]) - len(self.seeds)
        return np.concatenate([np.arange(links), np.arange(negatives) * links // max(1, negatives)])

    @cached_property
    def seed_nodes(self) -> dict[str, Array]:
        """What the nodes must start with. For links it is the batch's own choice, which `links` checks."""
        if self.seeds.relation is None:
            return dict(zip(self.nodes, self.seeds.lists, strict=True))
        return {name: own.ids[: own.per_hop[0]] for name, own in self.nodes.items()}

    @cached_property
    def subgraph_times(self) -> Array | None:
        """The time of each subgraph's seed."""
        if self.seeds.time is None or self.seeds.relation is None:
            return self.seeds.time
        times = np.zeros(sum(map(len, self.seed_nodes.values())), self.seeds.time.dtype)
        for name, ends in zip(self.link_type[::2], self.link_index, strict=True):
            times[np.asarray(self.nodes[name].owners)[ends]] = self.seeds.time[self.links_of_pairs]
        return times

    @cached_property
    def eligible(self) -> Mapping[EdgeType, Eligible]:
        """Ask only once the subgraphs and the links are known to be sound."""
        excluded: dict[EdgeType | None, list[Any]] = {}
        if self.spec.exclude:
            excluded[self.link_type] = [self.seeds.lists]
        if self.spec.exclude == "reverse":
            excluded.setdefault(self.spec.reverse_of(self.graph.schema, self.link_type), []).append(
                self.seeds.lists[::-1]
            )
        found = {}
        for kind in self.edges:
            own, times = self.nodes[kind[2]], self.subgraph_times
            times = None if times is None else times[own.owners]
            found[kind] = Eligible(self.graph, self.spec, kind, own.ids, times, excluded.get(kind, []))
        return found


def claimed_seeds(graph: Graph, spec: Spec, seeds: Any, times: Any) -> Seeds:
    """`read_seeds` on what a batch says, so that a fault is the batch's."""
    try:
        return read_seeds(graph, spec, seeds, times)
    except InputError as error:
        raise MalformedError("form", f"the batch's own seeds cannot be read: {error}") from None


def claimed_times(batch: Any) -> Any:
    """The times that a batch says its seeds have, in the form that `sample` takes, or None."""
    times, links = getattr(batch, "seed_time", None), getattr(batch, "num_links", None)
    if isinstance(times, Mapping):
        return {name: read_array(own, "seed_time") for name, own in times.items()}
    times = None if times is None else read_array(times, "seed_time")
    return times[:links] if times is not None and times.ndim and isinstance(links, int) else times
