"""Reading the structure and attributes of PyG's `Data` and `HeteroData`.

PyG does not record whether an attribute belongs to the nodes, the edges or the whole graph. That is inferred here
from its length and its name.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hopsampler.errors import InputError, quote
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE

# What each attribute belongs to, by its store's type (None if the store has none) and its name. The values are
# "node", "edge", "graph", and "indices" for an attribute that holds ids, which would be wrong in a batch.
Owners = Mapping[tuple[Any, str], str]

_STRUCTURE_KEYS = ("edge_index", "num_nodes")
_KNOWN_OWNERS = {"x": "node", "edge_attr": "edge", "edge_weight": "edge"}


class PygAttributes(NamedTuple):
    """A PyG graph's attributes, grouped by what they belong to."""

    nodes: dict[Any, dict[str, Any]]  # by type, and then by name
    edges: dict[Any, dict[str, Any]]
    graph: dict[str, Any]  # by name, which starts with the store's type if it has one
    indices: dict[str, Any]


def is_pyg(value: object) -> bool:
    return hasattr(value, "node_stores") and hasattr(value, "edge_stores")


def plain(value: Any) -> Any:
    """Turn a tensor, or a subclass such as PyG's `EdgeIndex`, into a plain CPU tensor. Other values pass through."""
    if hasattr(value, "as_tensor"):
        value = value.as_tensor()
    return value.cpu() if hasattr(value, "is_cuda") else value


def structure_of(data: Any) -> RawGraph:
    """The nodes and edges, without any attributes."""
    if not is_pyg(data):
        raise InputError(f"expected PyG's Data or HeteroData, not {quote(data)}")
    if any("adj_t" in store or "adj" in store for store in data.edge_stores):
        raise InputError("the graph is held as a sparse matrix: give edge_index alone, with no adj_t or adj")
    edges = {store._key or EDGE: plain(store.get("edge_index", ([], []))) for store in data.edge_stores}
    num_nodes = {store._key or NODE: _store_sizes(store)["node"] for store in data.node_stores}
    return RawGraph(typed=hasattr(data, "edge_types"), edges=edges, num_nodes=num_nodes, attributes={})


def _store_sizes(store: Any) -> dict[str, int | None]:
    """A store's number of nodes under "node", and of edges under "edge". The one store of a `Data` has both."""
    sizes: dict[str, int | None] = {}
    if not isinstance(store._key, tuple) and hasattr(store, "is_node_attr"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unable to accurately infer")
            sizes["node"] = store.num_nodes
    if not isinstance(store._key, str) and hasattr(store, "is_edge_attr"):
        sizes["edge"] = store["edge_index"].shape[1] if "edge_index" in store else 0
    return sizes


def infer_owners(graphs: Sequence[Any], weight: str | None = None) -> Owners:
    """Decide what each attribute belongs to: the nodes or the edges if it has one row for each in every graph.

    Where both fit, it belongs to the nodes unless its name contains "edge" or it is the `weight`, as in PyG.
    """
    candidates: dict[tuple[Any, str], set[str]] = {}
    for data in graphs:
        for store in data.stores:
            sizes = _store_sizes(store)
            for name, value in store.items():
                possible = _possible_owners(store, sizes, name, value)
                candidates[store._key, name] = candidates.get((store._key, name), possible) & possible

    owners = {}
    for (type_name, name), possible in candidates.items():
        if len(possible) > 1:
            owners[type_name, name] = "edge" if "edge" in name or name == weight else "node"
        else:
            owners[type_name, name] = next(iter(possible), "graph")
    return owners


def _possible_owners(store: Any, sizes: dict[str, int | None], name: str, value: Any) -> set[str]:
    """What an attribute could belong to, judging by one graph. An empty set means the whole graph."""
    labels_links = name.startswith("edge_label") and "edge_label_index" in store
    if "index" in name or name == "face" or labels_links:
        return {"indices"}
    if _KNOWN_OWNERS.get(name) in sizes:
        return {_KNOWN_OWNERS[name]}
    has_rows = getattr(value, "shape", ()) or isinstance(value, list | tuple)
    return {owner for owner, size in sizes.items() if has_rows and size == len(value)}


def attributes_of(data: Any, owners: Owners) -> PygAttributes:
    attributes = PygAttributes(nodes={}, edges={}, graph={}, indices={})
    for store in data.stores:
        for name, value in store.items():
            if name in _STRUCTURE_KEYS:
                continue
            owner = owners[store._key, name]
            if owner == "node":
                attributes.nodes.setdefault(store._key or NODE, {})[name] = value
            elif owner == "edge":
                attributes.edges.setdefault(store._key or EDGE, {})[name] = value
            else:
                full_name = name if store._key is None else f"{store._key}.{name}"
                group = attributes.graph if owner == "graph" else attributes.indices
                group[full_name] = value
    return attributes
