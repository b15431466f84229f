"""The adapter for DGL's neighbor, LABOR and ShaDow samplers, `as_edge_prediction_sampler` and `DataLoader`.

GraphBolt's and DistDGL's adapters build on it. Types and attributes are under their aliases throughout.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, cast

from hopbench.backends.base import Setup
from hopbench.backends.common.peer import Peer
from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.peer_walker import NEAR_BY_REVERSE_EDGE
from hopbench.backends.common.torch_workers import UNPROMISED_WORKER_COUNTS, with_worker_transform, worker_options
from hopbench.backends.common.translation import PeerSeeds
from hopbench.backends.dgl.links import link_sampler
from hopbench.backends.dgl.manifest import IMPORT_VARIABLES
from hopbench.backends.dgl.release_differences import is_fused, takes_worker_init
from hopbench.backends.dgl.seeding import seed_dgl, seed_worker
from hopbench.backends.dgl.small_graphs import DglBatcher
from hopbench.backends.dgl.walks import DglWalker
from hopbench.oracle.conversion.dgl import read_layers, read_links, read_result
from hopbench.oracle.conversion.layers import Layer, blocks_of_layers, join_layers
from hopsampler.errors import MissingPeerError
from hopsampler.sampling.algorithms import LABOR
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.blocks import Block
from hopsampler.sampling.placement import GPU, PINNED


class DglSampler(PeerSampler):
    """A result is `(input nodes, seeds, blocks)` or, for links, `(input nodes, pair graph, [negatives,] blocks)`.

    For an induced subgraph, one graph takes the place of the blocks.
    """

    _labor_sampler: Any = None  # DGL's, once it is built

    def gains_from_int32(self) -> bool:
        import dgl

        return self.spec.algorithm == LABOR or not Dgl.needs_int64(self.setup, dgl.__version__)

    def heterograph(self) -> Any:
        """The graph's structure, with no features or attributes."""
        import dgl

        return dgl.heterograph(self.edge_tensors(), self.node_counts())

    @cached_property
    def _graph(self) -> Any:
        # Build exactly the sparse formats that the work needs now, so that workers build none.
        graph = self.heterograph()
        if self.spec.by_hop and not self.link_type:
            graph = graph.formats("csc")
        graph.create_formats_()
        for node_type, data in self.node_data().items():
            graph.nodes[node_type].data.update(data)
        for edge_type, data in self.edge_data().items():
            graph.edges[edge_type].data.update(data)
        for edge_type, weights in self.weight_tensors().items():
            graph.edges[edge_type].data["weight"] = weights
        return graph.to(self.setup.device) if self.setup.place.graph == GPU else graph

    def _dgl_fanouts(self) -> list[Any]:
        """DGL lists the outermost hop first. A hop is one number if all edge types agree, and otherwise a dict."""
        hops = []
        for hop in reversed(range(self.spec.num_hops)):
            by_type = {edge_type: fanouts[hop] for edge_type, fanouts in self.fanouts.items()}
            types_differ = len(set(by_type.values())) > 1
            hops.append(by_type if types_differ else next(iter(by_type.values())))
        return hops

    def _dataloading(self) -> Any:
        """The module that has the samplers and the loader."""
        import dgl

        return dgl.dataloading

    def _worker_options(self) -> dict[str, Any]:
        seed = partial(seed_worker, labor_sampler=self._labor_sampler)
        return worker_options(self.setup, worker_init=seed if self.setup.tuned else None)

    def _node_sampler(self, prefetch: bool) -> Any:
        """With `prefetch`, the sampler tells DGL's loader which features and attributes to gather."""
        node_names, edge_names = {}, {}
        if prefetch:
            for node_type, node_alias in self.node_aliases.items():
                if arrays := self.node_arrays(node_type):
                    node_names[node_alias] = list(arrays)
            for edge_type, edge_alias in self.edge_aliases.items():
                if arrays := self.edge_arrays(edge_type):
                    edge_names[edge_alias] = list(arrays)
        prefetched = {"prefetch_node_feats": node_names or None, "prefetch_edge_feats": edge_names or None}
        if self.spec.algorithm == LABOR:
            return self._new_labor_sampler(prefetched)
        dataloading = self._dataloading()
        sampler_class = dataloading.NeighborSampler if self.spec.by_hop else dataloading.ShaDowKHopSampler
        prob = "weight" if self.spec.weighted else None
        return sampler_class(self._dgl_fanouts(), replace=self.spec.replace, prob=prob, **prefetched)

    def _new_labor_sampler(self, prefetched: dict[str, Any]) -> Any:
        """It takes its first random seed from DGL's generator."""
        if not self.spec.by_hop:
            raise MissingPeerError("dgl has no induced subgraphs under LABOR")
        self._labor_sampler = self._dataloading().LaborSampler(self._dgl_fanouts(), **prefetched)
        return self._labor_sampler

    @cached_property
    def _bare_sampler(self) -> Any:
        return self._node_sampler(prefetch=False)

    def _sampler_and_inputs(self, node_sampler: Any, batches: Sequence[PeerSeeds]) -> tuple[Any, list[Any]]:
        """The sampler for this kind of seeds, and every batch's seeds as it takes them. Also pins the graph."""
        if self.link_type:
            sampler, inputs = link_sampler(self, self._graph, node_sampler, batches)
        elif len(self.node_aliases) > 1:
            sampler, inputs = node_sampler, [seeds.ids for seeds in batches]
        else:
            sampler, inputs = node_sampler, [next(iter(seeds.ids.values())) for seeds in batches]
        if self.setup.place.graph == PINNED:  # last, because a pinned graph takes no more data, such as link labels
            self._graph.pin_memory_()
        return sampler, self.to_sampling_device(inputs)

    def seed(self, key: int) -> None:
        super().seed(key)
        seed_dgl(key, self._labor_sampler)

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        graph = self._graph
        sampler, inputs = self._sampler_and_inputs(self._bare_sampler, batches)
        return lambda: (sampler.sample(graph, seeds) for seeds in inputs)

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        import dgl

        sampler, (inputs,) = self._sampler_and_inputs(self._node_sampler(prefetch=True), [seeds])
        options = self._worker_options()
        options["use_ddp"] = self.setup.shard
        if self.setup.place.uses_gpu:  # for a graph on the CPU, DGL then pins and copies in a thread, on a side stream
            options["device"] = self.setup.device
            options["use_uva"] = self.setup.place.graph == PINNED
        late_worker_init = None if takes_worker_init(dgl.__version__) else options.pop("worker_init_fn", None)
        loader = self._dataloading().DataLoader(
            self._graph, inputs, sampler, batch_size=self.setup.batch_size, **options
        )
        if late_worker_init:
            loader.worker_init_fn.func = late_worker_init  # where DGL's own wrapper would have put it
        return cast(Iterable[Any], with_worker_transform(loader, self.setup))

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        """The layers, starting at the seeds, and the data that was gathered for the last layer's sources."""
        blocks = result[-1]
        self._note_kernel(blocks[0])
        return read_layers(blocks, self.gathered)

    def _note_kernel(self, input_block: Any) -> None:
        if self.spec.algorithm == LABOR:
            self.peer.kernels.add("sample_labors")
            return
        # Only the fused sampler builds a block's CSC index itself. The other one goes through an edge list.
        was_fused = any("csc" in input_block[edge_type].formats()["created"] for edge_type in self.fanouts)
        self.peer.kernels.add("sample_neighbors_fused" if was_fused else "sample_neighbors")

    def to_blocks(self, result: Any) -> tuple[list[Block], dict[str, Any]]:
        layers, node_data = self._layers(result)
        features = {node_type: data["x"] for node_type, data in node_data.items() if "x" in data}
        return blocks_of_layers(layers), features

    def to_batch(self, result: Any) -> Batch:
        if self.spec.by_hop:
            batch = join_layers(*self._layers(result))
        else:
            self.peer.kernels.add("ShaDowKHopSampler")
            batch = read_result(result, self.gathered, links=False)
        if self.link_type:
            read_links(batch, result[1:-1], label="label")
        return self.finish(batch)


