"""Checking seeds, so that no bad id reaches a kernel."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from hopbench.errors import HopbenchWarning, InputError, counted, listing, quote
from hopbench.graphs.arrays import Array, as_array, as_ids, as_tensor, check_range
from hopbench.graphs.attributes import as_rows, as_times, require_one_precision
from hopbench.graphs.collection import require_collection
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.graphs.times import is_fractional, is_timed
from hopbench.sampling.spec import WHOLE, Spec

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Links:
    """Seeds that are pairs of nodes, each with a row of `label` if there is one. They need not be edges."""

    src: Any
    dst: Any
    label: Any = None
    edge_type: EdgeType | None = None  # needed on a typed graph


@dataclass(frozen=True)
class Seeds:
    """Checked seeds, in arrays of their own. `time` and `index` have the node types end to end."""

    lists: list[Array]  # nodes of each type; or sources and destinations; or members of a collection
    relation: int | None = None  # the number of the links' type
    time: Array | None = None
    label: Array | None = None
    index: Array | None = None  # each one's place in the list that a loader was given

    def __len__(self) -> int:
        return sum(map(len, self.lists)) if self.relation is None else len(self.lists[0])

    def take(self, chosen: Array) -> "Seeds":
        """The seeds at these places. Nodes are grouped by type again."""
        if self.relation is not None or sum(len(ids) > 0 for ids in self.lists) < 2:
            lists, index = [ids[chosen] if len(ids) else ids for ids in self.lists], chosen.copy()
        else:
            firsts = np.cumsum([0, *map(len, self.lists)]).tolist()
            groups = [chosen[(chosen >= first) & (chosen < end)] for first, end in pairwise(firsts)]
            places = [group - first for group, first in zip(groups, firsts, strict=False)]
            lists = [ids[own] for ids, own in zip(self.lists, places, strict=True)]
            chosen, index = np.concatenate(groups), np.concatenate(places)
        time, label = (None if values is None else values[chosen] for values in (self.time, self.label))
        return Seeds(lists, self.relation, time, label, index)

    def by_type(self, schema: Schema, values: Array) -> dict[str, Array]:
        """One value for each seed node, split by node type."""
        return dict(zip(schema.node_types, np.split(values, np.cumsum([*map(len, self.lists)])[:-1]), strict=True))

    def as_given(self, schema: Schema, spec: Spec) -> tuple[Any, Any]:
        """The seeds and their times, in the form that `sample` takes."""
        if self.relation is not None:
            label = None if self.label is None else as_tensor(self.label) if self.label.dtype.names else self.label
            kind = schema.edge_types[self.relation] if schema.typed else None
            return Links(self.lists[0], self.lists[1], label, kind), self.time
        if not schema.typed or spec.subgraph == WHOLE:
            return self.lists[0], self.time
        given = {name: ids for name, ids in zip(schema.node_types, self.lists, strict=True) if len(ids)}
        times = None if self.time is None else self.by_type(schema, self.time)
        return given, times and {name: times[name] for name in given}


def read_seeds(graph: Graph, spec: Spec, seeds: object, seed_time: object = None) -> Seeds:
    """A user's seeds, as copies with every id in range, and with the times that `spec` needs."""
    if spec.subgraph == WHOLE:
        if seed_time is not None:
            raise InputError("small graphs are batched whole: leave seed_time out")
        return Seeds([_members(len(require_collection(graph)), seeds)])
    if graph.typed and isinstance(seeds, Mapping) and any(isinstance(name, tuple) for name in seeds):
        seeds = _links_of(seeds)
    if isinstance(seeds, Links):
        checked = _checked_links(graph.schema, seeds)
    elif spec.negatives or spec.exclude:
        raise InputError("negatives and exclude need seeds that are links: pass Links(src, dst), or leave them out")
    else:
        checked = Seeds(_node_lists(graph.schema, seeds))
    if seed_time is None and not spec.temporal:
        return checked
    require_times(graph)
    return replace(checked, time=_seed_times(graph, checked, seed_time))


def require_times(graph: Graph) -> None:
    if not any(is_timed(graph, kind) for kind in graph.edge_types):
        raise InputError(
            "temporal sampling needs a graph with times: give time to its edges or node_time to their sources, "
            "or use --time"
        )


def every_seed(graph: Graph, spec: Spec) -> Any:
    """Every node, or every member of a collection."""
    if spec.subgraph == WHOLE:
        return np.arange(len(require_collection(graph)))
    nodes = {name: np.arange(count) for name, count in graph.schema.num_nodes.items()}
    return nodes if graph.typed else nodes.popitem()[1]


def _node_lists(schema: Schema, seeds: object) -> list[Array]:
    if not schema.typed:
        if isinstance(seeds, Mapping):
            raise InputError("the graph has no node types, so seeds must be a list, array or tensor, not a dict")
        return [_nodes(schema, schema.node_types[0], seeds, "seeds", "seed")]
    if not isinstance(seeds, Mapping):
        raise InputError(
            f"seeds on a typed graph need a node type, as in {{{quote(schema.node_types[0])}: ids}}: "
            f"the graph has {listing(schema.node_types)}"
        )
    lists = [_NONE] * len(schema.node_types)
    for name, given in seeds.items():
        number = schema.node_number(name)
        lists[number] = _nodes(schema, schema.node_types[number], given, "seeds", "seed")
    return lists


