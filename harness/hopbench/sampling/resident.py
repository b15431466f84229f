"""A graph's index and attributes where a GPU can read them. Samplers of one graph share each copy."""

import math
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

from hopbench.errors import InputError, NoDeviceError, ResourceError
from hopbench.graphs.arrays import Array, as_tensor
from hopbench.graphs.graph import Graph
from hopbench.processes.limits import format_bytes, require_memory
from hopbench.sampling.buffers import require_for_batch
from hopbench.sampling.placement import PINNED, Sizes
from hopbench.sampling.site import INTERPRET_VARIABLE, Site
from hopkernels.cuda.index import DeviceIndex, longest_rows, stored_arrays, stored_bytes
from hopkernels.problem import Index, Rules

if TYPE_CHECKING:
    from hopkernels.cuda.sampler import CudaSampler


@dataclass(frozen=True, eq=False)
class _Copy:
    value: Any


_copies: weakref.WeakValueDictionary[tuple[object, ...], _Copy] = weakref.WeakValueDictionary()
_placing = threading.Lock()


class Resident:
    """`attributes` are the stored names of those that batches gather. Nothing is copied before `kernels`."""

    def __init__(self, graph: Graph, site: Site, attributes: Sequence[str]) -> None:
        self._graph, self._site, self._attributes = graph, site, attributes
        self.device = site.open()
        self._held: dict[object, _Copy] = {}
        self._forms: dict[str, tuple[torch.dtype, tuple[int, ...]]] = {}
        self._pid = os.getpid()
        require_triton()
        from hopkernels.cuda import gather, jit

        if self.device.interpreted != jit.INTERPRETED:
            raise InputError(f"{INTERPRET_VARIABLE} changed after Triton was imported: set it before Python starts")
        if not jit.INTERPRETED:
            require_launcher()
        self._gather = gather.gather

    def kernels(self, index: Index, rules: Rules) -> "CudaSampler":
        """Place `index` and the attributes, if the card has room for all that is not there yet."""
        from hopkernels.cuda.sampler import CudaSampler

        arrays, own = self._graph.contents.arrays, self._site.placement
        index_name = ("index", index.times is not None, index.totals is not None)
        wanted = {name: (own.features, arrays[name].nbytes) for name in self._attributes}
        with _placing, self.working():
            of_graph = self._missing(index_name, own.graph, stored_bytes(index))
            of_features = [self._missing(name, *size) for name, size in wanted.items()]
            if (free := self.device.free_bytes()) is not None:
                self._site.check(sizes=Sizes(of_graph, sum(of_features), free))
            if index_name not in self._held:
                longest = longest_rows(index, rules, list(self._graph.schema.num_edges.values()))
                stored = [None if each is None else self._store(each, own.graph) for each in stored_arrays(index)]
                self._keep(index_name, own.graph, DeviceIndex.of(stored, index, longest))
            for name in self._attributes:
                if name not in self._held:
                    self._keep(name, own.features, self._store(arrays[name], own.features))
                self._forms[name] = as_tensor(arrays[name][:0].copy()).dtype, arrays[name].shape[1:]
            return CudaSampler(rules, self._held[index_name].value, self.device, self._require)

    def _key(self, name: object, place: str) -> tuple[object, ...]:
        return self._graph.contents.identity, name, place, self.device.where

    def _missing(self, name: object, place: str, size: int) -> int:
        """Take hold of another sampler's copy if there is one, or else give the size of a new one."""
        if (copy := _copies.get(self._key(name, place))) is None:
            return size
        self._held[name] = copy
        return 0

    def _keep(self, name: object, place: str, value: Any) -> None:
        self._held[name] = _copies[self._key(name, place)] = copy = _Copy(value)
        weakref.finalize(copy, self.device.release, os.getpid(), value).atexit = False

    def _store(self, array: Array, place: str) -> torch.Tensor:
        if place != PINNED and self.device.is_gpu:
            return self.device.store(array, pinned=False)
        fix, size = "use placement 'cpu-to-cuda'", 1 << max(0, array.nbytes - 1).bit_length()  # as torch rounds it
        require_memory(size, "a pinned copy of this graph", fix)
        try:
            return self.device.store(array, pinned=True)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise ResourceError(f"cannot pin {format_bytes(size)} of this graph ({cause}): {fix}") from error

    def _require(self, size: int) -> None:
        if not self.device.is_gpu:  # a card refuses by itself
            require_for_batch(size)

    @contextmanager
    def working(self) -> Iterator[None]:
        if os.getpid() != self._pid:
            self._site.check()
        try:
            with self.device.current():
                yield
        except torch.cuda.OutOfMemoryError as error:
            raise out_of_memory(self._site) from error

    def gather(self, name: str, ids: torch.Tensor) -> torch.Tensor:
        return self._gather(self._held[name].value, *self._forms[name], ids)

    def gather_either(self, name: str, twin: str, ids: torch.Tensor, of_twin: torch.Tensor) -> torch.Tensor:
        """Rows of two attributes of one form. They are merged as bytes, since torch cannot index every dtype."""
        dtype, shape = self._forms[name]
        rows = ids.new_empty((len(ids), *shape), dtype=dtype)
        for source, chosen in ((name, ~of_twin), (twin, of_twin)):
            if (own := self.gather(source, ids[chosen])).numel():
                target, values = (each.view(-1, math.prod(shape)).view(torch.uint8) for each in (rows, own))
                target[chosen] = values
        return rows

    def send(self, value: Any) -> Any:
        """A batch's fields, with tensors on the device in place of arrays."""
        if isinstance(value, dict):
            return {name: self.send(item) for name, item in value.items()}
        return self.device.send(as_tensor(value)) if hasattr(value, "dtype") else value


def out_of_memory(site: Site) -> ResourceError:
    other = ", or keep more in host memory with placement 'pinned'" * (site.placement.graph == "cuda")
    return ResourceError(
        f"{site.device} has run out of memory: use fewer seeds, smaller fanouts or less prefetch{other}"
    )


def require_triton() -> None:
    try:
        found = import_module("triton").__version__
    except ImportError:
        found = None
    if found is None or tuple(map(int, re.findall(r"\d+", found)[:2])) < (3, 6):
        raise NoDeviceError(
            f"sampling on a GPU needs Triton 3.6 or later, and this Python has {found or 'none'}: in a clone of "
            "hopbench, run pip install '.[cuda]'"
        )


def require_launcher() -> None:
    """Triton builds the code that launches kernels as it first needs it, which a runtime-only image cannot."""
    try:
        import_module("triton.runtime").driver.active.get_current_target()
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise ResourceError(
            f"Triton cannot reach the GPU ({cause}): it needs a C compiler and Python's headers, as in "
            "`apt install gcc python3-dev`, and the driver's libcuda.so"
        ) from error
