"""`NeighborSampler`: hopbench's sampler as a PyG `BaseSampler`."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.utils.data import get_worker_info
from torch_geometric.sampler import BaseSampler, EdgeSamplerInput, HeteroSamplerOutput, NodeSamplerInput, SamplerOutput
from torch_geometric.sampler.base import NumNeighbors, SubgraphType
from torch_geometric.sampler.neighbor_sampler import edge_sample

from hopsampler.drop_in.requests import Request
from hopsampler.drop_in.torch_rng import random_key, torch_seeded
from hopsampler.drop_in.workers import threads_for
from hopsampler.errors import InputError, flag, one_of
from hopsampler.graph.pyg_stores import plain
from hopsampler.graph.schema import EDGE, NODE, EdgeType
from hopsampler.pyg.negatives import UniformNegatives, is_uniform
from hopsampler.pyg.structure import read_structure
from hopsampler.sampling import neighbor
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT, spec_of
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.by_spec import sampler_of
from hopsampler.sampling.links import edges_to_exclude
from hopsampler.sampling.reverse_types import reverse_type
from hopsampler.sampling.seeds import Seeds, read_seeds
from hopsampler.sampling.spec import NEIGHBOR

# Setting one of these changes the next batch, as it does in PyG.
_OPTIONS = (
    "num_neighbors",
    "replace",
    "subgraph_type",
    "disjoint",
    "temporal_strategy",
    "keep_orig_edges",
    "exclude",
    "reverse_types",
    "algorithm",
)


class SeedContext(NamedTuple):
    """What `complete` adds to a sampler's output."""

    metadata: tuple[Any, ...]
    num_links: int | None = None
    # In a disjoint batch of links, PyG numbers the sources' subgraphs first, and the kernels go by the types' names.
    subgraph_shift: int = 0
    num_subgraphs: int = 0


