"""Checking seeds, so that no bad id reaches a kernel."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hopbench.errors import HopbenchWarning, InputError, listing, quote
from hopbench.graphs.arrays import Array, as_ids, check_range
from hopbench.graphs.schema import Schema

_NONE = np.empty(0, np.int64)


def seed_lists(schema: Schema, seeds: object) -> list[Array]:
    """A user's seeds as one int64 array for each node type, all in range. The arrays are copies."""
    if schema.typed and not isinstance(seeds, Mapping):
        raise InputError(
            f"seeds on a typed graph need a node type, as in {{{quote(schema.node_types[0])}: ids}}: "
            f"the graph has {listing(schema.node_types)}"
        )
    if not schema.typed and isinstance(seeds, Mapping):
        raise InputError("the graph has no node types, so seeds must be a list, array or tensor, not a dict")
    lists = [_NONE] * len(schema.node_types)
    for name, given in seeds.items() if isinstance(seeds, Mapping) else [(None, seeds)]:
        number = schema.node_number(name)
        node_type, ids = schema.node_types[number], as_ids(given, "seeds").copy()
        check_range(ids, schema.num_nodes[node_type], "seed", schema.describe(node_type))
        lists[number] = ids.astype(np.int64, copy=False)
    return lists


def as_given(schema: Schema, lists: Sequence[Array]) -> Any:
    """The inverse of `seed_lists`: seeds in the form that `sample` takes."""
    if not schema.typed:
        return lists[0]
    return {name: ids for name, ids in zip(schema.node_types, lists, strict=True) if len(ids)}


def dead_end(schema: Schema, node_type: str) -> str | None:
    """Why seeds of this type can have no neighbours, or None if some edge leads to the type."""
    if not schema.typed or any(to == node_type and count for (_, _, to), count in schema.num_edges.items()):
        return None
    return (
        f"no edge leads to node type {quote(node_type)}, and seeds sample their in-edges, so they get no "
        "neighbours: add reverse edges"
    )


def warn_of_dead_ends(schema: Schema, lists: Sequence[Array]) -> None:
    """Warn, at the line that called the caller, of seeds that can have no neighbours."""
    for node_type, ids in zip(schema.node_types, lists, strict=True):
        if len(ids) and (reason := dead_end(schema, node_type)):
            warnings.warn(reason, HopbenchWarning, stacklevel=3)
