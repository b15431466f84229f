"""The adapter for DGF's in-memory sampler, which gives one subgraph per seed, and no edge ids."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hopbench.backends.common.peer import Peer
from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.common.translation import PeerSeeds
from hopbench.backends.dgf.subgraphs import NODE_IDS, join_subgraphs
from hopkernels import random_stream
from hopsampler.errors import MissingPeerError
from hopsampler.sampling.batch import Batch

_NODES, _EDGES = "nodes", "edges"


class DgfSampler(PeerSampler):
    """A result is a list of `InMemoryGraph`s."""

    _key = 0

    def seed(self, key: int) -> None:
        """DGF takes its seed only when it builds its index, so that is built again."""
        self._key = key
        vars(self).pop("_sampler", None)
        _ = self._sampler

    @cached_property
    def _sampler(self) -> Any:
        import dgf
        from dgf.src.sampling.config import PlanEdge, PlanNode, SamplingPlan

        if self.spec.replace:
            raise MissingPeerError("dgf samples with replacement only as trees")
        rows = {alias: values.copy() for alias, values in self.node_arrays(None).items()}
        graph = dgf.data.InMemoryGraph(
            node_sets={_NODES: dgf.data.InMemoryNodeSet(self.graph.num_nodes, rows)},
            edge_sets={_EDGES: dgf.data.InMemoryEdgeSet(np.array(self.graph.edges(), np.int64))},
        )
        schema = dgf.data.GraphSchema({_NODES: dgf.data.NodeSchema()}, {_EDGES: dgf.data.EdgeSchema(_NODES, _NODES)})
        step = PlanNode(_NODES, [])
        for fanout in reversed(self.spec.fanouts):
            step = PlanNode(_NODES, [PlanEdge(_EDGES, reversed=True, node=step, hop_width=fanout)])
        return dgf.sampling.create_sampler(
            graph,
            SamplingPlan(step, multi_visit=False),
            schema,
            num_threads=self.setup.threads if self.setup.threads > 1 else 0,  # with 0, the caller samples
            return_features=bool(rows),
            return_node_idxs=True,
            seed=1 + (random_stream.fork(self._key, random_stream.DRAWS) >> 34),  # it takes 31 bits
        )

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        inputs = [ids.numpy() for seeds in batches for ids in seeds.ids.values()]
        return lambda: map(self._sampler.sample, inputs)

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        """DGF has no loader with workers. Its sampler gathers the features itself."""
        (ids,) = seeds.ids.values()
        return _Epochs(self.bare([PeerSeeds({_NODES: part}) for part in ids.split(self.setup.batch_size)]))

    def to_batch(self, result: Any) -> Batch:
        self.peer.kernels.add("in_memory_sampler")
        node_sets = [subgraph.node_sets[_NODES].features for subgraph in result]
        batch = join_subgraphs(
            [features[NODE_IDS] for features in node_sets],
            [subgraph.edge_sets[_EDGES].adjacency for subgraph in result],
            {
                alias: [rows[:0], *(features[alias] for features in node_sets)]
                for alias, rows in self.node_arrays(None).items()
            },
            self.spec.fanouts,
            self._in_degrees,
        )
        return self.finish(batch)

    @cached_property
    def _in_degrees(self) -> Any:
        return self.graph.in_degrees()


class _Epochs:
    def __init__(self, start_epoch: Callable[[], Iterable[Any]]) -> None:
        self._start_epoch = start_epoch

    def __iter__(self) -> Any:
        return iter(self._start_epoch())


class Dgf(Peer):
    name = "dgf"
    modules = ("dgf",)
    frontiers = ("new",)
    start_methods = ()
    typed = False
    abilities = ("disjoint", "no-edge-ids")
    fixed_options: ClassVar = {"disjoint": True, "edge_ids": False}
    placements = ("cpu",)
    sampler_class = DgfSampler