class DglPeer(Peer):
    """What DGL, GraphBolt and DistDGL have in common."""

    frontiers = ("all",)
    shards = True
    unpromised: ClassVar = {
        **UNPROMISED_WORKER_COUNTS,
        "seed-order": "each worker takes a contiguous range of the seeds, as in torch's iterable datasets",
        "thread-counts": "each thread has a random stream of its own",
    }

    def __init__(self) -> None:
        for name, value in IMPORT_VARIABLES.items():
            os.environ.setdefault(name, value)
        super().__init__()


class Dgl(DglPeer):
    name = "dgl"
    modules = ("dgl",)
    algorithms = ("neighbor", "labor", "walk")
    abilities = (
        "weighted",
        "induced",
        "links",
        "triplet",
        "strict-binary",
        "exclude",
        "whole",
        "attributes",
        "weighted-walks",
        "node2vec",
        "metapaths",
    )
    placements = ("cpu", "cpu-to-cuda", "pinned", "cuda")  # a DGL graph keeps its features on its own device
    gpu_abilities = ("weighted", "induced", "links", "triplet", "exclude", "attributes", "weighted-walks", "metapaths")
    int32_threads = 1
    walker_class = DglWalker
    sampler_class = DglSampler
    batcher_class = DglBatcher
    unpromised: ClassVar = DglPeer.unpromised | {"strict-negatives": "it is documented to return fewer at times"}
    differences: ClassVar = {
        "repeated-seeds": "its default, fused sampler is documented to need distinct seeds",
        "node2vec-directed": NEAR_BY_REVERSE_EDGE,
    }

    @staticmethod
    def needs_int64(setup: Setup, version: str) -> bool:
        """Whether this release of DGL would return out-of-range edges for int32 ids. The tuning template asks too."""
        threads = 1 if setup.workers else setup.threads  # torch gives each worker one thread
        return is_fused(version, threads) and not setup.place.samples_on_gpu

    takes_worker_init = staticmethod(takes_worker_init)  # for the tuning template
