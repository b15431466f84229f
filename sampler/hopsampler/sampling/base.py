"""The base class of hopbench's samplers: input validation, buffer reuse and attribute gathering."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import DamagedIndexError, SampledSubgraph, SeedRangeError
from hopsampler.errors import HopbenchError, InputError, ResourceError, whole_number
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.attributes import ROW_FIELDS, split_name
from hopsampler.graph.graph import Graph, require_graph
from hopsampler.graph.mapped_files import file_of
from hopsampler.graph.store import damaged
from hopsampler.options import MAX_THREADS
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.fast_path import FastPath
from hopsampler.sampling.gathered_attribute import GatheredAttribute
from hopsampler.sampling.kept_memory import KeptMemory
from hopsampler.sampling.packed_batch import PackedBatch, seed_fields, set_attribute
from hopsampler.sampling.seeds import Seeds, read_seeds, warn_of_dead_ends
from hopsampler.sampling.spec import Spec

if TYPE_CHECKING:
    from typing import Self

    from hopsampler.sampling.gpu_graph import GpuGraph

_KERNEL_ERRORS = (DamagedIndexError, OverflowError, MemoryError)


def check_key(name: str, key: object) -> int:
    """Validate a random key. Any 64-bit integer is accepted, signed or not, and is returned as unsigned."""
    if type(key) is int and 0 <= key < 2**64:  # the usual case; the general check takes a few microseconds
        return key
    return whole_number(name, key, -(2**63), 2**64 - 1) % 2**64


def _explained(error: Exception) -> HopbenchError:
    if isinstance(error, DamagedIndexError):
        return damaged()
    return ResourceError("this batch is too large: use fewer seeds or smaller fanouts")


class NativeSampler:
    """Base class of hopbench's samplers. A subclass implements `_draw`.

    Any number of threads may share one sampler. Its pickle holds little but its graph's.
    """

    def __init__(self, graph: Graph, spec: Spec, threads: int, device_placement: DevicePlacement) -> None:
        self._graph = require_graph(graph)
        self._spec = spec
        self._threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._device_placement = device_placement

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def spec(self) -> Spec:
        return self._spec

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def placement(self) -> str:
        return self._device_placement.placement.name

    @property
    def device(self) -> str:
        """The device that samples: `cpu`, or a GPU such as `cuda:0`."""
        return self._device_placement.device

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> Batch:
        """Sample one batch. `seeds` is node ids, a dict of ids by node type on a heterogeneous graph, or `Links`.

        The same key gives the same random draws, so pass a different key for each batch, as `Loader` does.
        With `seed_time`, no sampled edge is later than its seed.
        """
        fast_path = self._fast_path
        if fast_path is not None and seed_time is None and type(key) is int and 0 <= key < 2**64:
            ids = fast_path.plain_ids(seeds)
            if ids is not None:
                try:
                    return self._sample_fast(fast_path, ids, key)
                except SeedRangeError:
                    pass  # validation names the seed
        valid_seeds, key = self._validate_request(seeds, seed_time, key)
        warn_of_dead_ends(self._graph.schema, self._spec, valid_seeds)
        return self.sample_validated(valid_seeds, key)

    def sample_validated(self, seeds: Seeds, key: int) -> Batch:
        fast_path = self._fast_path
        if fast_path is None or seeds.relation is not None or seeds.time is not None or seeds.excluded is not None:
            return self.sample_packed(seeds, key, self._memory.buffers).unpack(self._graph.schema, self._spec)
        batch = self._sample_fast(fast_path, np.ascontiguousarray(seeds.lists[0], np.int64), key)
        if seeds.index is not None:
            batch.input_id = fast_path.from_numpy(seeds.index)
        return batch

    def _sample_fast(self, fast_path: FastPath, ids: Array, key: int) -> Batch:
        try:
            batch, nodes, edges = fast_path.draw(ids, key)
            size = nodes.nbytes + edges.nbytes
            for name, is_edge_attribute, _, _ in self._attributes:
                rows = self._gather_rows(name, edges[2] if is_edge_attribute else nodes, self._memory.buffers)
                set_attribute(batch, self._graph.schema, name, as_tensor(rows))
                size += rows.nbytes
        except _KERNEL_ERRORS as error:
            raise _explained(error) from None
        self._memory.note_batch(size)
        return batch

    def note_batch_from_elsewhere(self) -> None:
        """For the loader: a worker process drew a batch, which needed none of the memory that this process keeps."""
        self._memory.note_batch(0)

    def close(self) -> None:
        """Free the memory that is kept between batches. Batches stay valid, and the sampler can be used again."""
        self._memory.release()

    def _validate_request(self, seeds: Any, seed_time: Any, key: object) -> tuple[Seeds, int]:
        seeds, seed_time = self._device_placement.seeds_to_host(seeds, seed_time)
        return read_seeds(self._graph, self._spec, seeds, seed_time), check_key("key", key)

    def prepare(self, seeds: Seeds) -> None:
        """Build the indexes that this kind of seeds needs, so that workers share them."""

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> PackedBatch:
        """The loader's form of `sample`: the seeds are already validated, and the arrays are allocated from `out`."""
        try:
            subgraph, extra_fields = self._draw(seeds, key, out)
            gathered = subgraph.gathered
            if gathered is None:
                gathered = self._gather(subgraph, seeds, out)
        except _KERNEL_ERRORS as error:
            raise _explained(error) from None
        if isinstance(subgraph.nodes, np.ndarray):  # on a GPU, torch manages the memory
            size = subgraph.nodes.nbytes + subgraph.edges.nbytes
            self._memory.note_batch(size + sum([rows.nbytes for rows in gathered.values()]))
        fields = seed_fields(self._graph.schema, self._spec, seeds) | extra_fields
        fields["key"] = key
        return PackedBatch(subgraph, gathered, fields)

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[SampledSubgraph, dict[str, Any]]:
        """Return the sampled subgraph, and any further fields of the `Batch`."""
        raise NotImplementedError

    def _gather(self, subgraph: SampledSubgraph, seeds: Seeds, out: Allocator) -> dict[str, Array]:
        """Copy the attribute rows of the subgraph's nodes and edges, by stored name."""
        gathered = {}
        for name, is_edge_attribute, type_number, reverse_name in self._attributes:
            if is_edge_attribute:
                all_ids, counts = subgraph.edges[2], subgraph.edges_per_type
            else:
                all_ids, counts = subgraph.nodes, subgraph.nodes_per_type
            start = sum(counts[:type_number])
            span = slice(start, start + counts[type_number])
            if reverse_name is None:
                gathered[name] = self._gather_rows(name, all_ids[span], out)
            else:
                gathered[name] = self._gather_mirrored_rows(name, reverse_name, all_ids[span], subgraph.mirrored[span])
        return gathered

    def _gather_rows(self, name: str, ids: Any, out: Allocator) -> Any:
        from hopkernels.cpu.gather import gather

        rows = self._graph.contents.arrays[name]
        file = file_of(rows)
        if file is None:
            return gather(rows, ids, out, self._thread_pool)

        from hopkernels.cpu.gather_mapped import UnreadableRowError, gather_mapped

        file.require_unchanged()
        try:
            return gather_mapped(rows, ids, out, self._thread_pool)
        except UnreadableRowError:
            raise InputError(f"cannot read {file.reference.path}: check its disk, or copy it again") from None
        finally:
            file.require_unchanged()

    def _gather_mirrored_rows(self, name: str, reverse_name: str, ids: Any, is_mirrored: Any) -> Any:
        """Gather from `reverse_name` for mirrored edges, and from `name` for the others."""
        stored = self._graph.contents.arrays[name]
        rows = np.empty((len(ids), *stored.shape[1:]), stored.dtype)
        for source, mask in ((name, ~is_mirrored), (reverse_name, is_mirrored)):
            rows[mask] = self._gather_rows(source, ids[mask], self._memory.buffers)
        return rows

    def _reverse_attribute(self, name: str) -> str | None:
        """The `GatheredAttribute.reverse_name` of an edge attribute."""
        return None

    @cached_property
    def _attributes(self) -> list[GatheredAttribute]:
        if not self._spec.features:
            return []
        attributes = []
        for name in self._graph.contents.arrays:
            if name.startswith(ROW_FIELDS):
                is_edge_attribute = name.startswith("edge")
                _, type_number, _ = split_name(name)
                reverse_name = self._reverse_attribute(name) if is_edge_attribute else None
                attributes.append(GatheredAttribute(name, is_edge_attribute, type_number, reverse_name))
        return attributes

    @cached_property
    def _fast_path(self) -> FastPath | None:
        """What `sample` tries first, if this sampler qualifies."""
        return None

    @cached_property
    def _memory(self) -> KeptMemory:
        return KeptMemory()

    @cached_property
    def _thread_pool(self) -> ThreadPool:
        return ThreadPool(self._threads - 1)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached properties, which belong to one process. Copies and pickles rebuild them."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class MovableSampler(NativeSampler):
    """A sampler that has CUDA kernels too."""

    def to(self, device: Any = None, placement: str | None = None) -> "Self":
        """Return a sampler that gives the same batches on another device or placement. This one is unchanged."""
        moved = copy.copy(self)
        moved._device_placement = DevicePlacement.of_sampler(device, placement, self._device_placement)
        moved._set_up_device()
        return moved

    def with_threads(self, threads: int) -> "Self":
        """For the drop-in loaders: a copy that shares this sampler's indexes."""
        other = copy.copy(self)
        other._threads = threads
        return other

    def _set_up_device(self) -> None:
        """Copy the graph to the GPU now, so that a configuration that cannot work fails before the first batch."""
        raise NotImplementedError

    @cached_property
    def _gpu_graph(self) -> "GpuGraph | None":
        if not self._device_placement.placement.uses_gpu:
            return None
        from hopsampler.sampling.gpu_graph import GpuGraph

        return GpuGraph(self._graph, self._device_placement, self._attributes)

    def __repr__(self) -> str:
        if self._device_placement.placement.uses_gpu:
            resources = f"device={self.device!r}, placement={self.placement!r}"
        else:
            resources = f"threads={self._threads}"
        return f"{type(self).__name__}({self._graph}, {self._spec}, {resources})"
