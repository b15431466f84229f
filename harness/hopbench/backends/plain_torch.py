"""A baseline in plain torch operations, for a GPU on which no peer is installed. It also runs on the CPU.

It is written as one would for speed: a dense table relabels with no sort, and Floyd's method keeps hubs cheap.
"""

from functools import cached_property
from typing import Any

import numpy as np

from hopbench.backends.base import Backend, lacking, needs_of
from hopbench.errors import InputError, quote
from hopbench.graphs.arrays import as_tensor
from hopbench.graphs.graph import Graph, require_graph
from hopbench.sampling.base import check_key
from hopbench.sampling.batch import Batch
from hopbench.sampling.packed import Packed
from hopbench.sampling.seeds import read_seeds
from hopbench.sampling.site import Site
from hopbench.sampling.spec import Spec, require_spec
from hopkernels import stream
from hopkernels.problem import Drawn


class TorchSampler:
    def __init__(self, graph: Graph, spec: Spec, site: Site) -> None:
        if absent := lacking((), needs_of(require_graph(graph), require_spec(spec), links=False)):
            raise InputError(f"plain-torch has no {absent}: use another backend")
        if site.placement.name not in PlainTorch.placements:
            raise InputError(f"plain-torch has no placement {quote(site.placement.name)}: use 'cuda'")
        self.graph, self.spec, self._site = graph, spec, site
        self.placement, self.device = site.placement.name, site.device
        self._where = site.open().where if site.placement.uses_gpu else "cpu"
        self._fanouts = spec.fanouts_by_type(graph.schema)
        self._longest = [int(graph.in_degrees(kind).max(initial=0)) for kind in graph.edge_types]

    def to(self, device: Any = None, placement: str | None = None) -> "TorchSampler":
        return TorchSampler(self.graph, self.spec, Site.of_sampler(device, placement))

    @cached_property
    def _stored(self) -> dict[str, Any]:
        offsets, in_edges = self.graph.index()
        arrays = {"offsets": offsets, "source": in_edges["source"], "edge": in_edges["edge"]}
        arrays = {name: ids.astype(np.int64) for name, ids in arrays.items()}
        for name, rows in self.graph.contents.arrays.items():
            if self.spec.features and name.startswith("features/"):
                arrays[name] = rows.copy()
        return {name: as_tensor(values).to(self._where) for name, values in arrays.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchSampler, (self.graph, self.spec, self._site)

    def sample(self, seeds: Any, key: int = 0) -> Batch:
        import torch

        schema, stored, where = self.graph.schema, self._stored, self._where
        if (checked := read_seeds(self.graph, self.spec, *self._site.take_seeds(seeds))).relation is not None:
            raise InputError("plain-torch has no link seeds: use another backend")
        random = torch.Generator(where).manual_seed(stream.fork(check_key("key", key), stream.DRAWS))
        nodes = [torch.from_numpy(ids.copy()).to(where) for ids in checked.lists]
        tables = [torch.full((size,), 2**62, device=where) for size in schema.num_nodes.values()]
        for table, ids in zip(tables, nodes, strict=True):
            table.scatter_reduce_(0, ids, torch.arange(len(ids), device=where), "amin")
        edges = [[nodes[0].new_empty(3, 0)] for _ in schema.edge_types]
        node_totals, edge_totals = [[0] * len(nodes), [*map(len, nodes)]], []
        for hop in range(self.spec.num_hops):
            firsts, ends = node_totals[0 if self.spec.frontier == "all" else -2], node_totals[-1]
            for number, (kind, fanouts) in enumerate(self._fanouts.items()):
                source, target = schema.node_number(kind[0]), schema.node_number(kind[2])
                rows = nodes[target][firsts[target] : ends[target]] + schema.offset_starts[number]
                if fanouts[hop] and len(rows):
                    col, positions = self._pick(rows, fanouts[hop], self._longest[number], random)
                    row, nodes[source] = _relabel(stored["source"][positions], nodes[source], tables[source])
                    edges[number].append(torch.stack([row, col + firsts[target], stored["edge"][positions]]))
            node_totals.append([*map(len, nodes)])
            edge_totals.append([sum(piece.shape[1] for piece in own) for own in edges])
        pieces = [nodes[0].new_empty(3, 0), *(piece for own in edges for piece in own)]
        drawn = Drawn(torch.cat(nodes), torch.cat(pieces, dim=1), node_totals[1:], edge_totals)
        names = {f"features/{number}": ids for number, ids in enumerate(nodes)}
        gathered = {name: stored[name].index_select(0, ids) for name, ids in names.items() if name in stored}
        return Packed(drawn, gathered, {"key": key}).unpack(schema, self.spec)

    def _pick(self, rows: Any, fanout: int, longest: int, random: Any) -> tuple[Any, Any]:
        """For each edge that is taken, its row's place among `rows`, and its position in the index."""
        import torch

        starts = self._stored["offsets"][rows]
        degrees = self._stored["offsets"][rows + 1] - starts
        if fanout < 0 or (fanout >= longest and not self.spec.replace):
            col = torch.repeat_interleave(degrees)
            return col, (starts + degrees - degrees.cumsum(0))[col] + torch.arange(len(col), device=rows.device)
        numbers, degrees = torch.arange(fanout, device=rows.device), degrees[:, None]
        chances = torch.rand(len(rows), fanout, dtype=torch.float64, device=rows.device, generator=random)
        if self.spec.replace:
            offsets, kept = (chances * degrees).long(), (degrees > 0).expand(-1, fanout)
        else:
            tops = degrees - fanout + numbers
            offsets = (chances * (tops + 1)).long()
            for number in range(1, fanout):
                clashes = (offsets[:, :number] == offsets[:, number, None]).any(dim=1)
                offsets[:, number] = torch.where(clashes, tops[:, number], offsets[:, number])
            offsets, kept = torch.where(degrees > fanout, offsets, numbers), numbers < degrees
        col, number = kept.nonzero(as_tuple=True)
        return col, starts[col] + offsets[col, number]


def _relabel(sources: Any, nodes: Any, table: Any) -> tuple[Any, Any]:
    """The sources' indices, and the node list with the new ones added in order of first appearance."""
    import torch

    claims = torch.arange(len(nodes), len(nodes) + len(sources), device=sources.device)
    new = sources[table.scatter_reduce_(0, sources, claims, "amin")[sources] == claims]
    table[new] = claims[: len(new)]
    return table[sources], torch.cat([nodes, new])


class PlainTorch(Backend):
    ordered = True
    placements = ("cpu", "cpu-to-cuda", "cuda")

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> TorchSampler:
        return TorchSampler(graph, spec, Site())

    def proof(self) -> dict[str, Any]:
        return {"kernel": "torch's own operations"}
