"""Batches of small graphs, by PyG's `DataLoader` and by DGL's `GraphDataLoader`."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.backends.peer_sampler import PeerSampler, with_worker_step, worker_options
from hopbench.backends.pyg_devices import pyg_pinning, pyg_prefetching
from hopbench.backends.translation import Given
from hopbench.graphs.arrays import Array, as_tensor
from hopbench.graphs.collection import GraphCollection, require_collection
from hopbench.sampling.batch import Batch, each_movable

# One graph: its node counts by type, its `(src, dst)` by type, and its attributes by type (None for its own) and name.
Member = tuple[dict[str, int], dict[Any, list[Any]], dict[Any, dict[str, Any]]]


class _ByValue(list[Any]):
    """The remedy for a data set that would cost spawned workers a descriptor for each of its tensors."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (pickle.dumps(list(self)),)


@dataclass(frozen=True)
class _Numbered:
    """A loader's batches, each with the numbers of the graphs that it should have. The graphs carry none."""

    loader: Iterable[Any]
    numbers: Sequence[Any]

    def __iter__(self) -> Iterator[Any]:
        return zip(self.loader, self.numbers, strict=True)


@dataclass(frozen=True)
class _Moved:
    """DGL's loader of graphs takes no device, so its users move each batch."""

    loader: Iterable[Any]
    device: str

    def __iter__(self) -> Iterator[Any]:
        return (each_movable(batch, lambda part: part.to(self.device)) for batch in self.loader)


def _numbers(seeds: Given) -> Any:
    return next(iter(seeds.ids.values()))


class _Batcher(PeerSampler):
    """The data set is a list of the framework's own graphs, which is the fastest form that it takes."""

    @property
    def collection(self) -> GraphCollection:
        return require_collection(self.graph)

    def delivered_parts(self, result: Any) -> Any:
        return result[0]

    def item(self, member: Member) -> Any:
        raise NotImplementedError

    def collate(self) -> Callable[[list[Any]], Any]:
        raise NotImplementedError

    def items(self, batches: Sequence[Given]) -> list[list[Any]]:
        numbers = [_numbers(seeds).tolist() for seeds in batches]
        made = {number: self.item(self._member(number)) for number in {each for own in numbers for each in own}}
        return [[made[number] for number in own] for own in numbers]

    def _member(self, number: int) -> Member:
        def rows(arrays: dict[str, Array], own: slice) -> dict[str, Any]:
            return {name: as_tensor(values[own].copy()) for name, values in arrays.items()}

        graphs, counts, edges = self.collection, {}, {}
        named = graphs.graph_attrs().values() if self.spec.features else ()
        own = {f"graph_{at}": values for at, values in enumerate(named)}
        attributes: dict[Any, Any] = {None: rows(own, slice(number, number + 1))}
        for name, theirs in self.node_names.items():
            first, end = graphs.node_starts(name)[number : number + 2].tolist()
            counts[theirs], attributes[theirs] = end - first, rows(self.node_arrays(name), slice(first, end))
        for kind, their_kind in self.edge_names.items():
            span = slice(*graphs.edge_starts(kind)[number : number + 2].tolist())
            ends = zip(graphs.edges(kind), kind[::2], strict=True)
            edges[their_kind] = [self.ids(ids[span] - graphs.node_starts(name)[number]) for ids, name in ends]
            attributes[their_kind] = rows(self.edge_arrays(kind), span)
        return counts, edges, attributes

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        collate, items = self.collate(), self.items(batches)
        numbers = list(map(_numbers, batches))
        return lambda: zip(map(collate, items), numbers, strict=True)

    def own_loader(self, data_set: list[Any], **options: Any) -> Iterable[Any]:
        raise NotImplementedError

    def loader(self, seeds: Given) -> Iterable[Any]:
        data_set = (_ByValue if self.setup.tuned else list)(self.items([seeds])[0])
        loader = self.own_loader(data_set, batch_size=self.setup.batch_size, **worker_options(self.setup, None))
        return _Numbered(loader, _numbers(seeds).split(self.setup.batch_size))

    def assembled(
        self, numbers: Any, whole: Any, sizes: dict[str, Any], edges: dict[Any, Any], stores: dict[Any, Any]
    ) -> Batch:
        """From the graphs' numbers and own attributes, their counts of nodes, their `(row, col)`, and each type's data.

        The frameworks keep no ids of nodes and edges. Those that they should have are filled in, and the
        oracle then holds the edges and the attributes to them.
        """
        import torch

        def runs(starts: Array) -> Any:
            pieces = [np.arange(starts[number], starts[number + 1]) for number in numbers.tolist()]
            return as_tensor(np.concatenate(pieces))

        graphs = self.collection
        named = graphs.graph_attrs() if self.spec.features else {}
        rows = {key: self.gathered(store) for key, store in stores.items()}
        batch = Batch(
            node={theirs: runs(graphs.node_starts(name)) for name, theirs in self.node_names.items()},
            row={kind: ends[0].long() for kind, ends in edges.items()},
            col={kind: ends[1].long() for kind, ends in edges.items()},
            edge={theirs: runs(graphs.edge_starts(kind)) for kind, theirs in self.edge_names.items()},
            x=None,
            num_sampled_nodes=None,
            num_sampled_edges=None,
            node_attrs={name: {key: own for key, own in rows[name].items() if "edge" not in key} for name in sizes},
            edge_attrs={kind: {key: own for key, own in rows[kind].items() if "edge" in key} for kind in edges},
            batch={name: torch.repeat_interleave(own.long()) for name, own in sizes.items()},
            graph=numbers.long(),
            ptr={name: torch.cat([own.new_zeros(1), own]).cumsum(0) for name, own in sizes.items()},
            graph_attrs={name: whole[f"graph_{at}"] for at, name in enumerate(named)},
        )
        return self.named(batch)


