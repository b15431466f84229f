"""Copies a graph's index and attributes to memory that a GPU can read. Samplers of one graph share the copies."""

import os
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import torch

from hopkernels.cuda.index import DeviceIndex, longest_rows, stored_arrays, stored_bytes
from hopkernels.interface import Index, Rules
from hopkernels.walk_interface import WalkIndex, WalkRules
from hopsampler.errors import InputError, NoDeviceError, ResourceError
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.graph import Graph
from hopsampler.graph.mapped_files import read_in_order
from hopsampler.sampling.buffer_pool import require_for_batch
from hopsampler.sampling.device import INTERPRET_VARIABLE, DevicePlacement
from hopsampler.sampling.gathered_attribute import GatheredAttribute
from hopsampler.sampling.placement import GPU, PINNED, Sizes
from hopsampler.system.limits import format_bytes, require_memory

if TYPE_CHECKING:
    from hopkernels.cuda.gather import Attribute
    from hopkernels.cuda.sampler import CudaSampler
    from hopkernels.cuda.walk import CudaWalker


@dataclass(frozen=True, eq=False)
class _Copy:
    """An index or an attribute in GPU or pinned memory. It is released when no sampler refers to it any more."""

    value: Any


_copies: weakref.WeakValueDictionary[tuple[object, ...], _Copy] = weakref.WeakValueDictionary()
_copies_lock = threading.Lock()


