"""`RandomWalkSampler`, which connects a graph and a `WalkSpec` to the CPU or CUDA kernels."""

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from hopkernels.cpu.tables import Allocator
from hopkernels.walk_interface import WalkIndex, WalkRules
from hopsampler.errors import InputError, ResourceError, counted
from hopsampler.graph.derived_indexes import IndexCache, derived_arrays, walk_index
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.sampling.algorithms import WalkSpec
from hopsampler.sampling.base import MovableSampler
from hopsampler.sampling.batch import WalkBatch
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.packed_batch import PackedWalks
from hopsampler.sampling.seeds import Seeds
from hopsampler.system.limits import format_bytes, require_memory

if TYPE_CHECKING:
    from hopkernels.cpu.walk import CpuWalker
    from hopkernels.cuda.walk import CudaWalker

_ADVICE = "use fewer seeds or shorter walks"
# Asking a GPU for its free memory takes longer than a small batch does.
_UNCHECKED_GPU_BYTES = 1 << 28


class RandomWalkSampler(MovableSampler):
    """Draws one walk along out-edges from each seed. See docs/reference/algorithms.md.

    `length` is the number of steps: by default 20, or one pass over `metapath`. `p` and `q` are node2vec's return and
    in-out parameters. The walks depend only on the graph, these options, the seeds and the key.
    """

    _spec: WalkSpec

    def __init__(
        self,
        graph: Graph,
        length: int | None = None,
        p: float = 1,
        q: float = 1,
        *,
        weighted: bool = False,
        metapath: Any = None,
        threads: int = 1,
        device: Any = None,
        placement: str | None = None,
    ) -> None:
        if isinstance(graph, PartitionedGraph):
            raise InputError("random walks need the whole graph: give every rank a copy")
        spec = WalkSpec(length=length, p=p, q=q, weighted=weighted, metapath=metapath, features=False)
        super().__init__(graph, spec, threads, DevicePlacement.of_sampler(device, placement))
        self._step_types = spec.edge_types(graph.schema)
        self._indexed_types = tuple(sorted(set(self._step_types)))
        self._seed_type_number = graph.schema.node_number(spec.seed_type)
        if spec.weighted and all(graph.weights(edge_type) is None for edge_type in self._indexed_types):
            raise InputError("weighted walks need edges with weights: give the graph weight, or use --weight")
        self._indexes: IndexCache = {}
        self._set_up_device()

    if TYPE_CHECKING:

        def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> WalkBatch: ...  # type: ignore[override]

    def _set_up_device(self) -> None:
        if self._gpu_graph:
            self.prepare(Seeds([]))

    def prepare(self, seeds: Seeds) -> None:
        _ = self._kernels if self._gpu_graph else self._index()

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> Any:
        starts, gpu_graph = seeds.lists[self._seed_type_number], self._gpu_graph
        self._require_room(len(starts))
        if gpu_graph is None:
            walks = self._kernels.draw(starts, key, out)
            self._memory.note_batch(walks.nbytes)
            return PackedWalks(walks, key, seeds.index)
        with gpu_graph.on_device():
            return PackedWalks(self._kernels.draw(starts, key, out), key, gpu_graph.send(seeds.index))

    def _require_room(self, num_walks: int) -> None:
        size = 8 * max(1, num_walks) * (1 + self._spec.length)
        if size < _UNCHECKED_GPU_BYTES and self._gpu_graph:
            return
        free_bytes = self._gpu_graph.device.free_bytes() if self._gpu_graph else None
        what = f"a batch of {counted(num_walks, 'walk')} of {self._spec.length:,} steps"
        if free_bytes is None:
            require_memory(size, what, _ADVICE)
        elif size > free_bytes:
            raise ResourceError(
                f"{what} needs {format_bytes(size)} and the GPU has {format_bytes(free_bytes)}: {_ADVICE}"
            )

    def _index(self) -> WalkIndex:
        arrays = derived_arrays(self._graph, self._indexes, walk_index, self._indexed_types, self._spec.weighted)
        return WalkIndex(arrays["offsets"], arrays["targets"], arrays.get("totals"))

    @cached_property
    def _kernels(self) -> "CpuWalker | CudaWalker":
        spec, num_nodes = self._spec, self._graph.schema.num_nodes
        row_counts = [num_nodes[source_type] for source_type, _, _ in self._indexed_types]
        first_rows = dict(zip(self._indexed_types, accumulate(row_counts, initial=0), strict=False))
        rules = WalkRules(spec.length, [first_rows[edge_type] for edge_type in self._step_types], spec.p, spec.q)
        if self._gpu_graph:
            return self._gpu_graph.walker(self._index(), (self._indexed_types, spec.weighted), rules)
        from hopkernels.cpu.walk import CpuWalker

        return CpuWalker(rules, self._index(), self._thread_pool)
