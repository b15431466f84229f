"""Validates a user's seeds and seed times, and converts them to `Seeds`, so that no bad id reaches a kernel."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hopsampler.errors import HopbenchWarning, InputError, counted, listing, quote
from hopsampler.graph.arrays import Array, as_array, as_ids, as_tensor, check_range
from hopsampler.graph.attributes import as_rows, as_times, require_one_precision
from hopsampler.graph.graph import Graph, require_collection
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.graph.times import is_fractional, is_timed
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.spec import WHOLE, Spec

_EMPTY = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Links:
    """Seeds for link prediction: pairs of nodes, which need not be edges. `label` has one row per pair."""

    src: Any
    dst: Any
    label: Any = None
    edge_type: EdgeType | None = None  # required on a heterogeneous graph


@dataclass
class Seeds:
    """Validated seeds, copied from the user's arrays. In `time` and `index`, the node types are concatenated.

    They are never changed. The class is not frozen only because that would slow down making one for each batch.
    """

    lists: list[Array]  # node ids by node type; or the links' sources and destinations; or graph numbers
    relation: int | None = None  # the number of the links' edge type, or None if the seeds are not links
    time: Array | None = None
    label: Array | None = None
    index: Array | None = None  # each seed's position in the seeds that the loader was given, within its type
    excluded: tuple[Array, ...] | None = None  # for one batch of seed nodes: `hopkernels.interface.Request.excluded`

    def __len__(self) -> int:
        return sum(map(len, self.lists)) if self.relation is None else len(self.lists[0])

    @cached_property
    def _is_of_one_type(self) -> bool:
        return self.relation is not None or sum(len(ids) > 0 for ids in self.lists) < 2

    def take(self, positions: Array) -> "Seeds":
        """Select the seeds at these positions. Seed nodes of several types are regrouped by type."""
        if self._is_of_one_type:
            lists = [ids[positions] if len(ids) else ids for ids in self.lists]
            index = positions.copy()
        else:
            type_starts = np.cumsum([0, *map(len, self.lists)]).tolist()
            groups = [positions[(positions >= start) & (positions < end)] for start, end in pairwise(type_starts)]
            within_type = [group - start for group, start in zip(groups, type_starts, strict=False)]
            lists = [ids[selected] for ids, selected in zip(self.lists, within_type, strict=True)]
            positions = np.concatenate(groups)
            index = np.concatenate(within_type)
        time = None if self.time is None else self.time[positions]
        label = None if self.label is None else self.label[positions]
        return Seeds(lists, self.relation, time, label, index)

    def by_type(self, schema: Schema, values: Array) -> dict[str, Array]:
        """Split an array with one value per seed node into a dict by node type."""
        type_ends = np.cumsum([*map(len, self.lists)])
        return dict(zip(schema.node_types, np.split(values, type_ends[:-1]), strict=True))

    def as_sample_arguments(self, schema: Schema, spec: Spec) -> tuple[Any, Any]:
        """Convert back to the `seeds` and `seed_time` arguments of `sample`."""
        if self.relation is not None:
            label: Any = self.label
            if label is not None and label.dtype.names:  # a torch dtype that NumPy lacks, such as bfloat16
                label = as_tensor(label)
            edge_type = schema.edge_types[self.relation] if schema.typed else None
            return Links(self.lists[0], self.lists[1], label, edge_type), self.time
        if not schema.typed or spec.subgraph == WHOLE:
            return self.lists[0], self.time
        nodes = {node_type: ids for node_type, ids in zip(schema.node_types, self.lists, strict=True) if len(ids)}
        if self.time is None:
            return nodes, None
        times = self.by_type(schema, self.time)
        return nodes, {node_type: times[node_type] for node_type in nodes}


def read_seeds(graph: Graph, spec: Spec, seeds: object, seed_time: object = None) -> Seeds:
    """Validate and copy a user's seeds. Every id in the result is in range, and it has the times that `spec` needs."""
    if spec.subgraph == WHOLE:
        if seed_time is not None:
            raise InputError("small graphs are batched whole: leave seed_time out")
        return Seeds([_read_graph_ids(len(require_collection(graph)), seeds)])
    if isinstance(spec, WalkSpec):
        return _read_walk_starts(graph.schema, spec, seeds, seed_time)
    if graph.typed and isinstance(seeds, Mapping) and any(isinstance(name, tuple) for name in seeds):
        seeds = _links_from_dict(seeds)
    if isinstance(seeds, Links):
        valid_seeds = _read_links(graph.schema, seeds)
    elif spec.negatives or spec.exclude:
        raise InputError("negatives and exclude need seeds that are links: pass Links(src, dst), or leave them out")
    else:
        valid_seeds = Seeds(_read_node_lists(graph.schema, seeds))
    if seed_time is None and not spec.temporal:
        return valid_seeds
    spec.timed()  # raises if the algorithm takes no times
    require_times(graph)
    return replace(valid_seeds, time=_read_seed_times(graph, valid_seeds, seed_time))


