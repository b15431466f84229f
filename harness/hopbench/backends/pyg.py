"""PyG, on either of its kernels: pyg-lib and torch-sparse."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

from hopbench.backends.peer import Peer, PeerSampler, worker_options
from hopbench.errors import InputError
from hopbench.sampling.batch import Batch


def _choose_kernel(pyg_lib: bool, _worker: int = 0) -> None:
    """PyG has no argument for this: it takes pyg-lib whenever this flag says that it is installed."""
    import torch_geometric.typing

    torch_geometric.typing.WITH_PYG_LIB = pyg_lib


class PygSampler(PeerSampler):
    @cached_property
    def _data(self) -> Any:
        import torch
        from torch_geometric.data import Data, HeteroData

        data = HeteroData() if self.graph.typed else Data()
        features = self.feature_tensors()
        for name, count in self.node_counts().items():
            store = data[name] if self.graph.typed else data
            store.num_nodes = count
            if name in features:
                store.x = features[name]
        for kind, ends in self.edge_tensors().items():
            (data[kind] if self.graph.typed else data).edge_index = torch.stack(ends)
        return data

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        fanouts = self.fanouts if self.graph.typed else list(self.spec.fanouts)
        return {"data": self._data, "num_neighbors": fanouts, "replace": self.spec.replace}

    @cached_property
    def _sampler(self) -> Any:
        from torch_geometric.sampler import NeighborSampler

        return NeighborSampler(**self._arguments)

    def _one_type(self, seeds: dict[str, Any]) -> tuple[str | None, Any]:
        if len(seeds) != 1:
            raise InputError("PyG takes seeds of one node type at a time: sample each type on its own")
        ((name, ids),) = seeds.items()
        return name if self.graph.typed else None, ids

    def seed(self, key: int) -> None:
        import torch

        torch.manual_seed(key)

    def bare(self, batches: Sequence[dict[str, Any]]) -> Callable[[], Iterable[Any]]:
        from torch_geometric.sampler import NodeSamplerInput

        sampler, order = self._sampler, self._sampler.edge_permutation
        inputs = [NodeSamplerInput(None, ids, input_type=name) for name, ids in map(self._one_type, batches)]

        def epoch() -> Iterator[Any]:
            _choose_kernel(self.peer.name == "pyg-lib")
            for seeds in inputs:
                out = sampler.sample_from_nodes(seeds)
                out.edge = (
                    {kind: order[kind][ids] for kind, ids in out.edge.items()} if seeds.input_type else order[out.edge]
                )
                yield out, seeds

        return epoch

    def loader(self, seeds: dict[str, Any]) -> Iterable[Any]:
        from torch_geometric.loader import NeighborLoader

        name, ids = self._one_type(seeds)
        choose = partial(_choose_kernel, self.peer.name == "pyg-lib")
        inputs = {"input_nodes": (name, ids) if name else ids, "batch_size": self.setup.batch_size}
        loader: Iterable[Any] = NeighborLoader(**self._arguments, **inputs, **worker_options(self.setup, choose))
        choose()
        return loader

    def to_batch(self, result: Any) -> Batch:
        batch, seeds = self._from_output(*result) if isinstance(result, tuple) else self._from_data(result)
        counted = all(counts is not None for counts in batch.num_sampled_edges.values())
        self.peer.kernels.add("pyg-lib" if counted else "torch-sparse")  # only pyg-lib gives counts
        if not counted:
            self._count_hops(batch, seeds)
        return self.named(batch)

    def _from_output(self, out: Any, seeds: Any) -> tuple[Batch, dict[str, int]]:
        def by_type(value: Any, names: Iterable[Any]) -> dict[Any, Any]:
            return value if isinstance(value, dict) else dict.fromkeys(names, value)

        names = list(self.node_names.values())
        node, node_counts = (by_type(value, names) for value in (out.node, out.num_sampled_nodes))
        row, col, edge, counts = (
            by_type(value, self.fanouts) for value in (out.row, out.col, out.edge, out.num_sampled_edges)
        )
        return Batch(node, row, col, edge, {}, node_counts, counts), {seeds.input_type or names[0]: len(seeds.node)}

    def _from_data(self, data: Any) -> tuple[Batch, dict[str, int]]:
        nodes = {name: data[name] if self.graph.typed else data for name in self.node_names.values()}
        edges = {kind: data[kind] if self.graph.typed else data for kind in self.fanouts}
        batch = Batch(
            node={name: store.n_id for name, store in nodes.items()},
            row={kind: store.edge_index[0] for kind, store in edges.items()},
            col={kind: store.edge_index[1] for kind, store in edges.items()},
            edge={kind: store.e_id for kind, store in edges.items()},
            x={name: store.x for name, store in nodes.items() if "x" in store},
            num_sampled_nodes={name: store.get("num_sampled_nodes") for name, store in nodes.items()},
            num_sampled_edges={kind: store.get("num_sampled_edges") for kind, store in edges.items()},
        )
        return batch, {name: store.batch_size for name, store in nodes.items() if "batch_size" in store}

    def _count_hops(self, batch: Batch, seeds: dict[str, int]) -> None:
        """torch-sparse gives no counts, but numbers nodes as it meets them, so a hop's edges end at earlier nodes."""
        batch.num_sampled_nodes = {name: [seeds.get(name, 0)] for name in batch.node}
        batch.num_sampled_edges = {kind: [] for kind in batch.edge}
        for _ in range(self.spec.num_hops):
            known = {name: sum(counts) for name, counts in batch.num_sampled_nodes.items()}
            reached = dict(known)
            for kind, counts in batch.num_sampled_edges.items():
                sources = batch.row[kind][batch.col[kind] < known[kind[2]]]
                counts.append(len(sources) - sum(counts))
                reached[kind[0]] = max(reached[kind[0]], int(sources.max()) + 1 if len(sources) else 0)
            for name, counts in batch.num_sampled_nodes.items():
                counts.append(reached[name] - known[name])


class _Pyg(Peer):
    frontiers = ("new",)
    sampler_class = PygSampler
    unpromised: ClassVar = {
        "worker-counts": "each worker has a random stream of its own, as in any torch DataLoader",
        "mixed-seeds": "a batch's seeds are of one node type",
    }


class PygLib(_Pyg):
    name = "pyg-lib"
    modules = ("pyg_lib", "torch_geometric")


class TorchSparse(_Pyg):
    name = "torch-sparse"
    modules = ("torch_sparse", "torch_geometric")
