"""`NeighborSampler`, which connects a graph and a `Spec` to the CPU, CUDA or partitioned kernels."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from hopkernels.cpu.tables import Allocator
from hopkernels.interface import DamagedIndexError, Index, Relation, Request, Rules, SampledSubgraph
from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import InputError, one_of
from hopsampler.graph.attributes import split_name
from hopsampler.graph.derived_indexes import IndexCache, derived_arrays, partition_sampling_index, sampling_index
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.graph.schema import EdgeType
from hopsampler.graph.store import damaged
from hopsampler.graph.times import is_fractional, is_timed, visible_spans
from hopsampler.sampling.base import MovableSampler
from hopsampler.sampling.buffer_pool import require_for_batch
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.fast_path import FastPath
from hopsampler.sampling.links import LinkRules
from hopsampler.sampling.packed_batch import PackedBatch
from hopsampler.sampling.reverse_types import reverse_type_numbers, warn_of_untimed_reverses
from hopsampler.sampling.seeds import Seeds, require_times
from hopsampler.sampling.spec import ABILITIES, NEEDS_WHOLE_GRAPH, SUBGRAPHS, Negatives, Spec

if TYPE_CHECKING:
    from typing import Self

    from hopkernels.cpu.sampler import CpuSampler
    from hopkernels.cuda.sampler import CudaSampler
    from hopsampler.distributed.all_to_all import AllToAll
    from hopsampler.sampling.partitioned import PartitionExchange


class NeighborSampler(MovableSampler):
    """Samples the in-neighbors of seeds, hop by hop. docs/reference/sampler.md gives the rules.

    A batch depends only on the graph, the spec, the seeds and the key, never on `threads`, `device` or
    `placement`. Sampling runs on the CPU unless `device` or `placement` names a GPU: see docs/how-to/gpu.md.

    On a partitioned graph, the constructor and `sample` are collectives: every rank must call them equally often,
    each with its own seeds or with none. See docs/how-to/distributed.md.
    """

    _has_adjacent_rows = False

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
        edge_ids: bool = True,
        id_dtype: Any = "int64",
    ) -> None:
        # The connection to the other ranks, on a partitioned graph. It is set first so that it is pickled first,
        # and its error, which gives the fix, is the one that the user sees.
        self._exchange: PartitionExchange | None = None
        rendezvous = None
        if type(self) is NeighborSampler and isinstance(graph, PartitionedGraph):
            rendezvous = Rendezvous(graph.group, "build a sampler of the partitioned graph", graph.timeout)
        self._is_partitioned = rendezvous is not None

        with rendezvous.sharing_errors() if rendezvous else nullcontext():
            spec = self._make_spec(
                fanouts=fanouts,
                replace=replace,
                frontier=frontier,
                weighted=weighted,
                features=features,
                temporal=temporal,
                strict_time=strict_time,
                window=window,
                disjoint=disjoint,
                subgraph=one_of("subgraph", subgraph, SUBGRAPHS),
                negatives=negatives,
                exclude=exclude,
                reverse_types=reverse_types,
                edge_ids=edge_ids,
                id_dtype=id_dtype,
            )
            super().__init__(graph, spec, threads, DevicePlacement.of_sampler(device, placement))
            self._fanouts = spec.fanouts_by_type(graph.schema)
            _require_graph_supports(graph, spec)
            self._indexes: IndexCache = {}
            self._warned_of_untimed_reverses = False
            self._reverse_numbers = reverse_type_numbers(graph, spec) if spec.subgraph == "bidirectional" else {}
            self._set_up_device()
            if self._is_partitioned:
                _require_partitions_support(spec)
        if rendezvous:
            from hopsampler.sampling import partitioned  # it imports Numba, which is slow

            self._exchange = partitioned.PartitionExchange.connect(cast(PartitionedGraph, graph), spec, rendezvous)

    def _make_spec(self, **options: Any) -> Spec:
        return Spec(**options)

    def _set_up_device(self) -> None:
        if self._is_partitioned and self._device_placement.placement.uses_gpu:
            raise InputError("a partitioned graph is sampled on the CPU: give the Loader placement='cpu-to-cuda'")
        if self._gpu_graph:
            self._kernels(timed=bool(self._spec.temporal))

    @property
    def bytes_sent(self) -> int:
        """The bytes of requests and replies that this sampler has sent to other ranks, on a partitioned graph."""
        return self._exchange.all_to_all.bytes_sent if self._exchange else 0

    @property
    def all_to_all(self) -> "AllToAll | None":
        """For the loader: the channel to the other ranks, or None if the graph is not partitioned."""
        return self._exchange.all_to_all if self._exchange else None

    def with_new_all_to_all(self, rendezvous: Rendezvous, timeout: float) -> "Self":
        """For the loader: a copy with its own channel, which can sample at the same time. This is a collective."""
        assert self._exchange
        other = copy.copy(self)
        other._exchange = self._exchange.reconnect(rendezvous, timeout)
        return other

    def with_adjacent_rows(self) -> "Self":
        """For PyG's loaders: a copy whose `row` and `col` lie side by side, as an `edge_index` needs them."""
        if self._gpu_graph:
            return self
        other = copy.copy(self)
        other._has_adjacent_rows = True
        return other

    def prepare(self, seeds: Seeds) -> None:
        timed = seeds.time is not None
        if self._gpu_graph:
            self._kernels(timed)
        else:
            self._index(timed)
        if seeds.relation is not None:
            self._link_rules(seeds.relation, timed)

    def _validate_request(self, seeds: Any, seed_time: Any, key: object) -> tuple[Seeds, int]:
        if self._exchange is None:
            return super()._validate_request(seeds, seed_time, key)
        with self._exchange.aborting_on_error():
            return super()._validate_request(seeds, seed_time, key)

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> PackedBatch:
        if self._exchange is not None:
            with self._exchange.lock, self._exchange.aborting_on_error():
                return super().sample_packed(seeds, key, out)
        gpu_graph = self._gpu_graph
        if gpu_graph is None:
            return super().sample_packed(seeds, key, out)
        with gpu_graph.on_device():
            packed = super().sample_packed(seeds, key, out)
            return PackedBatch(packed.drawn, packed.gathered, gpu_graph.send(packed.fields))

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[SampledSubgraph, dict[str, Any]]:
        timed = seeds.time is not None
        if seeds.relation is None:
            nodes, node_time = seeds.lists, seeds.time
            excluded = seeds.excluded
            fields = {}
        else:
            endpoints = self._link_rules(seeds.relation, timed).endpoints(seeds, key)
            nodes, node_time = endpoints.lists, endpoints.time
            excluded = endpoints.excluded
            fields = endpoints.fields
        time_spans = None
        if node_time is not None:
            time_spans = visible_spans(node_time, self._has_float_times, self._spec.strict_time, self._spec.window)
        subgraph = self._kernels(timed).draw(self._index(timed), Request(nodes, key, time_spans, excluded), out)
        if self._exchange is not None and self._attributes:
            gathered = self._exchange.gather(subgraph, self._attributes, self._reverse_numbers, self._thread_pool, out)
            subgraph = subgraph._replace(gathered=gathered)
        return subgraph, fields

    def _index(self, timed: bool) -> Index:
        """The index that the kernels read. Temporal and weighted sampling need a derived one, built on first use."""
        if not timed and not self._spec.weighted:
            if not self._is_partitioned:
                return Index(*self._graph.index())
            stored = self._graph.contents.arrays
            return Index(stored["offsets"], stored["in_edges"])
        if timed and not self._warned_of_untimed_reverses:
            self._warned_of_untimed_reverses = True
            warn_of_untimed_reverses(self._graph, self._spec)
        build = partition_sampling_index if self._is_partitioned else sampling_index
        arrays = derived_arrays(self._graph, self._indexes, build, timed, self._spec.weighted)
        longest_row = int(arrays["longest_row"][0])
        return Index(arrays["offsets"], arrays["in_edges"], arrays.get("times"), arrays.get("totals"), longest_row)

    def _link_rules(self, edge_type_number: int, timed: bool) -> LinkRules:
        cache_key = (edge_type_number, timed)
        if cache_key not in self._link_rules_cache:
            edge_type = self._graph.edge_types[edge_type_number]
            derive = partial(derived_arrays, self._graph, self._indexes)
            rules = LinkRules(self._graph, self._spec.timed(timed), edge_type, derive)
            self._link_rules_cache[cache_key] = rules
        return self._link_rules_cache[cache_key]

    def _kernels(self, timed: bool) -> "CpuSampler | CudaSampler":
        """The kernels for seeds with times, or for seeds without."""
        if timed not in self._kernels_cache:
            self._kernels_cache[timed] = self._build_kernels(timed)
        return self._kernels_cache[timed]

    def _build_kernels(self, timed: bool) -> "CpuSampler | CudaSampler":
        rules = self._kernel_rules(self._spec.timed(timed))
        if self._exchange:
            partition_kernels = self._exchange.kernels(rules, timed)
            self._memory.on_release(partition_kernels.release_memory)
            return partition_kernels
        if self._gpu_graph:
            try:
                return self._gpu_graph.kernels(self._index(timed), rules)
            except DamagedIndexError:
                raise damaged() from None
        kernels = self._cpu_kernels(rules)
        self._memory.on_release(kernels.release_memory)
        return kernels

    def _cpu_kernels(self, rules: Rules) -> "CpuSampler":
        from hopkernels.cpu.sampler import CpuSampler

        return CpuSampler(rules, self._thread_pool, require_for_batch)

    def _kernel_rules(self, spec: Spec) -> Rules:
        """Translate a spec for the kernels, which know types only by number."""
        schema = self._graph.schema
        return Rules(
            node_counts=list(schema.num_nodes.values()),
            relations=[
                Relation(
                    source=schema.node_number(edge_type[0]),
                    destination=schema.node_number(edge_type[2]),
                    timed=is_timed(self._graph, edge_type),
                    reverse=self._reverse_numbers.get(number, -1),
                )
                for number, edge_type in enumerate(schema.edge_types)
            ],
            fanouts=[[per_hop[hop] for per_hop in self._fanouts.values()] for hop in range(spec.num_hops)],
            replace=spec.replace,
            expand_all=spec.frontier == "all",
            disjoint=spec.disjoint,
            most_recent=spec.temporal == "last",
            subgraph=spec.subgraph,
            edge_ids=spec.edge_ids or any(attribute.is_edge_attribute for attribute in self._attributes),
            int32=spec.id_dtype == "int32",
        )

    def _reverse_attribute(self, name: str) -> str | None:
        field, type_number, attribute_name = split_name(name)
        reverse_number = self._reverse_numbers.get(type_number, type_number)
        return None if reverse_number == type_number else f"{field}/{reverse_number}/{attribute_name}"

    @cached_property
    def _fast_path(self) -> FastPath | None:
        if type(self) is not NeighborSampler:  # it would bypass a subclass's overrides
            return None
        if self._graph.typed or self._is_partitioned or self._gpu_graph or self._has_adjacent_rows:
            return None
        if not FastPath.supports(self._spec):
            return None
        return FastPath(self._graph, self._spec, cast("CpuSampler", self._kernels(timed=False)), self._memory.buffers)

    # These two are cached properties so that copies and pickles start with empty caches.
    @cached_property
    def _kernels_cache(self) -> "dict[bool, CpuSampler | CudaSampler]":
        return {}

    @cached_property
    def _link_rules_cache(self) -> dict[tuple[int, bool], LinkRules]:
        return {}

    @cached_property
    def _has_float_times(self) -> bool:
        return is_fractional(self._graph)


def _require_graph_supports(graph: Graph, spec: Spec) -> None:
    """Raise unless the graph has the edge types, weights and times that the spec refers to."""
    spec.check_types(graph.schema)
    if spec.weighted and all(graph.weights(edge_type) is None for edge_type in graph.edge_types):
        raise InputError("weighted sampling needs a graph with weights: give it weight, or use --weight")
    if spec.temporal:
        require_times(graph)
    if spec.id_dtype == "int32" and max(graph.num_nodes, graph.num_edges) >= 2**31:
        raise InputError("this graph has 2**31 nodes or edges or more, which int32 cannot number: leave id_dtype out")


def _require_partitions_support(spec: Spec) -> None:
    unsupported = sorted(spec.needs & set(NEEDS_WHOLE_GRAPH))
    if unsupported:
        raise InputError(f"{ABILITIES[unsupported[0]]} need the whole graph: give every rank a copy, or do without")