class GpuGraph:
    """One sampler's access to a graph on a GPU. Nothing is copied until `kernels` is called."""

    def __init__(
        self, graph: Graph, device_placement: DevicePlacement, attributes: Sequence[GatheredAttribute]
    ) -> None:
        self._graph = graph
        self._device_placement = device_placement
        self._attributes = attributes
        self.device = device_placement.open()
        self._held_copies: dict[object, _Copy] = {}
        self._pid = os.getpid()
        require_triton()
        from hopkernels.cuda import jit

        if self.device.interpreted != jit.INTERPRETED:
            raise InputError(f"{INTERPRET_VARIABLE} changed after Triton was imported: set it before Python starts")
        if not jit.INTERPRETED:
            require_launcher()

    def kernels(self, index: Index, rules: Rules) -> "CudaSampler":
        """Return the CUDA sampler for `rules`, after copying `index` and the attributes if they are not there yet."""
        from hopkernels.cuda.sampler import CudaSampler

        arrays = self._graph.contents.arrays
        placement = self._device_placement.placement
        index_name = ("index", index.times is not None, index.totals is not None)
        attribute_names = [attribute.name for attribute in self._attributes]
        with _copies_lock, self.on_device():
            self._hold_existing_copy(index_name, placement.graph)
            for name in attribute_names:
                self._hold_existing_copy(name, placement.features)
            needs_index = index_name not in self._held_copies
            missing_names = [name for name in attribute_names if name not in self._held_copies]
            self._require_gpu_memory(
                index_bytes=stored_bytes(index) if needs_index else 0,
                feature_bytes=sum(arrays[name].nbytes for name in missing_names),
            )
            if needs_index:
                self._hold_new_copy(index_name, placement.graph, self._copy_index(index, rules, placement.graph))
            for name in missing_names:
                with read_in_order(arrays[name]):
                    self._hold_new_copy(name, placement.features, self._copy_array(arrays[name], placement.features))
            attributes = {attribute.name: self._kernel_attribute(attribute) for attribute in self._attributes}
            device_index = self._held_copies[index_name].value
            return CudaSampler(rules, device_index, attributes, self.device, self._require_batch_memory)

    def walker(self, index: WalkIndex, index_key: object, rules: WalkRules) -> "CudaWalker":
        """Return the CUDA walker for `rules`, after copying `index` if no copy has its `index_key` yet."""
        from hopkernels.cuda.walk import CudaWalker

        name, location = ("walk index", index_key), self._device_placement.placement.graph
        with _copies_lock, self.on_device():
            self._hold_existing_copy(name, location)
            if name not in self._held_copies:
                arrays = [array for array in index if array is not None]
                self._require_gpu_memory(index_bytes=8 * sum(map(len, arrays)), feature_bytes=0)
                copies = [self._copy_array(array.astype("i8"), location).view(torch.int64) for array in arrays]
                self._hold_new_copy(name, location, WalkIndex(*copies))
            return CudaWalker(rules, self._held_copies[name].value, self.device)

    def _kernel_attribute(self, attribute: GatheredAttribute) -> "Attribute":
        from hopkernels.cuda.gather import Attribute

        host_rows = self._graph.contents.arrays[attribute.name]
        return Attribute(
            stored=self._held_copies[attribute.name].value,
            dtype=as_tensor(host_rows[:0].copy()).dtype,
            shape=host_rows.shape[1:],
            of_edges=attribute.is_edge_attribute,
            kind=attribute.type_number,
            twin=attribute.reverse_name,
        )

    def _copy_key(self, name: object, location: str) -> tuple[object, ...]:
        return self._graph.contents.identity, name, location, self.device.where

    def _hold_existing_copy(self, name: object, location: str) -> None:
        """Share another sampler's copy, if there is one."""
        copy = _copies.get(self._copy_key(name, location))
        if copy is not None:
            self._held_copies[name] = copy

    def _hold_new_copy(self, name: object, location: str, value: Any) -> None:
        copy = _Copy(value)
        self._held_copies[name] = copy
        _copies[self._copy_key(name, location)] = copy
        finalizer = weakref.finalize(copy, self.device.release, os.getpid(), value)
        finalizer.atexit = False

    def _copy_index(self, index: Index, rules: Rules, location: str) -> DeviceIndex:
        row_limits = longest_rows(index, rules, list(self._graph.schema.num_edges.values()))
        tensors = [None if array is None else self._copy_array(array, location) for array in stored_arrays(index)]
        return DeviceIndex.of(tensors, index, row_limits)

    def _copy_array(self, array: Array, location: str) -> torch.Tensor:
        if location != PINNED and self.device.is_gpu:
            return self.device.store(array, pinned=False)
        advice = "use placement 'cpu-to-cuda'"
        size = 1 << max(0, array.nbytes - 1).bit_length()  # torch rounds pinned allocations up to a power of two
        require_memory(size, "a pinned copy of this graph", advice)
        try:
            return self.device.store(array, pinned=True)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise ResourceError(f"cannot pin {format_bytes(size)} of this graph ({cause}): {advice}") from error

    def _require_gpu_memory(self, index_bytes: int, feature_bytes: int) -> None:
        free_bytes = self.device.free_bytes()
        if free_bytes is not None:
            self._device_placement.check(sizes=Sizes(graph=index_bytes, features=feature_bytes, free=free_bytes))

    def _require_batch_memory(self, size: int) -> None:
        if not self.device.is_gpu:  # a real GPU raises its own out-of-memory error
            require_for_batch(size)

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Make this GPU the current one, and turn torch's out-of-memory error into one that gives the fix."""
        if os.getpid() != self._pid:  # a forked process may be unable to use CUDA
            self._device_placement.check()
        try:
            with self.device.current():
                yield
        except torch.cuda.OutOfMemoryError as error:
            raise out_of_memory_error(self._device_placement) from error

    def send(self, value: Any) -> Any:
        """Return a batch's fields with every array replaced by a tensor on the GPU."""
        if isinstance(value, dict):
            return {name: self.send(item) for name, item in value.items()}
        return self.device.send(as_tensor(value)) if hasattr(value, "dtype") else value


def out_of_memory_error(device_placement: DevicePlacement) -> ResourceError:
    advice = "use fewer seeds, smaller fanouts or less prefetch"
    if device_placement.placement.graph == GPU:
        advice += ", or keep more in host memory with placement 'pinned'"
    return ResourceError(f"{device_placement.device} has run out of memory: {advice}")


def require_triton() -> None:
    try:
        version = import_module("triton").__version__
    except ImportError:
        version = None
    if version is None or tuple(map(int, re.findall(r"\d+", version)[:2])) < (3, 6):
        raise NoDeviceError(
            f"sampling on a GPU needs Triton 3.6 or later, and this Python has {version or 'none'}: in a clone of "
            "hopbench, run pip install '.[cuda]'"
        )


def require_launcher() -> None:
    """Raise unless Triton can compile its kernel launcher. It does so on first use, which fails in a runtime image."""
    try:
        import_module("triton.runtime").driver.active.get_current_target()
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise ResourceError(
            f"Triton cannot reach the GPU ({cause}): it needs a C compiler and Python's headers, as in "
            "`apt install gcc python3-dev`, and the driver's libcuda.so"
        ) from error
