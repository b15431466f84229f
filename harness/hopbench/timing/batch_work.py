"""How much work a batch is: its nodes, edges and bytes. A malformed field counts as none, and the oracle reports it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hopsampler.sampling.spec import Spec

_ARRAY_FIELDS = ("node", "row", "col", "x", "node_attrs", "edge_attrs", "graph_attrs", "batch", "link_index", "walks")


class Work(NamedTuple):
    nodes: int
    edges: int
    num_bytes: int


def work_of(batch: Any, spec: Spec) -> Work:
    fields = (*_ARRAY_FIELDS, "edge") if spec.edge_ids else _ARRAY_FIELDS
    num_bytes = sum(array.nbytes for name in fields for array in _arrays(getattr(batch, name, None)))
    for walks in _arrays(getattr(batch, "walks", None)):
        return Work(int((walks >= 0).sum()), int((walks[..., 1:] >= 0).sum()), num_bytes)
    nodes, edges = (
        sum(len(ids) for ids in _arrays(getattr(batch, name, None)) if np.ndim(ids) == 1) for name in ("node", "row")
    )
    return Work(nodes, edges, num_bytes)


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [array for item in value.values() for array in _arrays(item)]
    return [value] if getattr(value, "ndim", 0) and hasattr(value, "nbytes") else []