def _read_walk_starts(schema: Schema, spec: WalkSpec, seeds: object, seed_time: object) -> Seeds:
    """A metapath decides the seeds' type, so they need not name it."""
    if seed_time is not None or isinstance(seeds, Links):
        raise InputError("walks start from nodes, and take no times: pass node ids, and leave seed_time out")
    if schema.typed:
        spec.check_types(schema)
        seeds = seeds if isinstance(seeds, Mapping) else {spec.seed_type: seeds}
        if others := [node_type for node_type in seeds if node_type != spec.seed_type]:
            raise InputError(f"the metapath starts from {quote(spec.seed_type)}: leave out the {listing(others)} seeds")
    return Seeds(_read_node_lists(schema, seeds))


def require_times(graph: Graph) -> None:
    if not any(is_timed(graph, edge_type) for edge_type in graph.edge_types):
        raise InputError(
            "temporal sampling needs a graph with times: give time to its edges or node_time to their sources, "
            "or use --time"
        )


def every_seed(graph: Graph, spec: Spec) -> Any:
    """The default seeds of a loader: every node, or every graph of a collection."""
    if spec.subgraph == WHOLE:
        return np.arange(len(require_collection(graph)))
    if spec.seed_type:
        return {spec.seed_type: np.arange(graph.schema.num_nodes[spec.seed_type])}
    nodes = {node_type: np.arange(count) for node_type, count in graph.schema.num_nodes.items()}
    return nodes if graph.typed else nodes[graph.node_types[0]]


def _read_node_lists(schema: Schema, seeds: object) -> list[Array]:
    """One array of ids per node type, in the schema's order."""
    if not schema.typed:
        if isinstance(seeds, Mapping):
            raise InputError("the graph has no node types, so seeds must be a list, array or tensor, not a dict")
        return [_read_node_ids(schema, schema.node_types[0], seeds, "seeds", "seed")]
    if not isinstance(seeds, Mapping):
        raise InputError(
            f"seeds on a heterogeneous graph need a node type, as in {{{quote(schema.node_types[0])}: ids}}: "
            f"the graph has {listing(schema.node_types)}"
        )
    lists = [_EMPTY] * len(schema.node_types)
    for node_type, ids in seeds.items():
        number = schema.node_number(node_type)
        lists[number] = _read_node_ids(schema, schema.node_types[number], ids, "seeds", "seed")
    return lists


def _read_node_ids(schema: Schema, node_type: str, value: object, argument: str, noun: str) -> Array:
    """An int64 copy of `value`. Error messages call it `argument`, and one of its ids a `noun`."""
    original = as_ids(value, argument)
    num_nodes = schema.num_nodes[node_type]
    ids = original.astype(np.int64)
    # Viewed as unsigned, negative ids are large, so one pass checks both bounds.
    if len(ids) and np.maximum.reduce(ids.view(np.uint64)) >= num_nodes:
        is_signed = original.dtype.kind == "i"
        check_range(ids if is_signed else ids.view(np.uint64), num_nodes, noun, schema.describe(node_type))
    return ids


def _read_graph_ids(num_graphs: int, seeds: object) -> Array:
    ids = as_ids(seeds, "seeds").copy()
    check_range(ids, num_graphs, "graph", "the collection", "graph")
    return ids.astype(np.int64, copy=False)


def _links_from_dict(seeds: Mapping[Any, Any]) -> Links:
    """Convert `{edge type: (src, dst)}` or `{edge type: Links}`."""
    if len(seeds) != 1:
        raise InputError(f"seed links must be of one edge type, not {listing(seeds)}: use one loader per type")
    ((edge_type, pair),) = seeds.items()
    if isinstance(pair, Links):
        return replace(pair, edge_type=edge_type)
    try:
        src, dst = pair
    except (TypeError, ValueError):
        raise InputError(f"seed links must be a pair (src, dst), not {quote(pair)}") from None
    return Links(src, dst, edge_type=edge_type)


