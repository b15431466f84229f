"""Converts a sampler's output to a PyG `Data` or `HeteroData`, gathering the attributes of its nodes and edges."""

import copy
from typing import Any

import numpy as np
import torch

from hopsampler.drop_in.rows import RowGatherer, stamp_of
from hopsampler.graph.arrays import Array
from hopsampler.pyg.structure import entries_of


class Collater:
    """Does what PyG's `filter_data` does, with hopbench's gather kernel and for more kinds of attributes."""

    def __init__(self, data: Any, threads: int) -> None:
        self.data = data
        self._rows = RowGatherer(threads)
        self._matrix_values: dict[Any, tuple[Any, Any]] = {}  # by edge type: its `adj_t`, and that one's values

    def stamp(self) -> object:
        """See `stamp_of`."""
        return stamp_of(values for store in self.data.stores for values in list(store._mapping.values()))

    def release_memory(self) -> None:
        self._rows.buffers.release()

    def __call__(self, output: Any) -> Any:
        """The batch, without the fields that describe its seeds."""
        data = self.data
        batch = copy.copy(data)
        if not isinstance(output.node, dict):
            self._fill_nodes(data._store, batch._store, output.node, output.num_sampled_nodes)
            self._fill_edges(data._store, batch._store, output.row, output.col, output.edge, output.num_sampled_edges)
            if getattr(output, "orig_row", None) is not None:
                batch._orig_edge_index = torch.stack([output.orig_row, output.orig_col])
            return batch

        node_counts, edge_counts = output.num_sampled_nodes or {}, output.num_sampled_edges or {}
        for source in data.node_stores:
            name = source._key
            self._fill_nodes(source, batch[name], output.node.get(name, _no_ids()), node_counts.get(name))
        for name in output.node.keys() - data.node_types:  # a type that only edge types name
            batch[name].update({"n_id": output.node[name], "num_sampled_nodes": node_counts.get(name)})
        for source in data.edge_stores:
            name = source._key
            if name in output.row:
                edges = output.row[name], output.col[name], (output.edge or {}).get(name)
            else:
                edges = _no_ids(), _no_ids(), _no_ids()
            self._fill_edges(source, batch[name], *edges, edge_counts.get(name))
        for name, row in (getattr(output, "orig_row", None) or {}).items():
            batch[name]._orig_edge_index = torch.stack([row, output.orig_col[name]])
        return batch

    def _fill_nodes(self, source: Any, store: Any, ids: torch.Tensor, counts: list[int] | None) -> None:
        long_ids = _as_long(ids)
        fields: dict[str, Any] = {}
        for name, values in list(source._mapping.items()):
            if name == "num_nodes":
                fields[name] = ids.numel()
            elif name not in ("edge_index", "adj_t") and (source.is_node_attr(name) or _is_matrix(values, source)):
                fields[name] = self._select(source, name, values, long_ids)
        if "n_id" not in store._mapping:
            fields["n_id"] = ids
        fields["num_sampled_nodes"] = counts
        set_fields(store, fields)

    def _fill_edges(
        self, source: Any, store: Any, row: Any, col: Any, ids: torch.Tensor | None, counts: list[int] | None
    ) -> None:
        """Without `ids`, as in a heterogeneous bidirectional batch, the edges' attributes are removed."""
        ids = None if ids is None else _as_long(ids)
        fields: dict[str, Any] = {}
        for name, values in list(source._mapping.items()):
            if name == "edge_index":
                edge_index = self._edge_index(row, col)
                fields[name] = edge_index.to(values.device) if row.is_cpu and not values.is_cpu else edge_index
            elif name == "adj_t":
                fields[name] = self._adjacency(source._key, values, row, col, ids, store.size()[::-1])
            elif name != "num_nodes" and source.is_edge_attr(name):
                fields[name] = None if ids is None else self._select(source, name, values, ids)
        if "edge_index" not in fields and "adj_t" not in fields:
            fields["edge_index"] = self._edge_index(row, col)
        if fields.get("e_id", store._mapping.get("e_id")) is None:
            fields["e_id"] = ids
        fields["num_sampled_edges"] = counts
        set_fields(store, fields)

    def _select(self, source: Any, name: str, values: Any, ids: torch.Tensor) -> Any:
        dim = self.data.__cat_dim__(name, values, source)
        return self._rows.select(name, values, ids, dim if isinstance(dim, int) else 0)

    def _edge_index(self, row: torch.Tensor, col: torch.Tensor) -> torch.Tensor:
        """`row` and `col`, stacked. With one edge type the kernels write them side by side, so nothing is copied."""
        if not row.is_cpu:
            return torch.stack([row, col])
        sources, destinations = row.numpy(), col.numpy()
        if _SideBySide.fits(row, col):
            return torch.from_numpy(np.asarray(_SideBySide(sources, destinations)))
        edge_index = self._rows.buffers.take(2 * sources.nbytes).view(sources.dtype).reshape(2, -1)
        edge_index[0], edge_index[1] = sources, destinations
        return torch.from_numpy(edge_index)

    def _adjacency(self, edge_type: Any, matrix: Any, row: Any, col: Any, ids: Any, size: tuple[int, int]) -> Any:
        """The batch's `adj_t`, of the same kind as the graph's."""
        if self._matrix_values.get(edge_type, (None,))[0] is not matrix:
            self._matrix_values[edge_type] = matrix, entries_of(matrix)[2]
        values = self._matrix_values[edge_type][1]
        values = None if values is None or ids is None else self._rows.select("adj_t", values, ids)
        if not isinstance(matrix, torch.Tensor):
            row, col = row.long().to(matrix.device()), col.long().to(matrix.device())
            return type(matrix)(row=col, col=row, value=values, sparse_sizes=size, is_sorted=False, trust_data=True)
        entries = torch.stack([col, row]).to(matrix.device)
        if values is None:
            values = torch.ones(len(row), dtype=matrix.dtype, device=matrix.device)
        adjacency = torch.sparse_coo_tensor(entries, values, (*size, *values.shape[1:]), check_invariants=False)
        return adjacency.coalesce().to_sparse(layout=matrix.layout)