class NeighborSampler(BaseSampler):  # type: ignore[misc]
    """Replaces `torch_geometric.sampler.NeighborSampler`, in `NodeLoader`, `LinkLoader` and what builds on them.

    It copies the edges, weights and times of `data`. Each batch takes its random key from torch's generator.
    `algorithm`, `exclude`, `reverse_types`, `device` and `placement` are additions. See docs/how-to/drop-in.md.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: Any = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: str = "forward",
        *,
        algorithm: str = NEIGHBOR,
        exclude: str | None = None,
        reverse_types: Any = None,
        device: Any = None,
        placement: str | None = None,
    ) -> None:
        # Both are only hints. The edges are always sorted, and are shared when another process needs them.
        flag("is_sorted", is_sorted)
        flag("share_memory", share_memory)
        self.sample_direction = one_of("sample_direction", sample_direction, ("forward", "backward"))
        self._is_backward = sample_direction == "backward"
        if self._is_backward and (time_attr or exclude):
            raise InputError("backward sampling takes neither time_attr nor exclude: leave them out")
        self.graph, self._id_dtype = read_structure(data, weight_attr, time_attr, self._is_backward)
        self.is_hetero = self.graph.typed
        self.is_temporal = time_attr is not None
        self._is_weighted = weight_attr is not None
        self._device_arguments = {"device": device, "placement": placement}

        self.node_types = list(self.graph.node_types) if self.is_hetero else [None]
        self.edge_types: Any = [self._oriented(name) for name in self.graph.edge_types] if self.is_hetero else [None]
        self.num_nodes: Any = dict(self.graph.schema.num_nodes) if self.is_hetero else self.graph.num_nodes
        self.num_neighbors = num_neighbors
        self.replace = replace
        self.subgraph_type: Any = subgraph_type if flag("directed", directed) else "induced"
        self.disjoint = flag("disjoint", disjoint) or self.is_temporal
        self.temporal_strategy = temporal_strategy
        self.keep_orig_edges = False
        self.algorithm = algorithm
        self.exclude = exclude
        self.reverse_types = reverse_types
        self._natives: dict[int, neighbor.NeighborSampler]  # by their number of threads
        self.native.prepare(self.no_seeds())

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "subgraph_type":
            value = SubgraphType(one_of(name, getattr(value, "value", value), [each.value for each in SubgraphType]))
        elif name == "num_neighbors" and not isinstance(value, NumNeighbors):
            value = _as_num_neighbors(value)
        if name in _OPTIONS:
            super().__setattr__("_natives", {})
        super().__setattr__(name, value)

    def _oriented(self, edge_type: Any) -> Any:
        """From the user's edge type to the graph's, and back."""
        return edge_type[::-1] if self._is_backward else edge_type

    @property
    def native(self) -> neighbor.NeighborSampler:
        return self.native_with(threads=1)

    def native_with(self, threads: int) -> neighbor.NeighborSampler:
        """hopbench's sampler for the options as they are now."""
        natives = self._natives
        if not natives:
            natives[1] = self._build_native()
        if threads not in natives:
            natives[threads] = natives[1].with_threads(threads) if natives[1].device == "cpu" else natives[1]
        return natives[threads]

    def _build_native(self) -> neighbor.NeighborSampler:
        one_of("temporal_strategy", self.temporal_strategy, ("uniform", "last"))
        if self.temporal_strategy == "last" and not self.is_temporal:
            raise InputError("temporal_strategy='last' needs times: set time_attr")
        fanouts, self._num_hops = _read_num_neighbors(self.num_neighbors, self.edge_types if self.is_hetero else None)
        if isinstance(fanouts, dict):
            fanouts = {self._oriented(edge_type): per_hop for edge_type, per_hop in fanouts.items()}
        if self.reverse_types is not None and self.exclude != "reverse":
            raise InputError(
                "reverse_types only tells exclude='reverse' which edges to remove: set that, or leave it out"
            )
        self._resolved_reverses: dict[EdgeType, EdgeType | None] = {}
        subgraph = self.subgraph_type.value
        self.spec = spec_of(
            one_of("algorithm", self.algorithm, (NEIGHBOR, LABOR, LABOR_EXACT)),
            fanouts,
            replace=self.replace,
            weighted=self._is_weighted,
            temporal=self.temporal_strategy if self.is_temporal else None,
            disjoint=self.disjoint,
            subgraph=subgraph,
            exclude=self.exclude,
            reverse_types=self.reverse_types,
        )
        # PyG has its own rules for pairing edge types, and its own order of edges, so it does the mirroring itself.
        self._pyg_mirrors = subgraph == "bidirectional"
        spec = replace(self.spec, exclude=None, subgraph="directional" if self._pyg_mirrors else subgraph)
        native: neighbor.NeighborSampler = sampler_of(self.graph, spec, **self._device_arguments)
        return native.with_adjacent_rows()

    def sample_from_nodes(self, inputs: NodeSamplerInput) -> Any:
        return self.sample_request(self.request_nodes(inputs), random_key())

    def sample_from_edges(self, inputs: EdgeSamplerInput, neg_sampling: Any = None) -> Any:
        key = random_key()
        return self.sample_request(self.request_links(inputs, neg_sampling, key), key)

    def sample_request(self, request: Request, key: int) -> Any:
        native = self.native_with(1 if get_worker_info() else threads_for(num_workers=0))
        output = self.to_output(native.sample_validated(request.seeds, key))
        self.complete(output, request.context)
        return output

    # A batch is made in three steps, so that a loader can run the sampling and `to_output` in its workers.

    def no_seeds(self) -> Seeds:
        return self._read_seeds({} if self.is_hetero else [], None)

    def _read_seeds(self, nodes: Any, times: Any) -> Seeds:
        return read_seeds(self.graph, self.native.spec, nodes, times)

    def request_nodes(self, inputs: NodeSamplerInput) -> Request:
        nodes = plain(inputs.node)
        seeds = self._read_seeds(nodes if inputs.input_type is None else {inputs.input_type: nodes}, inputs.time)
        times = inputs.time
        if times is None and seeds.time is not None:  # the seeds' own
            times = torch.from_numpy(seeds.time)
        return Request(seeds, SeedContext((inputs.input_id, times)))

    def request_links(self, inputs: EdgeSamplerInput, neg_sampling: Any, key: int) -> Request:
        """PyG's own code turns the links into seed nodes, so every order and index is the same as in its batches."""
        recorded = []

        def record(nodes: Any, times: Any) -> Any:
            recorded.append(self._read_seeds(nodes, times))
            nothing = torch.empty(0, dtype=torch.int64, device="cpu")
            return SamplerOutput(nothing, nothing, nothing, None, {} if self.is_hetero else nothing)

        links = EdgeSamplerInput(
            inputs.input_id, plain(inputs.row), plain(inputs.col), inputs.label, inputs.time, inputs.input_type
        )
        is_disjoint = self.native.spec.disjoint
        with nullcontext() if torch.empty(0).is_cpu else torch.device("cpu"):  # PyG follows torch's default device
            if neg_sampling is None or is_uniform(neg_sampling):
                negatives = neg_sampling and UniformNegatives(neg_sampling, self.graph, links, key)
                layout = edge_sample(links, record, self.num_nodes, is_disjoint, None, negatives)
            else:
                with torch_seeded(key):
                    layout = edge_sample(links, record, self.num_nodes, is_disjoint, self.node_time, neg_sampling)
        (seeds,) = recorded
        link_type = links.input_type or EDGE
        if self.exclude:
            seeds = replace(seeds, excluded=self._excluded_edges(link_type, links))
        shift = len(seeds.lists[self.graph.schema.node_number(link_type[0])]) if link_type[0] > link_type[2] else 0
        return Request(seeds, SeedContext(layout.metadata, len(links.row), shift, len(seeds)))

    @cached_property
    def node_time(self) -> Any:
        times = {name: self.graph.node_times(name) for name in self.graph.node_types}
        tensors = {name: torch.from_numpy(values.copy()) for name, values in times.items() if values is not None}
        return (tensors or None) if self.is_hetero else tensors.get(NODE)

    def _excluded_edges(self, link_type: EdgeType, links: EdgeSamplerInput) -> Any:
        schema = self.graph.schema
        if link_type not in schema.edge_types:
            raise InputError(f"exclude needs links of one of the graph's edge types, not {link_type}: leave it out")
        src, dst = links.row.long().numpy(), links.col.long().numpy()
        directions = [(link_type, src, dst)]
        if self.exclude == "reverse":
            if link_type not in self._resolved_reverses:
                self._resolved_reverses[link_type] = reverse_type(schema, self.spec, link_type)
            if reverse := self._resolved_reverses[link_type]:
                directions.append((reverse, dst, src))
        return edges_to_exclude(schema, directions)

    def to_output(self, batch: Batch) -> Any:
        """The batch as PyG's sampler would return it, but for what `complete` adds."""
        fields = [batch.node, batch.row, batch.col, batch.edge, batch.batch]
        if self._id_dtype != torch.int64:
            fields = map_tensors(fields, lambda ids: ids.to(self._id_dtype))
        node, row, col, edge, subgraph_numbers = fields
        node_counts, edge_counts = batch.num_sampled_nodes, batch.num_sampled_edges
        if edge_counts is None:  # PyG then has no counts of nodes either
            node_counts = None
        elif not self._num_hops:
            node_counts, edge_counts = _first_counts(node_counts, 1), _first_counts(edge_counts, 0)
        if self._is_backward:
            row, col = col, row
            if self.is_hetero:
                row, col, edge, edge_counts = (
                    by_type and {self._oriented(name): values for name, values in by_type.items()}
                    for by_type in (row, col, edge, edge_counts)
                )
        output_class = HeteroSamplerOutput if self.is_hetero else SamplerOutput
        output = output_class(node, row, col, edge, subgraph_numbers, node_counts, edge_counts)
        return output.to_bidirectional(**self._mirror_arguments()) if self._pyg_mirrors else output

    def _mirror_arguments(self) -> dict[str, bool]:
        return {"keep_orig_edges": True} if self.keep_orig_edges else {}  # older releases lack the argument

    def complete(self, output: Any, context: SeedContext) -> None:
        output.metadata = context.metadata
        if context.num_links and output.batch is not None:
            output.batch = map_tensors(
                output.batch,
                lambda numbers: (numbers + context.subgraph_shift) % context.num_subgraphs % context.num_links,
            )


