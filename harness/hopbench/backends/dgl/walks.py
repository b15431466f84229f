"""The adapter for DGL's `random_walk` and `node2vec_random_walk`."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import Any

from hopbench.backends.common.peer_walker import PeerWalker
from hopbench.backends.dgl.seeding import seed_dgl, seed_worker
from hopsampler.errors import NoDeviceError
from hopsampler.sampling.placement import GPU, PINNED


def _traces(walk: Callable[..., Any], seeds: Any) -> Any:
    traces, _node_types = walk(seeds)
    return traces


class DglWalker(PeerWalker):
    def gains_from_int32(self) -> bool:
        return True

    def seed(self, key: int) -> None:
        super().seed(key)
        seed_dgl(key)

    def _worker_init(self) -> Callable[[int], None] | None:
        return seed_worker if self.setup.tuned else None

    def _graph(self) -> Any:
        import dgl

        edges, weights = self.edge_tensors(), self.weight_tensors()
        if self.spec.is_biased:  # with sorted rows, DGL finds a neighbor by binary search
            ((alias, (src, dst)),) = edges.items()
            order = (src.long() * self.graph.num_nodes + dst).argsort()
            edges, weights = {alias: (src[order], dst[order])}, {name: of[order] for name, of in weights.items()}
        graph = dgl.heterograph(edges, self.node_counts())
        for alias, values in weights.items():
            graph.edges[alias].data["weight"] = values
        graph = graph.formats("csr")
        graph.create_formats_()
        if self.setup.place.graph == PINNED:
            graph.pin_memory_()
        return graph.to(self.setup.device) if self.setup.place.graph == GPU else graph

    def _walk_function(self) -> Callable[[Any], Any]:
        from dgl import sampling

        spec, prob = self.spec, "weight" if self.spec.weighted else None
        if spec.is_biased:
            if self.setup.place.samples_on_gpu:
                raise NoDeviceError("dgl has no node2vec walks on a GPU")
            self.peer.kernels.add("node2vec_random_walk")
            return partial(
                sampling.node2vec_random_walk, self._graph(), p=spec.p, q=spec.q, walk_length=spec.length, prob=prob
            )
        self.peer.kernels.add("random_walk")
        steps: dict[str, Any] = {"length": spec.length}
        if spec.metapath:
            steps = {"metapath": [self.edge_aliases[name] for name in islice(cycle(spec.metapath), spec.length)]}
        return partial(_traces, partial(sampling.random_walk, self._graph(), prob=prob, **steps))
