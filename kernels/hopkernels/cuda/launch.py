"""Launching kernels with little work on the host.

Triton's public call inspects every argument, looks the compiled kernel up and checks the kernel's global constants,
all on each launch. That takes longer than most of our kernels run. So the compiled kernel is kept here, and its
launcher is called directly. The launcher is not public, so other versions of Triton get the public call.
"""

import inspect
import threading
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import torch
import triton
import triton.language as tl

from hopkernels.cuda.jit import INTERPRETED

# Lanes per program: two for each thread of its four warps.
DEFAULT_BLOCK = 256
# The interpreter takes as long over a small program as over a large one, so it gives a large launch larger blocks.
MAX_DOUBLINGS = 7
# The releases of Triton whose launcher `tests/kernels/cuda` has been run against.
DIRECT_LAUNCH_VERSIONS = ("3.6.", "3.7.")

# Queues some work on the stream that was current when it was made, each time that it is called.
Launch = Callable[[], object]

is_on_device: Callable[[torch.Tensor], bool] = attrgetter("is_cuda")

# Triton's interpreter keeps its state in globals, and a compiled kernel must not be launched while it is loading.
_lock = threading.Lock()


class Kernel:
    """Declares a function that the host launches.

    Its parameters are pointers (`tl.tensor`), then integers, then constants, of which the last is `BLOCK`. Triton
    does not specialize it on values or alignment, so only the pointers' dtypes and the constants make another build.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        annotations = {name: parameter.annotation for name, parameter in inspect.signature(function).parameters.items()}
        pointers = [name for name, annotation in annotations.items() if annotation is tl.tensor]
        integers = [name for name, annotation in annotations.items() if annotation is tl.int64]
        constants = [name for name, annotation in annotations.items() if annotation is tl.constexpr]
        if [*pointers, *integers, *constants] != list(annotations):
            raise TypeError(f"{function.__name__} must take its pointers, then its integers, then its constants")
        self.name = function.__name__
        self.jitted = triton.jit(function, do_not_specialize=pointers + integers)
        self._in_order = itemgetter(*annotations)
        self._num_pointers, self._num_constants = len(pointers), len(constants)
        self._compiled: dict[tuple[object, ...], Any] = {}

    def bind(self, lanes: int, /, **arguments: Any) -> Launch:
        """A launch on enough programs for `lanes`. The caller keeps the tensors alive for as long as it is used."""
        block = arguments.setdefault("BLOCK", DEFAULT_BLOCK)
        if INTERPRETED:
            block = arguments["BLOCK"] = block << min(MAX_DOUBLINGS, (lanes // (2 * block)).bit_length())
        programs, values = max(1, -(-lanes // block)), self._in_order(arguments)
        if len(values) != len(arguments):
            raise TypeError(f"{self.name} does not take all of {', '.join(arguments)}")
        if INTERPRETED or not triton.__version__.startswith(DIRECT_LAUNCH_VERSIONS):
            return partial(self._launch_publicly, programs, values)
        return self._direct_launch(programs, values)

    def _launch_publicly(self, programs: int, values: Sequence[Any]) -> None:
        with _lock:
            self.jitted[programs,](*values)

    def _direct_launch(self, programs: int, values: Sequence[Any]) -> Launch:
        driver = triton.runtime.driver.active
        device, tensors = driver.get_current_device(), values[: self._num_pointers]
        key = (device, *[tensor.dtype for tensor in tensors], *values[-self._num_constants :])
        if (compiled := self._compiled.get(key)) is None:
            with _lock:
                compiled = self.jitted.warmup(*values, grid=(1,))
                compiled._init_handles()
            self._compiled[key] = compiled
        # The launcher asks CUDA about every tensor, and takes an address as it is. Only pinned memory needs the asking.
        pointers = [tensor.data_ptr() if is_on_device(tensor) else tensor for tensor in tensors]
        grid, stream = (programs, 1, 1), driver.get_current_stream(device)
        no_profiler = (None, None, None)  # its metadata, and its hooks before and after the launch
        header = (*grid, stream, compiled.function, compiled.packed_metadata, *no_profiler)
        return partial(compiled.run, *header, *pointers, *values[self._num_pointers :])
