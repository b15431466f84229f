"""DGL's `NeighborSampler` and `DataLoader`."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from hopbench.backends.layers import Layer, join_layers
from hopbench.backends.peer import Peer, PeerSampler, worker_options
from hopbench.sampling.batch import Batch
from hopkernels import stream


def seed_for_dgl(key: int) -> int:
    """DGL and GraphBolt take 31 bits, and add each thread's number to them."""
    return stream.fork(key, stream.DRAWS) >> 34


def _seed_worker(_worker: int) -> None:
    """The remedy for forked workers that share their parent's stream. Torch has given each its own seed."""
    import dgl
    import torch

    dgl.seed(seed_for_dgl(torch.initial_seed()))


class DglSampler(PeerSampler):
    def gains_from_int32(self) -> bool:
        """The fused sampler, which runs above one thread, returns edges out of range on an int32 graph."""
        return self.setup.threads == 1 or self.setup.workers > 0  # torch gives each worker one thread

    def heterograph(self) -> Any:
        import dgl

        return dgl.heterograph(self.edge_tensors(), self.node_counts())

    @cached_property
    def _graph(self) -> Any:
        graph = self.heterograph().formats("csc")  # sampling needs no other format, and workers then build none
        for name, rows in self.feature_tensors().items():
            graph.nodes[name].data["x"] = rows
        return graph

    def _new_sampler(self, prefetch: bool) -> Any:
        import dgl

        # DGL lists fanouts from the outermost hop inwards.
        hops = [{kind: own[hop] for kind, own in self.fanouts.items()} for hop in reversed(range(self.spec.num_hops))]
        fanouts = [hop if len(set(hop.values())) > 1 else next(iter(hop.values())) for hop in hops]
        features = {name: ["x"] for name in self._graph.ntypes if prefetch and "x" in self._graph.nodes[name].data}
        return dgl.dataloading.NeighborSampler(fanouts, replace=self.spec.replace, prefetch_node_feats=features or None)

    @cached_property
    def _sampler(self) -> Any:
        return self._new_sampler(prefetch=False)

    def _as_given(self, seeds: dict[str, Any]) -> Any:
        return seeds if len(self.node_names) > 1 else next(iter(seeds.values()))

    def seed(self, key: int) -> None:
        import dgl
        import torch

        torch.manual_seed(key)
        dgl.seed(seed_for_dgl(key))

    def bare(self, batches: Sequence[dict[str, Any]]) -> Callable[[], Iterable[Any]]:
        sampler, graph, inputs = self._sampler, self._graph, list(map(self._as_given, batches))
        return lambda: (sampler.sample(graph, seeds) for seeds in inputs)

    def loader(self, seeds: dict[str, Any]) -> Iterable[Any]:
        import dgl

        options = worker_options(self.setup, _seed_worker if self.setup.tuned else None)
        loader: Iterable[Any] = dgl.dataloading.DataLoader(
            self._graph,
            self._as_given(seeds),
            self._new_sampler(prefetch=True),
            batch_size=self.setup.batch_size,
            **options,
        )
        return loader

    def to_batch(self, result: Any) -> Batch:
        import dgl
        import torch

        blocks, layers = result[2], []
        # The fused sampler builds each block's index itself. The other goes through a list of edges.
        fused = any("csc" in blocks[0][kind].formats()["created"] for kind in self.fanouts)
        self.peer.kernels.add("sample_neighbors_fused" if fused else "sample_neighbors")
        for block in reversed(blocks):
            ends = {kind: block.edges(order="eid", etype=kind) for kind in self.fanouts}
            layers.append(
                Layer(
                    sources={name: block.srcnodes[name].data[dgl.NID] for name in block.srctypes},
                    destinations={name: block.dstnodes[name].data[dgl.NID] for name in block.dsttypes},
                    edges={kind: (*own, block.edges[kind].data.get(dgl.EID, own[0][:0])) for kind, own in ends.items()},
                )
            )
        stores = {name: blocks[0].srcnodes[name].data for name in blocks[0].srctypes}
        x = {name: store["x"] for name, store in stores.items() if torch.is_tensor(store.get("x"))}
        return self.named(join_layers(layers, x))


class DglFamily(Peer):
    frontiers = ("all",)
    unpromised: ClassVar = {
        "worker-counts": "each worker has a random stream of its own, as in any torch DataLoader",
        "seed-order": "each worker takes a run of the seeds, as in torch's iterable data sets",
        "thread-counts": "each thread has a random stream of its own",
    }

    def __init__(self) -> None:
        os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes its choice to the home folder
        super().__init__()


class Dgl(DglFamily):
    name = "dgl"
    modules = ("dgl",)
    sampler_class = DglSampler
    differences: ClassVar = {"repeated-seeds": "its default, fused sampler is documented to need distinct seeds"}