class PygBatcher(_Batcher):
    def item(self, member: Member) -> Any:
        import torch
        from torch_geometric.data import Data, HeteroData

        (counts, edges, attributes), data = member, HeteroData() if self.graph.typed else Data()
        for key, own in attributes.items():
            store = data[key] if self.graph.typed and key else data
            own |= {"num_nodes": counts[key]} if key in counts and "x" not in own else {}
            for name, value in (own | ({"edge_index": torch.stack(edges[key])} if key in edges else {})).items():
                setattr(store, name, value)
        return data

    def collate(self) -> Callable[[list[Any]], Any]:
        from torch_geometric.data import Batch as PygBatch

        collate: Callable[[list[Any]], Any] = PygBatch.from_data_list
        return collate

    def own_loader(self, data_set: list[Any], **options: Any) -> Iterable[Any]:
        from torch_geometric.loader import DataLoader

        loader = DataLoader(data_set, **options, **pyg_pinning(self.setup))
        return pyg_prefetching(with_worker_step(loader, self.setup), self.setup)

    def to_batch(self, result: Any) -> Batch:
        self.peer.kernels.add("Batch.from_data_list")
        data, numbers = result
        stores = {key: data[key] if self.graph.typed else data for key in (*self.node_counts(), *self.fanouts)}
        sizes = {name: stores[name].ptr.diff() for name in self.node_counts()}
        return self.assembled(numbers, data, sizes, {kind: stores[kind].edge_index for kind in self.fanouts}, stores)


class DglBatcher(_Batcher):
    def item(self, member: Member) -> Any:
        import dgl

        counts, edges, attributes = member
        graph = dgl.heterograph({kind: tuple(ends) for kind, ends in edges.items()}, counts)
        for key in (*counts, *edges):
            (graph.nodes if key in counts else graph.edges)[key].data.update(attributes[key])
        return (graph, {name: rows[0] for name, rows in attributes[None].items()}) if attributes[None] else graph

    def collate(self) -> Callable[[list[Any]], Any]:
        import dgl

        collate: Callable[[list[Any]], Any] = dgl.dataloading.GraphCollator().collate
        return collate

    def own_loader(self, data_set: list[Any], **options: Any) -> Iterable[Any]:
        import dgl

        loader: Iterable[Any] = with_worker_step(dgl.dataloading.GraphDataLoader(data_set, **options), self.setup)
        return _Moved(loader, self.setup.device) if self.setup.place.uses_gpu else loader

    def overwrite(self, result: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
        result[0].apply_nodes(lambda own: {"x": update(own.data["x"])}, nodes)

    def to_batch(self, result: Any) -> Batch:
        self.peer.kernels.add("dgl.batch")
        collated, numbers = result
        graph, whole = collated if isinstance(collated, list | tuple) else (collated, {})
        stores: dict[Any, Any] = {name: graph.nodes[name].data for name in self.node_counts()}
        stores |= {kind: graph.edges[kind].data for kind in self.fanouts}
        sizes = {name: graph.batch_num_nodes(name) for name in self.node_counts()}
        return self.assembled(numbers, whole, sizes, {kind: graph.edges(etype=kind) for kind in self.fanouts}, stores)
