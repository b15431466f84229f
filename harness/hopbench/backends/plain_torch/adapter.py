"""A baseline sampler in plain torch operations, for a GPU on which no peer is installed. It also runs on the CPU.

It is written for speed: a dense table relabels nodes without a sort, and Floyd's algorithm makes the cost of sampling
a node's neighbors independent of its degree.
"""

from functools import cached_property
from typing import Any

import numpy as np

from hopbench.backends.base import Backend, capabilities_of, requirements_of
from hopbench.schema.capabilities import missing_capability
from hopkernels import random_stream
from hopkernels.interface import SampledSubgraph, per_hop
from hopsampler.errors import InputError
from hopsampler.graph.arrays import as_tensor
from hopsampler.graph.graph import Graph, require_graph
from hopsampler.sampling.base import check_key
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.device import DevicePlacement
from hopsampler.sampling.packed_batch import PackedBatch
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import Spec, require_spec

# In a relabeling table, the entry of a node that is not in the batch. It is above every real index.
_UNSEEN = 2**62


class TorchSampler:
    def __init__(self, graph: Graph, spec: Spec, device_placement: DevicePlacement) -> None:
        placement = device_placement.placement
        needs = requirements_of(require_graph(graph), require_spec(spec), placement=placement.name)
        if missing := missing_capability(capabilities_of(PlainTorch), needs):
            raise InputError(f"plain-torch {missing}: use another backend or placement")
        self.graph, self.spec = graph, spec
        self.placement = placement.name
        self.device = device_placement.device
        self._device_placement = device_placement
        self._torch_device = device_placement.open().where if placement.uses_gpu else "cpu"
        self._fanouts = spec.fanouts_by_type(graph.schema)
        self._max_degrees = [int(graph.in_degrees(edge_type).max(initial=0)) for edge_type in graph.edge_types]

    def to(self, device: Any = None, placement: str | None = None) -> "TorchSampler":
        return TorchSampler(self.graph, self.spec, DevicePlacement.of_sampler(device, placement))

    @cached_property
    def _tensors(self) -> dict[str, Any]:
        """The graph's CSC index and its features, on the sampling device."""
        offsets, in_edges = self.graph.index()
        index = {"offsets": offsets, "source": in_edges["source"], "edge": in_edges["edge"]}
        arrays = {name: ids.astype(np.int64) for name, ids in index.items()}
        for name, rows in self.graph.contents.arrays.items():
            if self.spec.features and name.startswith("features/"):
                arrays[name] = rows.copy()
        return {name: as_tensor(values).to(self._torch_device) for name, values in arrays.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchSampler, (self.graph, self.spec, self._device_placement)

    def sample(self, seeds: Any, key: int = 0) -> Batch:
        import torch

        tensors, device = self._tensors, self._torch_device
        valid_seeds = read_seeds(self.graph, self.spec, *self._device_placement.seeds_to_host(seeds))
        if valid_seeds.relation is not None:
            raise InputError("plain-torch has no link seeds: use another backend")
        generator = torch.Generator(device).manual_seed(random_stream.fork(check_key("key", key), random_stream.DRAWS))
        nodes = [torch.from_numpy(ids.copy()).to(device) for ids in valid_seeds.lists]
        subgraph = self._expand(nodes, generator)
        features = {}
        for type_number, ids in enumerate(nodes):
            name = f"features/{type_number}"
            if name in tensors:
                features[name] = tensors[name].index_select(0, ids)
        return PackedBatch(subgraph, features, {"key": key}).unpack(self.graph.schema, self.spec)

    def _expand(self, nodes: list[Any], generator: Any) -> SampledSubgraph:
        """Sample every hop. `nodes` has the seeds of every node type, and is extended with the nodes reached."""
        import torch

        schema, tensors, device = self.graph.schema, self._tensors, self._torch_device
        # For every node type, a table from a node's id to its index in the batch.
        tables = [torch.full((count,), _UNSEEN, device=device) for count in schema.num_nodes.values()]
        for table, ids in zip(tables, nodes, strict=True):
            table.scatter_reduce_(0, ids, torch.arange(len(ids), device=device), "amin")
        # For every edge type, pieces of shape (3, edges) that hold row, col and edge id.
        edges = [[nodes[0].new_empty(3, 0)] for _ in schema.edge_types]
        # Running totals by type: of nodes before the seeds, after them and after every hop; of edges after every hop.
        node_totals = [[0] * len(nodes), [len(ids) for ids in nodes]]
        edge_totals = []

        for hop in range(self.spec.num_hops):
            frontier_starts = node_totals[0] if self.spec.frontier == "all" else node_totals[-2]
            frontier_ends = node_totals[-1]
            for type_number, (edge_type, fanouts) in enumerate(self._fanouts.items()):
                source, target = schema.node_number(edge_type[0]), schema.node_number(edge_type[2])
                frontier = nodes[target][frontier_starts[target] : frontier_ends[target]]
                index_rows = frontier + schema.offset_starts[type_number]
                if fanouts[hop] and len(index_rows):
                    col, positions = self._pick(index_rows, fanouts[hop], self._max_degrees[type_number], generator)
                    row, nodes[source] = _relabel(tensors["source"][positions], nodes[source], tables[source])
                    edge_ids = tensors["edge"][positions]
                    edges[type_number].append(torch.stack([row, col + frontier_starts[target], edge_ids]))
            node_totals.append([len(ids) for ids in nodes])
            edge_totals.append([sum(piece.shape[1] for piece in pieces) for pieces in edges])

        all_pieces = [nodes[0].new_empty(3, 0), *(piece for pieces in edges for piece in pieces)]
        return SampledSubgraph(
            torch.cat(nodes), torch.cat(all_pieces, dim=1), per_hop(node_totals[1:]), per_hop(edge_totals)
        )

    def _pick(self, index_rows: Any, fanout: int, max_degree: int, generator: Any) -> tuple[Any, Any]:
        """Choose in-edges. Returns every chosen edge's index into `index_rows`, and its position in the CSC index."""
        import torch

        device = index_rows.device
        starts = self._tensors["offsets"][index_rows]
        degrees = self._tensors["offsets"][index_rows + 1] - starts
        takes_all = fanout < 0 or (fanout >= max_degree and not self.spec.replace)
        if takes_all:
            col = torch.repeat_interleave(degrees)
            return col, (starts + degrees - degrees.cumsum(0))[col] + torch.arange(len(col), device=device)

        # From here on, tensors have one row per node and one column per draw.
        draws = torch.arange(fanout, device=device)
        degrees = degrees[:, None]
        uniform = torch.rand(len(index_rows), fanout, dtype=torch.float64, device=device, generator=generator)
        if self.spec.replace:
            offsets = (uniform * degrees).long()
            is_kept = (degrees > 0).expand(-1, fanout)
        else:
            # Floyd's algorithm: draw from 0 to a growing bound, and take the bound itself if the draw is a repeat.
            bounds = degrees - fanout + draws
            offsets = (uniform * (bounds + 1)).long()
            for draw in range(1, fanout):
                is_repeat = (offsets[:, :draw] == offsets[:, draw, None]).any(dim=1)
                offsets[:, draw] = torch.where(is_repeat, bounds[:, draw], offsets[:, draw])
            offsets = torch.where(degrees > fanout, offsets, draws)
            is_kept = draws < degrees
        col, kept_draws = is_kept.nonzero(as_tuple=True)
        return col, starts[col] + offsets[col, kept_draws]


def _relabel(sources: Any, nodes: Any, table: Any) -> tuple[Any, Any]:
    """The sources' indices in the batch, and the node list with the new ones appended in order of first appearance."""
    import torch

    # Every occurrence claims an index past the known nodes. The lowest claim wins, so only a new node's first one does.
    claims = torch.arange(len(nodes), len(nodes) + len(sources), device=sources.device)
    table.scatter_reduce_(0, sources, claims, "amin")
    new_nodes = sources[table[sources] == claims]
    table[new_nodes] = claims[: len(new_nodes)]
    return table[sources], torch.cat([nodes, new_nodes])


class PlainTorch(Backend):
    ordered = True
    placements = ("cpu", "cpu-to-cuda", "cuda")

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> TorchSampler:
        return TorchSampler(graph, spec, DevicePlacement())

    def proof(self) -> dict[str, Any]:
        return {"kernel": "torch's own operations"}
