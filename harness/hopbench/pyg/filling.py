"""Making a PyG batch from one of ours."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import as_tensor, as_values, is_tensor_dtype
from hopbench.sampling.batch import Batch
from hopbench.sampling.buffers import BufferPool
from hopkernels.cpu.team import Team
from hopkernels.problem import DamagedIndexError


class Filler:
    """Attributes are read from `data` itself as each batch is made, so they are never copied whole or stale.

    `about_seeds(out, batch)` adds the fields that say what the batch's seeds are.
    """

    def __init__(self, data: Any, num_hops: int, threads: int, about_seeds: Callable[[Any, Batch], None]) -> None:
        self.data, self._num_hops, self._threads, self._about_seeds = data, num_hops, threads, about_seeds
        self._buffers, self._team = BufferPool(), Team(threads - 1)

    def __call__(self, batch: Batch) -> Any:
        data, typed = self.data, isinstance(batch.node, dict)
        out = copy.copy(data)

        def of(value: Any, key: Any) -> Any:
            return value[key] if typed and value is not None else value

        for name in batch.node if typed else [None]:
            store, node = out[name] if typed else out._store, of(batch.node, name)
            if not typed or name in data.node_types:
                self._gather(data[name] if typed else data._store, store, "node", node)
            if "num_nodes" in store or "x" not in store:
                store.num_nodes = len(node)
            store.batch, store.num_sampled_nodes = (
                of(batch.batch, name),
                of(batch.num_sampled_nodes, name)[: self._num_hops + 1],
            )
            if "n_id" not in store:
                store.n_id = node
        for kind in batch.edge if typed else [None]:
            given, store = (own[kind] if typed else own._store for own in (data, out))
            # As in PyG, a typed bidirectional batch has no edge ids: a mirrored edge has none in its own type.
            ids = None if typed and batch.mirrored is not None else of(batch.edge, kind)
            self._gather(given, store, "edge", ids)
            device = given.edge_index.device if "edge_index" in given else "cpu"
            store.edge_index = self._stacked(of(batch.row, kind), of(batch.col, kind)).to(device)
            counts = of(batch.num_sampled_edges, kind)
            store.num_sampled_edges = counts and counts[: self._num_hops]
            if "e_id" not in store:
                store.e_id = ids
        self._about_seeds(out, batch)
        return out

    def _stacked(self, row: torch.Tensor, col: torch.Tensor) -> torch.Tensor:
        both = self._buffers.take(16 * len(row)).view(np.int64).reshape(2, -1)
        both[0], both[1] = row.numpy(), col.numpy()
        return torch.from_numpy(both)

    def _gather(self, given: Any, store: Any, owner: str, ids: torch.Tensor | None) -> None:
        belongs = given.is_node_attr if owner == "node" else given.is_edge_attr
        for name, values in list(given.items()):
            if name not in ("edge_index", "num_nodes") and belongs(name):
                try:
                    dim = self.data.__cat_dim__(name, values, given)
                    store[name] = None if ids is None else self._select(values, dim, ids)
                except (DamagedIndexError, IndexError):
                    raise InputError(
                        f"{quote(name)} has fewer rows than the graph has {owner}s: give it one each"
                    ) from None

    def _select(self, values: Any, dim: int, ids: torch.Tensor) -> Any:
        from hopkernels.cpu.gather import gather

        if isinstance(values, list | tuple):
            return [values[at] for at in ids.tolist()]
        if isinstance(values, np.ndarray):
            taken = values.take(ids.numpy(), axis=dim)
            return torch.from_numpy(taken) if is_tensor_dtype(taken.dtype) else taken
        if not isinstance(values, torch.Tensor):
            return values[ids]
        is_plain = type(values) is torch.Tensor and values.layout == torch.strided and values.device.type == "cpu"
        if is_plain and dim == 0 and values.is_contiguous() and not (values.requires_grad or values.is_complex()):
            return as_tensor(gather(as_values(values, "an attribute"), ids.numpy(), self._buffers, self._team))
        return values.index_select(dim, ids.to(values.device))

    def __reduce__(self) -> tuple[Any, ...]:
        return Filler, (self.data, self._num_hops, self._threads, self._about_seeds)
