"""`LaborSampler`: layer-neighbor sampling, in which the nodes of a hop share their random draws."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hopkernels.interface import Rules
from hopsampler.errors import InputError
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.graph.schema import EdgeType
from hopsampler.sampling.algorithms import LABOR_EXACT, LaborSpec
from hopsampler.sampling.buffer_pool import require_for_batch
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.spec import Negatives, Spec

if TYPE_CHECKING:
    from hopkernels.cpu.sampler import CpuSampler


class LaborSampler(NeighborSampler):
    """Samples in-neighbors by LABOR-0 (Balin and Çatalyürek, 2023). See docs/reference/algorithms.md.

    Every edge is as likely as under neighbor sampling, and a batch has fewer nodes. A node gets as many edges as the
    fanout on average or, with `exact`, always. The other arguments are those of `NeighborSampler`.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Any,
        *,
        exact: bool = False,
        frontier: str = "new",
        threads: int = 1,
        device: Any = None,
        features: bool = True,
        subgraph: str = "directional",
        negatives: Negatives | int | None = None,
        exclude: str | None = None,
        reverse_types: Mapping[EdgeType, EdgeType | None] | None = None,
        placement: str | None = None,
        edge_ids: bool = True,
        id_dtype: Any = "int64",
        **other_options: Any,  # of `NeighborSampler`, which must be at their defaults
    ) -> None:
        if isinstance(graph, PartitionedGraph):
            raise InputError("LABOR needs the whole graph: give every rank a copy, or use NeighborSampler")
        self._is_exact = exact
        super().__init__(
            graph,
            fanouts,
            frontier=frontier,
            threads=threads,
            device=device,
            features=features,
            subgraph=subgraph,
            negatives=negatives,
            exclude=exclude,
            reverse_types=reverse_types,
            placement=placement,
            edge_ids=edge_ids,
            id_dtype=id_dtype,
            **other_options,
        )

    def _make_spec(self, **options: Any) -> Spec:
        return LaborSpec(exact=self._is_exact, **options)

    def _kernel_rules(self, spec: Spec) -> Rules:
        return replace(super()._kernel_rules(spec), labor="exact" if spec.algorithm == LABOR_EXACT else "expected")

    def _cpu_kernels(self, rules: Rules) -> "CpuSampler":
        from hopkernels.cpu.labor_sampler import CpuLaborSampler

        return CpuLaborSampler(rules, self._thread_pool, require_for_batch)
