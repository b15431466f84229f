"""Taking PyG's `Data` and `HeteroData` apart. They do not say whose an attribute is, so its size must."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from hopbench.errors import InputError, quote
from hopbench.graphs.parts import Parts
from hopbench.graphs.schema import EDGE, NODE

# By a store's type (None if it has none) and an attribute's name: "node", "edge", "graph", or "other" for one
# that holds ids, which would be wrong in a batch.
Owners = Mapping[tuple[Any, str], str]

_STRUCTURE = ("edge_index", "num_nodes")
_ALWAYS = {"x": "node", "edge_attr": "edge", "edge_weight": "edge"}


def is_pyg(value: object) -> bool:
    return hasattr(value, "node_stores") and hasattr(value, "edge_stores")


def plain(value: Any) -> Any:
    """A tensor on the CPU, and of no subclass. Anything else stays as it is."""
    value = value.as_tensor() if hasattr(value, "as_tensor") else value
    return value.cpu() if hasattr(value, "is_cuda") else value


def structure_of(data: Any) -> Parts:
    """The nodes and edges alone."""
    if not is_pyg(data):
        raise InputError(f"expected PyG's Data or HeteroData, not {quote(data)}")
    if any("adj_t" in store or "adj" in store for store in data.edge_stores):
        raise InputError("the graph is held as a sparse matrix: give edge_index alone, with no adj_t or adj")
    edges = {store._key or EDGE: plain(store.get("edge_index", ([], []))) for store in data.edge_stores}
    counts = {store._key or NODE: _counts(store)["node"] for store in data.node_stores}
    return Parts(hasattr(data, "edge_types"), edges, counts, {})


def _counts(store: Any) -> dict[str, int | None]:
    """How many nodes or edges, or both, a store is about."""
    counts: dict[str, int | None] = {}
    if not isinstance(store._key, tuple) and hasattr(store, "is_node_attr"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unable to accurately infer")
            counts["node"] = store.num_nodes
    if not isinstance(store._key, str) and hasattr(store, "is_edge_attr"):
        counts["edge"] = store["edge_index"].shape[1] if "edge_index" in store else 0
    return counts


def owners_in(graphs: Sequence[Any], weight: str | None = None) -> Owners:
    """An attribute is of the nodes or the edges if it has a row for each in every graph.

    Where both fit, it is the nodes' unless its name says "edge" or it is the `weight`, as in PyG.
    """
    fits: dict[tuple[Any, str], set[str]] = {}
    for data in graphs:
        for store in data.stores:
            counts = _counts(store)
            for name, value in store.items():
                rows = len(value) if getattr(value, "shape", ()) or isinstance(value, list | tuple) else -1
                own = {owner for owner, count in counts.items() if count == rows}
                if "index" in name or name == "face" or (name.startswith("edge_label") and "edge_label_index" in store):
                    own = {"other"}
                elif _ALWAYS.get(name) in counts:
                    own = {_ALWAYS[name]}
                fits[store._key, name] = fits.get((store._key, name), own) & own
    return {
        (key, name): ("edge" if "edge" in name or name == weight else "node")
        if len(own) > 1
        else next(iter(own), "graph")
        for (key, name), own in fits.items()
    }


def attributes_of(data: Any, owners: Owners) -> dict[str, dict[Any, Any]]:
    """By owner. Those of nodes and of edges are then by type and name, and the others by name."""
    found: dict[str, dict[Any, Any]] = {"node": {}, "edge": {}, "graph": {}, "other": {}}
    for store in data.stores:
        for name, value in store.items():
            if name in _STRUCTURE:
                continue
            if (owner := owners[store._key, name]) in ("node", "edge"):
                found[owner].setdefault(store._key or (NODE if owner == "node" else EDGE), {})[name] = value
            else:
                found[owner][name if store._key is None else f"{store._key}.{name}"] = value
    return found
