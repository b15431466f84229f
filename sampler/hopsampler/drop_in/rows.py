"""Selects a batch's rows from the user's own attributes, which are read for every batch and never copied whole."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from hopkernels.cpu.gather import gather
from hopkernels.cpu.gather_mapped import UnreadableRowError, gather_mapped
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import DamagedIndexError
from hopsampler.errors import InputError, quote
from hopsampler.graph.arrays import Array, as_tensor, as_values, is_tensor_dtype, version_of
from hopsampler.graph.mapped_files import find_mapping
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.kept_memory import HighWaterMark

_COMPRESSED_LAYOUTS = (torch.sparse_csr, torch.sparse_csc)
# These convert to NumPy directly, without the checks of `as_values`.
_COMMON_DTYPES = frozenset({torch.float32, torch.float16, torch.int64, torch.int32, torch.bool})


class RowGatherer:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.buffers = BufferPool()
        self._thread_pool = ThreadPool(threads - 1)
        self._sizes: defaultdict[object, HighWaterMark] = defaultdict(HighWaterMark)  # by name and shape
        self._is_in_file: dict[object, tuple[int, bool]] = {}  # by the same, with the address it holds for

    def select(self, name: str, values: Any, ids: torch.Tensor, dim: int = 0) -> Any:
        """`values[ids]` along `dim`, for tensors, arrays, lists, sparse matrices and anything else that has rows."""
        try:
            return self._select(name, values, ids, dim)
        except (DamagedIndexError, IndexError):
            raise InputError(f"{quote(name)} has too few rows for this graph: give it one per node or edge") from None
        except UnreadableRowError:
            raise InputError(f"{quote(name)} cannot be read, as its file may have shrunk: open it again") from None

    def _select(self, name: str, values: Any, ids: torch.Tensor, dim: int) -> Any:
        if isinstance(values, torch.Tensor):
            if values.layout != torch.strided:
                return _select_sparse(values, ids, dim)
            is_plain = type(values) is torch.Tensor and values.is_cpu and values.is_contiguous()
            if not is_plain or dim or values.requires_grad or values.is_complex() or values.is_quantized:
                return values.index_select(dim, ids.to(values.device))
            rows = values.numpy() if values.dtype in _COMMON_DTYPES else as_values(values, "an attribute")
            return self._gather(name, rows, values.data_ptr(), ids)
        if isinstance(values, list | tuple):
            return [values[position] for position in ids.tolist()]
        if isinstance(values, np.memmap) and values.flags.c_contiguous and not dim and is_tensor_dtype(values.dtype):
            return self._gather(name, values, values.ctypes.data, ids)
        if isinstance(values, np.ndarray):
            selected = values.take(ids.cpu().numpy(), axis=dim)
            return torch.from_numpy(selected) if is_tensor_dtype(selected.dtype) else selected
        if hasattr(values, "tocsr"):  # SciPy
            return values.tocsr()[ids.cpu().numpy()].asformat(values.format)
        device = getattr(values, "device", None)  # a TensorFrame's is None if it has no columns
        return values[ids.to(device if isinstance(device, torch.device) else "cpu")]

    def _gather(self, name: str, rows: Array, address: int, ids: torch.Tensor) -> Any:
        attribute = (name, rows.shape)
        known = self._is_in_file.get(attribute)
        if known is None or known[0] != address:
            known = self._is_in_file[attribute] = address, find_mapping(rows) is not None
        positions = (ids if ids.is_cpu else ids.cpu()).numpy()
        gathered = (gather_mapped if known[1] else gather)(rows, positions, self.buffers, self._thread_pool)
        if self._sizes[attribute].has_fallen(gathered.nbytes):
            self.buffers.release()
        return as_tensor(gathered)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the buffers and threads, which belong to one process."""
        return RowGatherer, (self.threads,)


def _select_sparse(values: torch.Tensor, ids: torch.Tensor, dim: int) -> torch.Tensor:
    ids = ids.to(values.device)
    if values.layout != torch.sparse_csr or dim or values.dim() != 2:
        selected = values.to_sparse(layout=torch.sparse_coo).index_select(dim, ids)
        return selected.to_sparse(layout=values.layout) if values.layout in _COMPRESSED_LAYOUTS else selected
    offsets = values.crow_indices()
    starts, lengths = offsets[:-1][ids], offsets[1:][ids] - offsets[:-1][ids]
    new_offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=lengths.dtype)])
    shifts = torch.repeat_interleave(starts - new_offsets[:-1], lengths)
    entries = shifts + torch.arange(len(shifts), device=shifts.device)
    columns, data = values.col_indices()[entries], values.values()[entries]
    return torch.sparse_csr_tensor(new_offsets, columns, data, (len(ids), values.size(1)), check_invariants=False)


def stamp_of(attributes: Iterable[Any]) -> list[tuple[int, int]] | None:
    """Changes when one of the attributes is replaced, or a tensor among them is written to.

    A worker's rows are used only if the stamp is still the same when the batch is delivered. It is None if only the
    consumer may gather, because the rows need gradients or are on a GPU.
    """
    stamp = []
    for values in attributes:
        version = 0
        if isinstance(values, torch.Tensor):
            if values.requires_grad or not values.is_cpu:
                return None
            version = version_of(values)
        stamp.append((id(values), version))
    return stamp
