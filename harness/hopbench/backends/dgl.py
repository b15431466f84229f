"""DGL's `NeighborSampler`, `ShaDowKHopSampler`, `as_edge_prediction_sampler` and `DataLoader`."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, cast

from hopbench.backends.dgl_links import link_sampler
from hopbench.backends.layers import Layer, blocks_of_layers, join_layers
from hopbench.backends.peer import Peer
from hopbench.backends.peer_sampler import PeerSampler, with_worker_step, worker_options
from hopbench.backends.small_graphs import DglBatcher
from hopbench.backends.translation import Given
from hopbench.sampling.batch import Batch
from hopbench.sampling.blocks import Block
from hopbench.sampling.placement import GPU, PINNED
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
        is_fused = self.setup.threads > 1 and not self.setup.workers  # torch gives each worker one thread
        return not is_fused or self.setup.place.samples_on_gpu

    def heterograph(self) -> Any:
        import dgl

        return dgl.heterograph(self.edge_tensors(), self.node_counts())

    @cached_property
    def _graph(self) -> Any:
        # With just the formats that the work needs built now, workers build none.
        graph = self.heterograph()
        if self.spec.by_hop and not self.link_type:
            graph = graph.formats("csc")
        graph.create_formats_()
        for name, rows in self.node_rows().items():
            graph.nodes[name].data.update(rows)
        for kind, rows in self.edge_rows().items():
            graph.edges[kind].data.update(rows)
        for kind, weights in self.weight_tensors().items():
            graph.edges[kind].data["weight"] = weights
        return graph.to(self.setup.device) if self.setup.place.graph == GPU else graph

    def _node_sampler(self, prefetch: bool) -> Any:
        import dgl

        # DGL lists fanouts from the outermost hop inwards.
        hops = [{kind: own[hop] for kind, own in self.fanouts.items()} for hop in reversed(range(self.spec.num_hops))]
        fanouts = [hop if len(set(hop.values())) > 1 else next(iter(hop.values())) for hop in hops]
        of_nodes = {theirs: list(self.node_arrays(name)) for name, theirs in self.node_names.items() if prefetch}
        of_edges = {theirs: list(self.edge_arrays(kind)) for kind, theirs in self.edge_names.items() if prefetch}
        sampler = dgl.dataloading.NeighborSampler if self.spec.by_hop else dgl.dataloading.ShaDowKHopSampler
        return sampler(
            fanouts,
            replace=self.spec.replace,
            prob="weight" if self.spec.weighted else None,
            prefetch_node_feats={name: own for name, own in of_nodes.items() if own} or None,
            prefetch_edge_feats={kind: own for kind, own in of_edges.items() if own} or None,
        )

    @cached_property
    def _bare_sampler(self) -> Any:
        return self._node_sampler(prefetch=False)

    def _with_inputs(self, sampler: Any, batches: Sequence[Given]) -> tuple[Any, list[Any]]:
        """The sampler for these seeds, and each batch of them as it takes it."""
        if self.link_type:
            sampler, inputs = link_sampler(self, self._graph, sampler, batches)
        else:
            inputs = [seeds.ids if len(self.node_names) > 1 else next(iter(seeds.ids.values())) for seeds in batches]
        if self.setup.place.graph == PINNED:  # last, since a pinned graph takes no more data
            self._graph.pin_memory_()
        return sampler, self.to_sampling_device(inputs)

    def seed(self, key: int) -> None:
        import dgl

        super().seed(key)
        dgl.seed(seed_for_dgl(key))

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        graph, (sampler, inputs) = self._graph, self._with_inputs(self._bare_sampler, batches)
        return lambda: (sampler.sample(graph, seeds) for seeds in inputs)

    def loader(self, seeds: Given) -> Iterable[Any]:
        import dgl

        sampler, (inputs,) = self._with_inputs(self._node_sampler(prefetch=True), [seeds])
        options = worker_options(self.setup, _seed_worker if self.setup.tuned else None)
        options["use_ddp"] = self.setup.shard
        if self.setup.place.uses_gpu:  # for a graph on the CPU, it then pins and copies in a thread, on a side stream
            options |= {"device": self.setup.device, "use_uva": self.setup.place.graph == PINNED}
        loader = dgl.dataloading.DataLoader(self._graph, inputs, sampler, batch_size=self.setup.batch_size, **options)
        return cast(Iterable[Any], with_worker_step(loader, self.setup))

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        """The layers, the seeds' first, and what was gathered for the last one's sources."""
        import dgl

        blocks, layers = result[-1], []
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
                    edge_rows={kind: self.gathered(block.edges[kind].data) for kind in self.fanouts},
                )
            )
        return layers, {name: self.gathered(blocks[0].srcnodes[name].data) for name in blocks[0].srctypes}

    def to_blocks(self, result: Any) -> tuple[list[Block], dict[str, Any]]:
        layers, rows = self._layers(result)
        return blocks_of_layers(layers), {name: own["x"] for name, own in rows.items() if "x" in own}

    def to_batch(self, result: Any) -> Batch:
        import torch

        batch = join_layers(*self._layers(result)) if self.spec.by_hop else self._induced(result)
        if self.link_type:
            kind, pair_graphs = self.edge_names[self.link_type], result[1:-1]
            index = torch.cat([torch.stack(own.edges(order="eid", etype=kind)) for own in pair_graphs], dim=1)
            label = pair_graphs[0].edges[kind].data.get("label")
            self.set_links(batch, index, pair_graphs[0].num_edges(kind), label)
        return self.named(batch)

    def _induced(self, result: Any) -> Batch:
        import dgl

        self.peer.kernels.add("ShaDowKHopSampler")
        seeds, graph = result[1], result[-1]
        nodes = {name: graph.nodes[name].data for name in graph.ntypes}
        ends = {kind: graph.edges(order="eid", etype=kind) for kind in self.fanouts}
        batch = Batch(
            node={name: store[dgl.NID].long() for name, store in nodes.items()},
            row={kind: own[0].long() for kind, own in ends.items()},
            col={kind: own[1].long() for kind, own in ends.items()},
            edge={kind: graph.edges[kind].data[dgl.EID].long() for kind in ends},
            x=None,
            num_sampled_nodes=None,
            num_sampled_edges=None,
            node_attrs={name: self.gathered(store) for name, store in nodes.items()},
            edge_attrs={kind: self.gathered(graph.edges[kind].data) for kind in ends},
        )
        if self.link_type:
            seeds = {name: range(seeds.num_nodes(name)) for name in nodes}
        by_type = seeds if isinstance(seeds, dict) else dict.fromkeys(nodes, seeds)
        self.count_seeds_only(batch, {name: len(ids) for name, ids in by_type.items()})
        return batch


class DglFamily(Peer):
    frontiers = ("all",)
    shards = True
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
    abilities = ("weighted", "induced", "links", "triplet", "strict-binary", "exclude", "whole", "attributes")
    placements = ("cpu", "cpu-to-cuda", "pinned", "cuda")  # its graph keeps its features on its own device
    gpu_abilities = ("weighted", "induced", "links", "triplet", "exclude", "attributes")
    sampler_class = DglSampler
    batcher_class = DglBatcher
    unpromised: ClassVar = DglFamily.unpromised | {"strict-negatives": "it is documented to return fewer at times"}
    differences: ClassVar = {"repeated-seeds": "its default, fused sampler is documented to need distinct seeds"}
