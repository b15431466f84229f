"""The parts of a graph from PyG, DGL and SciPy. None of them is imported: the caller has the object."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from hopbench.errors import HopbenchWarning, InputError, flag, listing, quote
from hopbench.graphs.parts import Parts
from hopbench.graphs.schema import EDGE, NODE

# Attributes by type, and then by name.
Stores = dict[Any, dict[str, Any]]
# What an attribute of PyG's belongs to, by its store's type (None if it has none) and its name.
Owners = Mapping[tuple[Any, str], str]

_STRUCTURE = ("edge_index", "adj_t", "adj", "num_nodes")


def is_pyg(value: object) -> bool:
    return hasattr(value, "node_stores") and hasattr(value, "edge_stores")


def is_dgl(value: object) -> bool:
    return hasattr(value, "canonical_etypes") and hasattr(value, "ntypes")


def pyg_owners(data: Any) -> dict[tuple[Any, str], str]:
    """Whether each attribute is of the "node", the "edge" or the "graph", as PyG tells them by their sizes."""
    owners = {}
    for store in data.stores:
        for name in store:
            if name not in _STRUCTURE:
                own = (each for each in ("node", "edge") if getattr(store, f"is_{each}_attr", lambda _: False)(name))
                owners[store._key, name] = next(own, "graph")
    return owners


def pyg_structure(data: Any) -> Parts:
    """The nodes and edges alone."""
    if not is_pyg(data):
        raise InputError(f"expected PyG's Data or HeteroData, not {quote(data)}")
    edges: dict[Any, Any] = {}
    for store in data.edge_stores:
        if (ends := store.get("edge_index")) is None and ("adj_t" in store or "adj" in store):
            raise InputError("the graph is held as a sparse matrix: set edge_index in place of adj_t")
        edges[store._key or EDGE] = ([], []) if ends is None else _plain(ends)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unable to accurately infer")
        counts = {store._key or NODE: store.num_nodes for store in data.node_stores}
    return Parts(hasattr(data, "edge_types"), edges, counts, {})


def pyg_sampled_by(data: Any, weight: str | None, time: str | None) -> dict[str, Any]:
    """The fields that hold the attributes of these names."""
    _, nodes, edges = pyg_stores(data, pyg_owners(data), only=(weight, time))
    return _sampled_by(nodes, edges, weight, time)


def pyg_stores(data: Any, owners: Owners, only: tuple[Any, ...] | None = None) -> tuple[dict[str, Any], Stores, Stores]:
    """The attributes of the graph, of its nodes and of its edges. One that `owners` lacks is judged by its size."""
    whole: dict[str, Any] = {}
    stores: dict[str, Stores] = {"node": {}, "edge": {}}
    for store in data.stores:
        for name, value in store.items():
            if name not in _STRUCTURE and (only is None or name in only):
                owner = owners.get((store._key, name)) or pyg_owners(data)[store._key, name]
                if owner == "graph":
                    whole[name if store._key is None else f"{store._key}.{name}"] = _plain(value)
                else:
                    key = store._key or (NODE if owner == "node" else EDGE)
                    stores[owner].setdefault(key, {})[name] = _plain(value)
    return whole, stores["node"], stores["edge"]


def from_pyg(data: Any, weight: str | None, time: str | None, owners: Owners | None = None) -> Parts:
    structure = pyg_structure(data)
    _, nodes, edges = pyg_stores(data, pyg_owners(data) if owners is None else owners)
    return _with_attributes(structure, nodes, edges, weight, time, "x")


def from_dgl(graph: Any, weight: str | None, time: str | None, features: str) -> Parts:
    if not is_dgl(graph) or graph.is_block:
        raise InputError(f"expected a DGLGraph that is not a block, not {quote(graph)}")
    typed = (graph.ntypes, graph.etypes) != (["_N"], ["_E"])
    names = {name: name if typed else NODE for name in graph.ntypes}
    kinds = {kind: kind if typed else EDGE for kind in graph.canonical_etypes}
    structure = Parts(
        typed,
        {ours: tuple(map(_plain, graph.edges(order="eid", etype=kind))) for kind, ours in kinds.items()},
        {ours: graph.num_nodes(name) for name, ours in names.items()},
        {},
    )
    nodes = {ours: {key: _plain(rows) for key, rows in graph.nodes[name].data.items()} for name, ours in names.items()}
    edges = {ours: {key: _plain(rows) for key, rows in graph.edges[kind].data.items()} for kind, ours in kinds.items()}
    return _with_attributes(structure, nodes, edges, weight, time, features)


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


def _plain(value: Any) -> Any:
    """A tensor on the CPU, and of no subclass. Anything else stays as it is."""
    value = value.as_tensor() if hasattr(value, "as_tensor") else value
    return value.cpu() if hasattr(value, "is_cuda") else value


def _with_attributes(
    structure: Parts, nodes: Stores, edges: Stores, weight: str | None, time: str | None, features: str
) -> Parts:
    attributes = _sampled_by(nodes, edges, weight, time)
    attributes["features"] = {name: own.pop(features, None) for name, own in nodes.items()}
    for field, stores in (("node_attrs", nodes), ("edge_attrs", edges)):
        attributes[field] = {key: numbers_only(own) for key, own in stores.items()}
    return Parts(structure.typed, structure.edges, structure.num_nodes, attributes)


def numbers_only(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a graph can hold, with a warning that names the rest."""
    kept = {
        name: value
        for name, value in attributes.items()
        if hasattr(value, "is_cuda")
        or np.asarray(value, object if isinstance(value, list) else None).dtype.kind in "biufc"
    }
    if lost := [name for name in attributes if name not in kept]:
        warnings.warn(f"{listing(lost)} left out: a graph holds only arrays of numbers", HopbenchWarning, stacklevel=2)
    return kept


def _sampled_by(nodes: Stores, edges: Stores, weight: str | None, time: str | None) -> dict[str, Any]:
    def collect(stores: Stores, name: str | None) -> dict[Any, Any]:
        found = {key: own[name] for key, own in stores.items() if name is not None and name in own}
        return {key: rows[:, 0] if np.shape(rows)[1:] == (1,) else rows for key, rows in found.items()}

    fields = {"weight": collect(edges, weight), "time": collect(edges, time), "node_time": collect(nodes, time)}
    if weight is not None and not fields["weight"]:
        raise InputError(f"no edge attribute is named {quote(weight)}: name one that has a weight for each edge")
    if time is not None and not fields["time"] and not fields["node_time"]:
        raise InputError(f"no node or edge attribute is named {quote(time)}: name one that has a time for each")
    return fields
