"""The parts of a graph from PyG, DGL and SciPy. None of them is imported: the caller has the object."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.errors import HopbenchWarning, InputError, flag, listing, quote
from hopbench.graphs import pyg_stores
from hopbench.graphs.parts import Parts
from hopbench.graphs.pyg_stores import plain
from hopbench.graphs.schema import EDGE, NODE

# Attributes by type, and then by name.
Stores = dict[Any, dict[str, Any]]


def is_dgl(value: object) -> bool:
    return hasattr(value, "canonical_etypes") and hasattr(value, "ntypes")


def pyg_for_sampling(data: Any, weight: str | None, time: str | None) -> Parts:
    """The structure, with only the attributes that decide what is drawn."""
    structure = pyg_stores.structure_of(data)
    found = pyg_stores.attributes_of(data, pyg_stores.owners_in([data], weight))
    return replace(structure, attributes=_sampled_by(found["node"], found["edge"], weight, time))


def from_pyg(data: Any, weight: str | None, time: str | None) -> Parts:
    structure = pyg_stores.structure_of(data)
    found = pyg_stores.attributes_of(data, pyg_stores.owners_in([data], weight))
    _warn_of_loss([*found["graph"], *found["other"]], "a graph holds only attributes with a row for each node or edge")
    return with_attributes(structure, found["node"], found["edge"], weight, time, "x")


def from_small_pyg(data: Any, owners: pyg_stores.Owners) -> tuple[Parts, dict[str, Any]]:
    """A member of a collection, and its attributes as a whole."""
    structure, found = pyg_stores.structure_of(data), pyg_stores.attributes_of(data, owners)
    _warn_of_loss(list(found["other"]), "they hold ids, which a batch would have to renumber")
    return with_attributes(structure, found["node"], found["edge"], None, None, "x"), _numbers_only(found["graph"])


def from_dgl(graph: Any, weight: str | None, time: str | None, features: str) -> Parts:
    if not is_dgl(graph) or graph.is_block:
        raise InputError(f"expected a DGLGraph that is not a block, not {quote(graph)}")
    typed = (graph.ntypes, graph.etypes) != (["_N"], ["_E"])
    names = {name: name if typed else NODE for name in graph.ntypes}
    kinds = {kind: kind if typed else EDGE for kind in graph.canonical_etypes}
    structure = Parts(
        typed,
        {ours: tuple(map(plain, graph.edges(order="eid", etype=kind))) for kind, ours in kinds.items()},
        {ours: graph.num_nodes(name) for name, ours in names.items()},
        {},
    )
    nodes = {ours: {key: plain(rows) for key, rows in graph.nodes[name].data.items()} for name, ours in names.items()}
    edges = {ours: {key: plain(rows) for key, rows in graph.edges[kind].data.items()} for kind, ours in kinds.items()}
    return with_attributes(structure, nodes, edges, weight, time, features)


def from_scipy(matrix: Any, weight: bool) -> Parts:
    if not hasattr(matrix, "tocoo") or len(matrix.shape) != 2:
        raise InputError(f"expected a SciPy sparse matrix, not {quote(matrix)}: use scipy.sparse.coo_array")
    entries, (rows, columns) = matrix.tocoo(), matrix.shape
    values = {"weight": entries.data} if flag("weight", weight) else {"edge_attrs": {"value": entries.data}}
    return from_entries(entries.row, entries.col, rows, columns, values)


def from_entries(src: Any, dst: Any, rows: int, columns: int, attributes: Mapping[str, Any]) -> Parts:
    """A matrix that is not square gives a typed graph, from `row` to `column`."""
    if rows == columns:
        return Parts.plain(src, dst, rows, **attributes)
    kind = ("row", "to", "column")
    by_type = {field: {kind: value} for field, value in attributes.items()}
    return Parts(True, {kind: (src, dst)}, {"row": rows, "column": columns}, by_type)


def with_attributes(
    structure: Parts, nodes: Stores, edges: Stores, weight: str | None, time: str | None, features: str
) -> Parts:
    attributes = _sampled_by(nodes, edges, weight, time)
    attributes["features"] = {name: plain(own.pop(features, None)) for name, own in nodes.items()}
    for field, stores in (("node_attrs", nodes), ("edge_attrs", edges)):
        attributes[field] = {key: _numbers_only(own) for key, own in stores.items()}
    return Parts(structure.typed, structure.edges, structure.num_nodes, attributes)


def _numbers_only(attributes: Mapping[str, Any]) -> dict[str, Any]:
    def is_numbers(value: Any) -> bool:
        try:
            return hasattr(value, "is_cuda") or np.asarray(value).dtype.kind in "biufc"
        except (TypeError, ValueError, RuntimeError):
            return False

    kept = {name: plain(value) for name, value in attributes.items() if is_numbers(value)}
    _warn_of_loss([name for name in attributes if name not in kept], "a graph holds only arrays of numbers")
    return kept


def _warn_of_loss(names: list[str], reason: str) -> None:
    if names:
        warnings.warn(f"{listing(names)} left out: {reason}", HopbenchWarning, stacklevel=2)


def _sampled_by(nodes: Stores, edges: Stores, weight: str | None, time: str | None) -> dict[str, Any]:
    def collect(stores: Stores, name: str | None) -> dict[Any, Any]:
        found = {key: plain(own[name]) for key, own in stores.items() if name is not None and name in own}
        return {key: rows[:, 0] if np.shape(rows)[1:] == (1,) else rows for key, rows in found.items()}

    for field, name in (("weight", weight), ("time", time)):
        if not isinstance(name, str | None):
            raise InputError(f"{field} must be the name of an attribute, not {quote(name)}")
    fields = {"weight": collect(edges, weight), "time": collect(edges, time), "node_time": collect(nodes, time)}
    if weight is not None and not fields["weight"]:
        raise InputError(f"no edge attribute is named {quote(weight)}: name one that has a weight for each edge")
    if time is not None and not fields["time"] and not fields["node_time"]:
        raise InputError(f"no node or edge attribute is named {quote(time)}: name one that has a time for each")
    return fields