def _nodes(schema: Schema, node_type: str, given: object, what: str, noun: str) -> Array:
    ids, count = as_ids(given, what), schema.num_nodes[node_type]
    own = ids.astype(np.int64)
    if len(own) and np.maximum.reduce(own.view(np.uint64)) >= count:  # one pass, where negative ids are large
        check_range(own if ids.dtype.kind == "i" else own.view(np.uint64), count, noun, schema.describe(node_type))
    return own


def _members(count: int, given: object) -> Array:
    ids = as_ids(given, "seeds").copy()
    check_range(ids, count, "graph", "the collection", "graph")
    return ids.astype(np.int64, copy=False)


def _links_of(seeds: Mapping[Any, Any]) -> Links:
    """From `{edge type: (src, dst)}`."""
    if len(seeds) != 1:
        raise InputError(f"seed links are of one edge type, not {listing(seeds)}: use a loader for each")
    ((kind, pair),) = seeds.items()
    if isinstance(pair, Links):
        return replace(pair, edge_type=kind)
    try:
        src, dst = pair
    except (TypeError, ValueError):
        raise InputError(f"seed links must be a pair (src, dst), not {quote(pair)}") from None
    return Links(src, dst, edge_type=kind)


def _checked_links(schema: Schema, links: Links) -> Seeds:
    if schema.typed and links.edge_type is None:
        raise InputError(
            "seed links on a typed graph need an edge type, as in Links(src, dst, edge_type=...): "
            f"the graph has {listing(schema.edge_types) or 'none'}"
        )
    source, _, destination = schema.edge_types[relation := schema.edge_number(links.edge_type)]
    src = _nodes(schema, source, links.src, "the links' src", "link source")
    dst = _nodes(schema, destination, links.dst, "the links' dst", "link destination")
    label = None if links.label is None else as_rows(links.label, "the links' label")
    for name, values in (("dst", dst), ("label", src if label is None else label)):
        if len(values) != len(src):
            raise InputError(
                f"the links have {counted(len(src), 'source')} and {len(values):,} of {name}: give one each"
            )
    label = None if label is None else label.astype(label.dtype.newbyteorder("="), order="C")
    return Seeds([src, dst], relation, label=label)


def _seed_times(graph: Graph, seeds: Seeds, given: object) -> Array:
    """A seed node that is given no time has its own, if its type has times."""
    if seeds.relation is not None:
        if isinstance(given, Mapping):
            given = given.get(graph.edge_types[seeds.relation])
        return _comparable(graph, [_times(given, len(seeds), "link")])
    named = [name for name, ids in zip(graph.node_types, seeds.lists, strict=True) if len(ids)]
    if isinstance(given, Mapping):
        for name in given:
            graph.schema.node_number(name)
    elif len(named) > 1 and np.ndim(as_array(given, "seed_time")):
        raise InputError(f"the seeds are of types {listing(named)}, so seed_time must be a dict by node type")
    pieces = [_NONE]
    for name in named:
        ids, born = seeds.lists[graph.schema.node_number(name)], graph.node_times(name)
        own = given.get(name) if isinstance(given, Mapping) else given
        noun = f"{quote(name)} seed" if graph.typed else "seed"
        pieces.append(_times(born[ids] if own is None and born is not None else own, len(ids), noun))
    return _comparable(graph, pieces)


def _comparable(graph: Graph, pieces: list[Array]) -> Array:
    """Seed times as one array, if they compare exactly with each other and with the graph's."""
    require_one_precision(pieces, fractional := is_fractional(graph))
    times = np.concatenate(pieces)
    if times.dtype.kind == "f" and not fractional and (np.isfinite(times) & (np.abs(times) >= 2**53)).any():
        raise InputError("a seed time is a float too large to be exact, and the graph's are integers: give integers")
    return times


def _times(given: object, count: int, noun: str) -> Array:
    if given is None and count:
        raise InputError(f"temporal sampling needs a time for each {noun}: pass seed_time")
    times = _NONE if given is None else as_array(given, "seed_time")
    if times.shape not in ((), (count,)) or (times.dtype.kind not in "iuf" and times.size):
        raise InputError(
            f"seed_time must be one number, or one for each of the {counted(count, noun)}, not {quote(given)}"
        )
    return as_times(np.broadcast_to(times, count), "seed_time", noun) if count else _NONE


def dead_end(schema: Schema, node_type: str) -> str | None:
    """Why seeds of this type can have no neighbours, or None if some edge leads to the type."""
    if not schema.typed or any(to == node_type and count for (_, _, to), count in schema.num_edges.items()):
        return None
    return (
        f"no edge leads to node type {quote(node_type)}, and seeds sample their in-edges, so they get no "
        "neighbours: add reverse edges"
    )


def warn_of_dead_ends(schema: Schema, spec: Spec, seeds: Seeds) -> None:
    """Warn, at the line that called the caller, of seeds that can have no neighbours."""
    if not schema.typed or not spec.num_hops:
        return
    names = schema.node_types if seeds.relation is None else schema.edge_types[seeds.relation][::2]
    for node_type, ids in zip(names, seeds.lists, strict=True):
        if len(ids) and (reason := dead_end(schema, node_type)):
            warnings.warn(reason, HopbenchWarning, stacklevel=3)
