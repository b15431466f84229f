"""`NeighborSampler`: hopbench's own sampler."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from hopbench.errors import InputError, one_of
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import split_name
from hopbench.graphs.derived import Derived, derive, sampling_index
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import PartitionedGraph
from hopbench.graphs.schema import EdgeType
from hopbench.graphs.store import damaged
from hopbench.graphs.times import is_fractional, is_timed, visible_spans
from hopbench.sampling.base import NativeSampler
from hopbench.sampling.batch import Batch
from hopbench.sampling.buffers import require_for_batch
from hopbench.sampling.express import Express
from hopbench.sampling.links import LinkRules
from hopbench.sampling.packed import Packed
from hopbench.sampling.reverses import mirrors, warn_of_untimed_reverses
from hopbench.sampling.seeds import Seeds, require_times
from hopbench.sampling.site import Site
from hopbench.sampling.spec import SUBGRAPHS, Negatives, Spec
from hopkernels.cpu.tables import Allocator
from hopkernels.problem import DamagedIndexError, Drawn, Index, Relation, Request, Rules

if TYPE_CHECKING:
    from typing import Self

    from hopbench.sampling.resident import Resident
    from hopkernels.cpu.sampler import CpuSampler
    from hopkernels.cuda.sampler import CudaSampler

_Indexes = dict[tuple[Any, ...], Derived | None]


class NeighborSampler(NativeSampler):
    """Samples the in-neighbours of seeds, hop by hop. docs/sampling.md gives the rules.

    A batch depends only on the graph, the spec, the seeds and the key, never on `threads`, `device` or
    `placement`. It samples on the CPU unless one of the last two names a GPU: see docs/gpu.md.
    On a partitioned graph, building it and sampling are collectives: see docs/ranks.md.
    """

    def __new__(cls, graph: Any = None, *_: Any, **__: Any) -> "Self":
        if cls is NeighborSampler and isinstance(graph, PartitionedGraph):
            from hopbench.sampling.partitioned import PartitionedSampler

            return cast("Self", object.__new__(PartitionedSampler))
        return super().__new__(cls)

    def __init__(
        self,
        graph: Graph,
        fanouts: Any,
        replace: bool = False,
        frontier: str = "new",
        weighted: bool = False,
        threads: int = 1,
        device: Any = None,
        features: bool = True,
        *,
        temporal: str | bool | None = None,
        strict_time: bool = False,
        window: float | None = None,
        disjoint: bool = False,
        subgraph: str = "directional",
        negatives: Negatives | int | None = None,
        exclude: str | None = None,
        reverse_types: Mapping[EdgeType, EdgeType | None] | None = None,
        placement: str | None = None,
    ) -> None:
        spec = Spec(
            *(fanouts, replace, frontier, weighted, features, temporal, strict_time, window, disjoint),
            *(one_of("subgraph", subgraph, SUBGRAPHS), negatives, exclude, reverse_types),
        )
        super().__init__(graph, spec, threads, Site.of_sampler(device, placement))
        self._fanouts = spec.fanouts_by_type(graph.schema)
        spec.check_types(graph.schema)
        self._indexes: _Indexes = {}
        self._warned = False
        if spec.weighted and all(graph.weights(kind) is None for kind in graph.edge_types):
            raise InputError("weighted sampling needs a graph with weights: give it weight, or use --weight")
        if spec.temporal:
            require_times(graph)
        self._mirrors = mirrors(graph, spec) if spec.subgraph == "bidirectional" else {}
        self._place()

    def to(self, device: Any = None, placement: str | None = None) -> "Self":
        """A sampler that gives the same batches from another place. This one stays where it is."""
        moved = copy.copy(self)
        moved._site = Site.of_sampler(device, placement, self._site)
        moved._place()
        return moved

    def _place(self) -> None:
        """What a GPU cannot do is refused now, and not at the first batch."""
        if self._resident:
            self._kernels(bool(self._spec.temporal))

    def _shortcut(self, seeds: Any, key: Any) -> Batch | None:
        return self._express.sample(seeds, key) if self._express else None

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> Packed:
        if not (resident := self._resident):
            return super().sample_packed(seeds, key, out)
        with resident.working():
            packed = super().sample_packed(seeds, key, out)
            return Packed(packed.drawn, packed.gathered, resident.send(packed.fields))

    def _rows(self, name: str, ids: Any, out: Allocator) -> Any:
        return self._resident.gather(name, ids) if self._resident else super()._rows(name, ids, out)

    def _rows_of_either(self, name: str, twin: str, ids: Any, of_twin: Any) -> Any:
        return (self._resident.gather_either if self._resident else super()._rows_of_either)(name, twin, ids, of_twin)

    def prepare(self, seeds: Seeds) -> None:
        (self._kernels if self._resident else self._index)(seeds.time is not None)
        if seeds.relation is not None:
            self._link_rules(seeds.relation, seeds.time is not None)

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[Drawn, dict[str, Any]]:
        lists, time, timed, excluded, fields = seeds.lists, seeds.time, seeds.time is not None, None, {}
        if seeds.relation is not None:
            ends = self._link_rules(seeds.relation, timed).ends(seeds, key)
            lists, time, excluded, fields = ends.lists, ends.time, ends.excluded, ends.fields
        spans = (
            None if time is None else visible_spans(time, self._fractional, self._spec.strict_time, self._spec.window)
        )
        return self._kernels(timed).draw(self._index(timed), Request(lists, key, spans, excluded), out), fields

    def _index(self, timed: bool) -> Index:
        if not timed and not self._spec.weighted:
            return Index(*self._graph.index())
        return self._derived_index(sampling_index, timed)

    def _derived_index(self, build: Callable[..., Any], timed: bool) -> Index:
        if timed and not self._warned:
            self._warned = True
            warn_of_untimed_reverses(self._graph, self._spec)
        arrays = _derived(self._graph, self._indexes, build, timed, self._spec.weighted)
        times, totals, longest_row = arrays.get("times"), arrays.get("totals"), int(arrays["longest_row"][0])
        return Index(arrays["offsets"], arrays["in_edges"], times, totals, longest_row)

    def _link_rules(self, relation: int, timed: bool) -> LinkRules:
        if (relation, timed) not in self._made:
            graph, derived = self._graph, partial(_derived, self._graph, self._indexes)
            self._made[relation, timed] = LinkRules(graph, self._spec.timed(timed), graph.edge_types[relation], derived)
        rules: LinkRules = self._made[relation, timed]
        return rules

    def _kernels(self, timed: bool) -> "CpuSampler | CudaSampler":
        if timed not in self._made:
            rules = self._rules(self._spec.timed(timed))
            if self._resident:
                try:
                    self._made[timed] = self._resident.kernels(self._index(timed), rules)
                except DamagedIndexError:
                    raise damaged() from None
            else:
                from hopkernels.cpu.sampler import CpuSampler

                self._made[timed] = CpuSampler(rules, self._team, require_for_batch)
        kernels: CpuSampler | CudaSampler = self._made[timed]
        return kernels

    def _rules(self, spec: Spec) -> Rules:
        schema = self._graph.schema
        return Rules(
            node_counts=list(schema.num_nodes.values()),
            relations=[
                Relation(
                    schema.node_number(kind[0]),
                    schema.node_number(kind[2]),
                    timed=is_timed(self._graph, kind),
                    reverse=self._mirrors.get(number, -1),
                )
                for number, kind in enumerate(schema.edge_types)
            ],
            fanouts=[[hops[hop] for hops in self._fanouts.values()] for hop in range(spec.num_hops)],
            replace=spec.replace,
            expand_all=spec.frontier == "all",
            disjoint=spec.disjoint,
            most_recent=spec.temporal == "last",
            subgraph=spec.subgraph,
        )

    def _twin_of(self, name: str) -> str | None:
        field, number, own = split_name(name)
        reverse = self._mirrors.get(number, number)
        return None if reverse == number else f"{field}/{reverse}/{own}"

    @cached_property
    def _resident(self) -> "Resident | None":
        if not self._site.placement.uses_gpu:
            return None
        from hopbench.sampling.resident import Resident

        return Resident(self._graph, self._site, [name for name, _, _ in self._attributes])

    @cached_property
    def _express(self) -> Express | None:
        graph, spec = self._graph, self._spec
        if type(self) is not NeighborSampler or graph.typed or self._resident or self._attributes or spec.options():
            return None
        return Express(graph, spec, cast("CpuSampler", self._kernels(False)), self._buffers)

    @cached_property
    def _made(self) -> dict[object, Any]:
        return {}

    @cached_property
    def _fractional(self) -> bool:
        return is_fractional(self._graph)

    def __repr__(self) -> str:
        on_gpu = self._site.placement.uses_gpu
        where = f"device={self.device!r}, placement={self.placement!r}" if on_gpu else f"threads={self._threads}"
        return f"{type(self).__name__}({self._graph}, {self._spec}, {where})"


def _derived(graph: Graph, held: _Indexes, build: Callable[..., Any], *arguments: Any) -> Mapping[str, Array]:
    """An index's arrays. A sampler holds those that it uses, so that they are pickled with it."""
    key = (build.__name__, *arguments)
    if (index := held.get(key)) is None:
        index = held[key] = derive(graph, build, *arguments)
    return index.contents.arrays
