"""The GPU as the host code uses it, or the CPU in its place under Triton's interpreter."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hopkernels.problem import Array

_PIECE_BYTES = 64 << 20


@dataclass(frozen=True)
class Device:
    where: torch.device
    interpreted: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.where.type == "cuda"

    @property
    def _api(self) -> Any:
        """`torch.cpu` has streams that do nothing, so one host code runs with a GPU and without."""
        return torch.cuda if self.is_gpu else torch.cpu

    def current(self) -> AbstractContextManager[Any]:
        """Triton launches on the current device, whatever its arguments are on."""
        return torch.cuda.device(self.where) if self.is_gpu else nullcontext()

    def stream(self) -> Any:
        """The calling thread's current stream."""
        return self._api.current_stream(self.where)

    def new_stream(self) -> Any:
        return self._api.Stream(*[self.where] * self.is_gpu)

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

    def lend(self, made: Any) -> Any:
        """Keep torch from reusing what a side stream made before the current stream is done with it."""
        if self.is_gpu and getattr(made, "is_cuda", True) and hasattr(made, "record_stream"):
            made.record_stream(self.stream())
        return made

    def pinned(self, size: int) -> torch.Tensor:
        """`size` bytes of host memory that the GPU can read."""
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=self.is_gpu)

    def take(self, size: int) -> Array:
        """`pinned`, as an allocator for the CPU kernels. Torch reuses the memory once its last view has died."""
        return self.pinned(size).numpy()

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy on the device, which is queued on the current stream and not waited for."""
        is_pageable = self.is_gpu and tensor.device.type == "cpu" and tensor.layout == torch.strided
        staged = tensor.contiguous().pin_memory() if is_pageable else tensor
        return staged.to(self.where, non_blocking=True, copy=not self.is_gpu)

    def store(self, array: Array, pinned: bool) -> torch.Tensor:
        """A finished copy of an array's bytes, on the device or in pinned memory."""
        source = array.reshape(-1).view(np.uint8)
        target = self.pinned(len(source)) if pinned else torch.empty(len(source), dtype=torch.uint8, device=self.where)
        for start in range(0, len(source), _PIECE_BYTES):  # torch takes no read-only array, so each piece is copied
            target[start : start + _PIECE_BYTES] = torch.from_numpy(source[start : start + _PIECE_BYTES].copy())
        self.finish_stream()
        return target

    def free_bytes(self) -> int | None:
        """What the card can still give, with what torch has cached. None with no card."""
        if not self.is_gpu:
            return None
        cached = torch.cuda.memory_reserved(self.where) - torch.cuda.memory_allocated(self.where)
        return int(torch.cuda.mem_get_info(self.where)[0] + cached)

    def release(self, pid: int, *_held: object) -> None:
        """Let memory go only when no kernel reads it: torch does not see which streams do. A fork must not ask."""
        if pid == os.getpid():
            self.finish_all()
