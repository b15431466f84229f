"""Streams, pinned memory and copies on a GPU. Under Triton's interpreter, the CPU stands in for the GPU."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hopkernels.cpu.tables import Allocator
from hopkernels.interface import Array

_CHUNK_BYTES = 64 << 20


@dataclass(frozen=True)
class Device(Allocator):
    where: torch.device
    interpreted: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.where.type == "cuda"

    @property
    def _api(self) -> Any:
        """`torch.cpu` has streams that do nothing, so the same host code runs with and without a GPU."""
        return torch.cuda if self.is_gpu else torch.cpu

    def current(self) -> AbstractContextManager[Any]:
        """Make this the current device. Triton launches there, whichever device its arguments are on."""
        return torch.cuda.device(self.where) if self.is_gpu else nullcontext()

    def stream(self) -> Any:
        """The calling thread's current stream."""
        return self._api.current_stream(self.where)

    def new_stream(self) -> Any:
        return torch.cuda.Stream(self.where) if self.is_gpu else torch.cpu.Stream()  # type: ignore[no-untyped-call]

    def new_event(self) -> Any:
        return self._api.Event()

    @contextmanager
    def working_on(self, stream: Any) -> Iterator[None]:
        """Queue the block's work on `stream`, and wait for it at the end, so that any stream may use the result."""
        with self.current(), self._api.stream(stream):
            try:
                yield
            finally:
                self.finish_stream()

    def finish_stream(self) -> None:
        if self.is_gpu:
            self.stream().synchronize()

    def finish_all(self) -> None:
        self._api.synchronize(self.where)

    def lend(self, value: Any) -> Any:
        """Keep torch from reusing a side stream's tensor until the current stream has finished with it."""
        if self.is_gpu and getattr(value, "is_cuda", True) and hasattr(value, "record_stream"):
            for tensor in dense_parts(value):
                tensor.record_stream(self.stream())
        return value

    def pinned(self, size: int) -> torch.Tensor:
        """`size` bytes of host memory that the GPU can read."""
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=self.is_gpu)

    def take(self, size: int) -> Array:
        """`pinned`, as an allocator for the CPU kernels. Torch reuses the memory once its last view is freed."""
        return self.pinned(size).numpy()

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy on the device, which is queued on the current stream and not waited for."""
        is_pageable = self.is_gpu and tensor.device.type == "cpu" and tensor.layout == torch.strided
        staged = tensor.contiguous().pin_memory() if is_pageable else tensor
        return staged.to(self.where, non_blocking=True, copy=not self.is_gpu)

    @torch.inference_mode(False)
    def store(self, array: Array, pinned: bool) -> torch.Tensor:
        """Copy an array's bytes to the device or to pinned memory, and wait for the copy."""
        source = array.reshape(-1).view(np.uint8)
        target = self.pinned(len(source)) if pinned else torch.empty(len(source), dtype=torch.uint8, device=self.where)
        for start in range(0, len(source), _CHUNK_BYTES):
            chunk = slice(start, start + _CHUNK_BYTES)
            target[chunk] = torch.from_numpy(source[chunk].copy())  # torch does not accept a read-only array
        self.finish_stream()
        return target

    def free_bytes(self) -> int | None:
        """The GPU's free memory, including what torch has cached. None without a GPU."""
        if not self.is_gpu:
            return None
        cached = torch.cuda.memory_reserved(self.where) - torch.cuda.memory_allocated(self.where)
        return int(torch.cuda.mem_get_info(self.where)[0] + cached)

    def release(self, pid: int, *_held: object) -> None:
        """Keep `_held` alive until all kernels are done, as torch does not see which streams read it.

        It does nothing in a fork of process `pid`, which must not call CUDA.
        """
        if pid == os.getpid():
            self.finish_all()


def dense_parts(value: Any) -> list[Any]:
    """The tensors that hold a sparse tensor's memory, since it cannot record a stream itself. Otherwise, `value`."""
    layout = getattr(value, "layout", None)
    if layout == torch.sparse_coo:
        return [value._indices(), value._values()]
    if layout in (torch.sparse_csr, torch.sparse_bsr):
        return [value.crow_indices(), value.col_indices(), value.values()]
    if layout in (torch.sparse_csc, torch.sparse_bsc):
        return [value.ccol_indices(), value.row_indices(), value.values()]
    return [value]
