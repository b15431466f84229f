"""The workloads of `hopbench run`. docs/architecture.md says how to add one."""

from dataclasses import dataclass, field
from typing import Any

from hopbench.graphs import generators
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph
from hopbench.graphs.times import is_timed
from hopbench.sampling.spec import WHOLE, Negatives

_TRAINING_WIDTH = 64


@dataclass(frozen=True)
class Workload:
    options: dict[str, Any] = field(default_factory=dict)  # of its `Spec`
    seeds: str = "nodes"  # random "nodes", random edges as "links", "every node" in order, or random "graphs"
    fanouts: tuple[int, ...] | None = None  # where they are not the user's to choose
    trains: bool = False

    @property
    def any_frontier(self) -> bool:
        """Whether both frontier rules mean the same work, as they do with under two hops."""
        return self.fanouts is not None

    def misfit(self, graph: Graph, is_built_in: bool) -> str | None:
        """Why it cannot run on a graph, or None."""
        if self.seeds == "graphs" and not isinstance(graph, GraphCollection):
            return "it needs a collection of small graphs, such as a TU folder or molhiv-like"
        if self.options.get("weighted") and not is_built_in and not _has_weights(graph):
            return "it needs weights: choose their column with --weight"
        if self.options.get("temporal") and not is_built_in and not _has_times(graph):
            return "it needs times: choose their column with --time"
        return None

    def additions(self, graph: Graph) -> tuple[str, ...]:
        """The attributes that must be generated for it."""
        wanted = {
            "weight": self.options.get("weighted") and not _has_weights(graph),
            "time": self.options.get("temporal") and not _has_times(graph),
            "features": self.trains and all(graph.features(name) is None for name in graph.node_types),
        }
        return tuple(name for name, needed in wanted.items() if needed)


def with_generated(graph: Graph, additions: tuple[str, ...]) -> Graph:
    for name in additions:
        graph = generators.with_random(graph, name, _TRAINING_WIDTH)
    return graph


def _has_weights(graph: Graph) -> bool:
    return any(graph.weights(kind) is not None for kind in graph.edge_types)


def _has_times(graph: Graph) -> bool:
    return any(is_timed(graph, kind) for kind in graph.edge_types)


WORKLOADS = {
    "nodes": Workload(),
    # Keeping the source is the one rule for negatives that all the peers have.
    "links": Workload({"negatives": Negatives(1, "triplet")}, "links"),
    "links-binary": Workload({"negatives": Negatives(1, "binary")}, "links"),
    "links-strict": Workload({"negatives": Negatives(1, "binary", strict=True)}, "links"),
    "links-excluded": Workload({"negatives": Negatives(1, "triplet"), "exclude": "reverse"}, "links"),
    "weighted": Workload({"weighted": True}),
    "temporal": Workload({"temporal": "uniform"}),
    "temporal-last": Workload({"temporal": "last"}),
    # GraphBolt's temporal sampler drops ties, and merges no nodes.
    "temporal-tree": Workload({"temporal": "uniform", "strict_time": True, "subgraph": "tree"}),
    "disjoint": Workload({"disjoint": True}),
    "induced": Workload({"subgraph": "induced"}),
    "bidirectional": Workload({"subgraph": "bidirectional"}),
    "inference": Workload(seeds="every node", fanouts=(-1,)),
    "graphs": Workload({"subgraph": WHOLE}, "graphs", fanouts=()),
    "training": Workload(trains=True),
}