def _read_links(schema: Schema, links: Links) -> Seeds:
    if schema.typed and links.edge_type is None:
        raise InputError(
            "seed links on a heterogeneous graph need an edge type, as in Links(src, dst, edge_type=...): "
            f"the graph has {listing(schema.edge_types) or 'none'}"
        )
    edge_type_number = schema.edge_number(links.edge_type)
    source_type, _, destination_type = schema.edge_types[edge_type_number]
    src = _read_node_ids(schema, source_type, links.src, "the links' src", "link source")
    dst = _read_node_ids(schema, destination_type, links.dst, "the links' dst", "link destination")
    label = None if links.label is None else as_rows(links.label, "the links' label")
    for name, values in (("dst", dst), ("label", label)):
        if values is not None and len(values) != len(src):
            raise InputError(
                f"the links have {counted(len(src), 'source')} and {len(values):,} of {name}: give one per link"
            )
    if label is not None:
        label = label.astype(label.dtype.newbyteorder("="), order="C")
    return Seeds([src, dst], edge_type_number, label=label)


def _read_seed_times(graph: Graph, seeds: Seeds, seed_time: object) -> Array:
    """One time per seed. Seed nodes with no `seed_time` use their node times, if their type has them."""
    if seeds.relation is not None:
        if isinstance(seed_time, Mapping):
            seed_time = seed_time.get(graph.edge_types[seeds.relation])
        return _concatenate_times(graph, [_read_times(seed_time, len(seeds), "link")])
    seed_types = [node_type for node_type, ids in zip(graph.node_types, seeds.lists, strict=True) if len(ids)]
    if isinstance(seed_time, Mapping):
        for node_type in seed_time:
            graph.schema.node_number(node_type)  # raises for an unknown type
    elif len(seed_types) > 1 and np.ndim(as_array(seed_time, "seed_time")):
        raise InputError(f"the seeds are of types {listing(seed_types)}, so seed_time must be a dict by node type")
    times_by_type = [_EMPTY]
    for node_type in seed_types:
        ids = seeds.lists[graph.schema.node_number(node_type)]
        node_times = graph.node_times(node_type)
        times = seed_time.get(node_type) if isinstance(seed_time, Mapping) else seed_time
        if times is None and node_times is not None:
            times = node_times[ids]
        noun = f"{quote(node_type)} seed" if graph.typed else "seed"
        times_by_type.append(_read_times(times, len(ids), noun))
    return _concatenate_times(graph, times_by_type)


def _concatenate_times(graph: Graph, arrays: list[Array]) -> Array:
    """Join seed times into one array. Raises unless they compare exactly with each other and with the graph's."""
    graph_has_floats = is_fractional(graph)
    require_one_precision(arrays, graph_has_floats)
    times = np.concatenate(arrays)
    if times.dtype.kind == "f" and not graph_has_floats and (np.isfinite(times) & (np.abs(times) >= 2**53)).any():
        raise InputError("a seed time is a float too large to be exact, and the graph's are integers: give integers")
    return times


def _read_times(value: object, count: int, noun: str) -> Array:
    """`count` times, from an array of that length or from a single number."""
    if value is None and count:
        raise InputError(f"temporal sampling needs a time for each {noun}: pass seed_time")
    times = _EMPTY if value is None else as_array(value, "seed_time")
    if times.shape not in ((), (count,)) or (times.dtype.kind not in "iuf" and times.size):
        raise InputError(
            f"seed_time must be one number, or one for each of the {counted(count, noun)}, not {quote(value)}"
        )
    return as_times(np.broadcast_to(times, count), "seed_time", noun) if count else _EMPTY


def no_neighbors_reason(schema: Schema, node_type: str) -> str | None:
    """Explain why seeds of this type can have no neighbors, or return None if some edge leads to the type."""
    if not schema.typed:
        return None
    for (_, _, destination_type), num_edges in schema.num_edges.items():
        if destination_type == node_type and num_edges:
            return None
    return (
        f"no edge leads to node type {quote(node_type)}, and seeds sample their in-edges, so they get no "
        "neighbors: add reverse edges"
    )


def warn_of_dead_ends(schema: Schema, spec: Spec, seeds: Seeds) -> None:
    """Warn of seeds that can have no neighbors. The warning points at the line that called this function's caller."""
    if not schema.typed or not spec.num_hops:
        return
    node_types = schema.node_types if seeds.relation is None else schema.edge_types[seeds.relation][::2]
    for node_type, ids in zip(node_types, seeds.lists, strict=True):
        if len(ids) and (reason := no_neighbors_reason(schema, node_type)):
            warnings.warn(reason, HopbenchWarning, stacklevel=3)
