"""Builds DGL's blocks from a hopbench batch, and gathers the features that a sampler asks to prefetch."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import dgl
import numpy as np
import torch
from dgl import graph_index, heterograph_index, utils
from dgl.heterograph import DGLBlock

from hopkernels.cpu.csc import fill_offsets
from hopsampler.dgl.structure import Structure, canonical_type
from hopsampler.drop_in.rows import RowGatherer, stamp_of
from hopsampler.errors import InputError, listing, quote
from hopsampler.sampling.batch import Batch

_ALL_FORMATS = ["coo", "csr", "csc"]


class Layers:
    """A batch's ids and sizes, in lists by DGL's type numbers. Hop 0 is that of the seeds."""

    def __init__(self, batch: Batch, structure: Structure) -> None:
        def by_number(field: Any, types: dict[Any, Any]) -> list[Any]:
            return [field[ours] for ours in types.values()] if structure.graph.typed else [field]

        self.nodes = by_number(batch.node, structure.node_types)
        self.rows, self.cols, self.edges = (
            by_number(field, structure.edge_types) for field in (batch.row, batch.col, batch.edge)
        )
        node_counts = by_number(batch.num_sampled_nodes, structure.node_types)
        self.node_ends = [list(accumulate(counts)) for counts in node_counts]
        edge_counts = by_number(batch.num_sampled_edges, structure.edge_types)
        self._edge_starts = [list(accumulate(counts, initial=0)) for counts in edge_counts]
        self.num_hops = len(node_counts[0]) - 1

    def edge_span(self, type_number: int, hop: int) -> slice:
        return slice(*self._edge_starts[type_number][hop : hop + 2])


class BlockBuilder:
    """As in DGL, a block has every attribute of the graph, and gathers one only when it is first used.

    It uses none of torch's parallel operations, whose OpenMP threads would keep spinning on the workers' cores.
    """

    def __init__(self, g: Any) -> None:
        self._g = g
        self._id_dtype = np.int32 if g.idtype == torch.int32 else np.int64
        num_types = len(g.ntypes)
        self._ends = [(g.ntypes.index(src), g.ntypes.index(dst)) for src, _, dst in g.canonical_etypes]
        sources, destinations = [src for src, _ in self._ends], [dst + num_types for _, dst in self._ends]
        self._metagraph = graph_index.from_coo(2 * num_types, sources, destinations, True)

    def __call__(self, layers: Layers) -> list[Any]:
        """The input layer's block comes first."""
        nodes = [self._as_ids(ids) for ids in layers.nodes]
        return [self._block(layers, nodes, hop) for hop in reversed(range(layers.num_hops))]

    def _as_ids(self, ids: torch.Tensor) -> torch.Tensor:
        return ids if self._id_dtype is np.int64 else torch.from_numpy(ids.numpy().astype(self._id_dtype))

    def _offsets(self, destinations: torch.Tensor, num_destinations: int) -> torch.Tensor:
        """A hop's edges are ordered by destination, which is the CSC form that message passing reads."""
        offsets = np.zeros(num_destinations + 1, self._id_dtype)
        fill_offsets(destinations.numpy(), offsets)
        return torch.from_numpy(offsets)

    def _block(self, layers: Layers, nodes: list[torch.Tensor], hop: int) -> Any:
        g = self._g
        num_sources = [ends[hop + 1] for ends in layers.node_ends]
        num_destinations = [ends[hop] for ends in layers.node_ends]
        relations, edge_frames = [], []
        for number, (src, dst) in enumerate(self._ends):
            span = layers.edge_span(number, hop)
            offsets = self._offsets(layers.cols[number][span], num_destinations[dst])
            sources = self._as_ids(layers.rows[number][span])
            in_order = sources.new_empty(0)
            relations.append(
                heterograph_index.create_unitgraph_from_csr(
                    2, num_sources[src], num_destinations[dst], offsets, sources, in_order, _ALL_FORMATS, transpose=True
                )
            )
            edge_frames.append(_subframe(g._edge_frames[number], self._as_ids(layers.edges[number][span]), dgl.EID))
        node_frames = [
            _subframe(frame, ids[:count], dgl.NID)
            for counts in (num_sources, num_destinations)
            for frame, ids, count in zip(g._node_frames, nodes, counts, strict=True)
        ]
        sizes = utils.toindex(num_sources + num_destinations, "int64")
        index = heterograph_index.create_heterograph_from_relations(self._metagraph, relations, sizes)
        return DGLBlock(index, (g.ntypes, g.ntypes), g.etypes, node_frames, edge_frames)