class _SideBySide:
    """Two arrays that are adjacent in memory, which NumPy takes for the rows of one. It keeps both alive."""

    def __init__(self, first: Array, second: Array) -> None:
        self._rows = first, second
        self.__array_interface__ = first.__array_interface__ | {"shape": (2, len(first))}

    @staticmethod
    def fits(first: torch.Tensor, second: torch.Tensor) -> bool:
        is_alike = (
            first.dtype == second.dtype and first.shape == second.shape and first.stride() == second.stride() == (1,)
        )
        return is_alike and first.data_ptr() < first.data_ptr() + first.nbytes == second.data_ptr()


def set_fields(store: Any, fields: dict[str, Any]) -> None:
    """`store[name] = value` for each field, at a tenth of the cost. As in PyG, None removes a field."""
    mapping = store._mapping
    for name, value in fields.items():
        if value is None:
            mapping.pop(name, None)
        else:
            mapping[name] = value
    vars(store).pop("_cached_attr", None)  # which fields belong to nodes, and which to edges


def _as_long(ids: torch.Tensor) -> torch.Tensor:
    """Even a conversion that does nothing would give up the GIL."""
    return ids if ids.dtype is torch.int64 else ids.long()


def _no_ids() -> torch.Tensor:
    return torch.empty(0, dtype=torch.int64, device="cpu")


def _is_matrix(values: Any, store: Any) -> bool:
    """Whether this is a sparse matrix with a row per node. PyG would put it into every batch whole."""
    is_sparse = hasattr(values, "tocsr") or hasattr(values, "sparse_sizes")
    return is_sparse and (values.shape[0] if hasattr(values, "tocsr") else values.size(0)) == store.num_nodes
