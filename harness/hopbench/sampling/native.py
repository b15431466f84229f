"""`NeighborSampler`: hopbench's own sampler."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hopbench.errors import InputError, ResourceError, quote, whole_number
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph, require_graph
from hopbench.sampling.batch import Batch, Packed
from hopbench.sampling.buffers import BufferPool, require_for_batch
from hopbench.sampling.seeds import seed_lists, warn_of_dead_ends
from hopbench.sampling.spec import Spec

if TYPE_CHECKING:
    from hopkernels.cpu.sampler import Allocator, CpuSampler

MAX_THREADS = 1024


def check_key(name: str, key: object) -> int:
    """Any 64-bit integer, signed or not, as an unsigned one."""
    return whole_number(name, key, -(2**63), 2**64 - 1) % 2**64


class NeighborSampler:
    """Samples the in-neighbours of seeds, hop by hop. docs/sampling.md gives the rules.

    A batch depends only on the graph, the spec, the seeds and the key, never on `threads`. Any number
    of threads may share one sampler, and it pickles to a few hundred bytes.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Any,
        replace: bool = False,
        frontier: str = "new",
        weighted: bool = False,
        threads: int = 1,
        device: Any = "cpu",
        features: bool = True,
    ) -> None:
        self._graph = require_graph(graph)
        self._spec = Spec(fanouts, replace, frontier, weighted, features)
        self._fanouts = self._spec.fanouts_by_type(graph.schema)
        self._threads = whole_number("threads", threads, 1, MAX_THREADS)
        if self._spec.weighted:
            raise InputError("weighted sampling is not available in this version: use weighted=False")
        if str(device) != "cpu":
            raise InputError(f"device {quote(device)} is not available in this version: use device='cpu'")

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def spec(self) -> Spec:
        return self._spec

    @property
    def threads(self) -> int:
        return self._threads

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> Batch:
        """The batch of `seeds`: ids, or on a typed graph a dict of ids by node type.

        The same key gives the same draws, so give each batch its own. `Loader` does that.
        """
        if seed_time is not None:
            raise InputError("temporal sampling is not available in this version: leave seed_time out")
        schema = self._graph.schema
        lists = seed_lists(schema, seeds)
        warn_of_dead_ends(schema, lists)
        return self.sample_packed(lists, check_key("key", key), self._buffers).unpack(schema)

    def sample_packed(self, lists: Sequence[Array], key: int, out: "Allocator") -> Packed:
        """`sample` for the loader: seeds come from `seed_lists`, and the arrays are put in `out`."""
        from hopkernels.cpu.sampler import DamagedIndexError

        graph, kernels = self._graph, self._kernels
        try:
            drawn = kernels.draw(*graph.index(), lists, key, out)
        except DamagedIndexError:
            raise InputError("the stored graph is damaged (an id is out of range): save it again") from None
        except (OverflowError, MemoryError) as error:
            raise ResourceError("this batch is too large: use fewer seeds or smaller fanouts") from error
        features, start = {}, 0
        for node_type, count in zip(graph.node_types, drawn.node_totals[-1], strict=True):
            if self._spec.features and (rows := graph.features(node_type)) is not None:
                features[node_type] = kernels.gather(rows, drawn.nodes[start : start + count], out)
            start += count
        return Packed(drawn.nodes, drawn.edges, features, drawn.node_totals, drawn.edge_totals, key)

    @cached_property
    def _buffers(self) -> BufferPool:
        return BufferPool()

    @cached_property
    def _kernels(self) -> "CpuSampler":
        from hopkernels.cpu.sampler import CpuSampler

        schema, spec = self._graph.schema, self._spec
        return CpuSampler(
            node_counts=list(schema.num_nodes.values()),
            relations=[(schema.node_number(source), schema.node_number(to)) for source, _, to in self._fanouts],
            fanouts=[[hops[hop] for hops in self._fanouts.values()] for hop in range(spec.num_hops)],
            replace=spec.replace,
            expand_all=spec.frontier == "all",
            threads=self._threads,
            require=require_for_batch,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_buffers", "_kernels")}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._graph}, {self._spec}, threads={self._threads})"