def _subframe(frame: Any, ids: torch.Tensor, id_name: str) -> Any:
    subframe = frame.subframe(ids)
    subframe[id_name] = ids
    return subframe


class Feature(NamedTuple):
    kind: str  # "input" for the first block's sources, "label" for the last block's destinations, or "edge"
    type_number: int
    name: str


def named_features(g: Any, kind: str, names: Any) -> Iterator[Feature]:
    """Read a `prefetch_` argument: a list of names or, on a heterogeneous graph, a dict of lists by type."""
    types, frames = (g.canonical_etypes, g._edge_frames) if kind == "edge" else (g.ntypes, g._node_frames)
    if names and not isinstance(names, Mapping):
        if len(types) != 1:
            raise InputError(f"features to prefetch need a type, as in {{{quote(types[0])}: {quote(names)}}}")
        names = {types[0]: names}
    for type_name, of_type in (names or {}).items():
        full_name = canonical_type(g, type_name) if kind == "edge" else type_name
        if full_name not in types:
            raise InputError(f"cannot prefetch for node type {quote(type_name)}: the graph has {listing(types)}")
        frame = frames[types.index(full_name)]
        for name in of_type:
            if name not in frame:
                raise InputError(f"cannot prefetch {quote(name)}: {quote(full_name)} has {listing(frame) or 'nothing'}")
            yield Feature(kind, types.index(full_name), name)


class Prefetched(NamedTuple):
    layers: Layers
    rows: list[Any] | None  # for each feature. None if the consumer must gather
    stamp: object


class Prefetcher:
    """Gathers a sampler's `prefetch_node_feats`, `prefetch_labels` and `prefetch_edge_feats`."""

    def __init__(self, g: Any, structure: Structure, features: list[Feature], threads: int) -> None:
        self.structure = structure
        self.features = features
        self._g = g
        self._rows = RowGatherer(threads)
        self._worker_rows = RowGatherer(1)

    def _values(self) -> list[torch.Tensor]:
        g = self._g
        return [
            (g._edge_frames if kind == "edge" else g._node_frames)[number][name] for kind, number, name in self.features
        ]

    def release_memory(self) -> None:
        self._rows.buffers.release()
        self._worker_rows.buffers.release()

    def in_thread(self, batch: Batch) -> Prefetched:
        layers, values = Layers(batch, self.structure), self._values()
        stamp = stamp_of(values)
        return Prefetched(layers, None if stamp is None else self._gather(layers, values, self._worker_rows), stamp)

    def in_consumer(self, result: Batch | Prefetched) -> tuple[Layers, list[Any]]:
        values = self._values()
        if isinstance(result, Prefetched) and result.rows is not None and result.stamp == stamp_of(values):
            return result.layers, result.rows
        layers = result.layers if isinstance(result, Prefetched) else Layers(result, self.structure)
        return layers, self._gather(layers, values, self._rows)

    def _gather(self, layers: Layers, all_values: list[torch.Tensor], gatherer: RowGatherer) -> list[Any]:
        gathered = []
        for (kind, number, name), values in zip(self.features, all_values, strict=True):
            ids = layers.edges[number] if kind == "edge" else layers.nodes[number]
            gathered.append(
                gatherer.select(name, values, ids[: layers.node_ends[number][0]] if kind == "label" else ids)
            )
        return gathered

    def store(self, blocks: list[Any], layers: Layers, gathered: list[Any]) -> None:
        for (kind, number, name), rows in zip(self.features, gathered, strict=True):
            if kind == "input":
                blocks[0]._node_frames[number][name] = rows
            elif kind == "label":
                blocks[-1]._node_frames[len(layers.nodes) + number][name] = rows
            else:
                for hop, block in enumerate(reversed(blocks)):
                    block._edge_frames[number][name] = rows[layers.edge_span(number, hop)]
