"""Checking a user's edges, and copying them and their attributes into a graph's named arrays."""

from typing import Any

import numpy as np

from hopbench.errors import InputError, counted, quote, whole_number
from hopbench.graphs.arrays import Array, as_ids, check_range
from hopbench.graphs.attributes import as_rows, attribute_arrays, by_type, of_type
from hopbench.graphs.index import IndexTypes, build_index, bytes_to_build
from hopbench.graphs.parts import Parts
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.processes.limits import require_memory


def build(parts: Parts) -> tuple[Schema, dict[str, Array]]:
    """A graph's schema and arrays."""
    schema, pairs = checked_edges(parts)
    require_memory(
        bytes_to_build(schema),
        f"a graph of {counted(sum(schema.num_nodes.values()), 'node')} and {counted(schema.edge_starts[-1], 'edge')}",
        "if its ids are sparse, renumber them from 0",
    )
    arrays = attribute_arrays(schema, parts.attributes)
    for end, field in enumerate(("src", "dst")):
        arrays[field] = np.empty(schema.edge_starts[-1], IndexTypes.of(schema).node)
        for kind, start in zip(schema.edge_types, schema.edge_starts, strict=False):
            arrays[field][start : start + schema.num_edges[kind]] = pairs[kind][end]
    arrays["offsets"], arrays["in_edges"] = build_index(schema, arrays["src"], arrays["dst"])
    return schema, arrays


def checked_edges(parts: Parts) -> tuple[Schema, dict[EdgeType, tuple[Array, Array]]]:
    """The schema, and each type's `(src, dst)` with all ids in range. Nothing is copied."""
    typed = parts.typed
    pairs = {
        _edge_type(name): _endpoints(pair, of_type(typed, name))
        for name, pair in by_type(parts.edges, "edges", "edge").items()
    }
    rows = {
        _node_type(name): as_rows(values, f"features{of_type(typed, name)}")
        for name, values in by_type(parts.attributes.get("features"), "features", "node").items()
    }
    counts = _node_counts(typed, pairs, rows, by_type(parts.num_nodes, "num_nodes", "node"))
    schema = Schema(typed, counts, {name: len(pairs[name][0]) for name in sorted(pairs)})
    for (source, _, destination), (src, dst) in pairs.items():
        check_range(src, counts[source], "source id", schema.describe(source))
        check_range(dst, counts[destination], "destination id", schema.describe(destination))
    return schema, pairs


def _node_type(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"a node type must be a string, not {quote(name)}")
    return str(name)


def _edge_type(name: object) -> EdgeType:
    if not (isinstance(name, tuple) and len(name) == 3 and all(isinstance(part, str) for part in name)):
        raise InputError(f"an edge type must be three strings (source, relation, destination): {quote(name)}")
    return (str(name[0]), str(name[1]), str(name[2]))


def _endpoints(pair: Any, of: str) -> tuple[Array, Array]:
    try:
        src, dst = pair
    except (TypeError, ValueError):
        raise InputError(f"edges{of} must be a pair (src, dst), not {quote(pair)}") from None
    src, dst = as_ids(src, f"src{of}"), as_ids(dst, f"dst{of}")
    if len(src) != len(dst):
        raise InputError(f"src{of} has {counted(len(src), 'id')} and dst has {len(dst):,}: give one an edge")
    return src, dst


def _node_counts(
    typed: bool, pairs: dict[EdgeType, tuple[Array, Array]], rows: dict[str, Array], given: dict[Any, Any]
) -> dict[str, int]:
    """Each type's size: as given, else its rows of features, else its highest id plus one."""
    counts: dict[str, int] = {}
    for (source, _, destination), (src, dst) in pairs.items():
        for name, ids in ((source, src), (destination, dst)):
            counts[name] = max(counts.get(name, 0), int(ids.max()) + 1 if ids.size else 0)
    for name, count in given.items():
        counts[_node_type(name)] = whole_number(f"num_nodes{of_type(typed, name)}", count, 0)
    counts |= {name: len(values) for name, values in rows.items() if name in counts and name not in given}
    if not counts:
        raise InputError("a typed graph needs at least one type: edges and num_nodes are both empty")
    if sum(counts.values()) >= 2**62:
        raise InputError(f"{sum(counts.values()):,} nodes are too many: renumber the ids from 0")
    return dict(sorted(counts.items()))