def _first_counts(counts: Any, number: int) -> Any:
    return {name: per_hop[:number] for name, per_hop in counts.items()} if isinstance(counts, dict) else counts[:number]


def _as_num_neighbors(fanouts: Any) -> NumNeighbors:
    try:
        return NumNeighbors(fanouts.tolist() if hasattr(fanouts, "tolist") else fanouts)
    except ValueError as error:
        raise InputError(f"num_neighbors does not fit the graph: {error}") from None


def _read_num_neighbors(num_neighbors: NumNeighbors, edge_types: list[EdgeType] | None) -> tuple[Any, int]:
    """Return the sampler's fanouts and the number of hops asked for. PyG allows zero hops, which become `[0]`."""
    fanouts = num_neighbors.values
    if isinstance(fanouts, dict):
        try:  # with a new object, because one caches its values for the first graph that it is used with
            fanouts = NumNeighbors(fanouts, num_neighbors.default).get_values(edge_types)
        except ValueError as error:
            raise InputError(f"num_neighbors does not fit the graph: {error}") from None
    per_hop: Any = next(iter(fanouts.values()), []) if isinstance(fanouts, dict) else fanouts
    num_hops = len(per_hop) if hasattr(per_hop, "__len__") else 1  # `Spec` rejects what is not a list
    return (fanouts if num_hops else [0]), num_hops
