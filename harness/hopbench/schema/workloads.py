"""The workloads of `hopbench run`: the kinds of sampling that can be timed."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hopsampler.sampling.algorithms import ALGORITHMS, LABOR, LABOR_EXACT, WALK
from hopsampler.sampling.spec import NEIGHBOR, WHOLE, Negatives

PLAIN_WORKLOAD, LABOR_WORKLOAD = "nodes", "labor"
_WITH_LABOR = (NEIGHBOR, LABOR, LABOR_EXACT)


@dataclass(frozen=True)
class Workload:
    options: dict[str, Any] = field(default_factory=dict)  # of its `Spec`
    # Random nodes, random edges as links, every node in order, or random graphs of a collection.
    seeds: Literal["nodes", "links", "every node", "graphs"] = "nodes"
    fanouts: tuple[int, ...] | None = None  # where they are not the user's to choose
    trains: bool = False
    # Those that can do this work. It runs by the first, unless `--algorithm` or a backend names another.
    algorithms: tuple[str, ...] = (NEIGHBOR,)

    @property
    def walks(self) -> bool:
        return self.algorithms == (WALK,)

    @property
    def may_skip_edge_ids(self) -> bool:
        return not self.walks and self.seeds != "graphs"

    def takes(self, algorithm: str) -> bool:
        """A backend's own algorithm may do any work that neighbor sampling does with the user's fanouts."""
        is_own = algorithm not in ALGORITHMS
        return algorithm in self.algorithms or (is_own and NEIGHBOR in self.algorithms and self.fanouts is None)

    @property
    def any_frontier(self) -> bool:
        """Whether both frontier rules mean the same work, as they do with fewer than two hops."""
        return self.fanouts is not None


WORKLOADS = {
    PLAIN_WORKLOAD: Workload(algorithms=_WITH_LABOR),
    # Keeping the source is the one rule for negatives that all the peers have.
    "links": Workload({"negatives": Negatives(1, "triplet")}, "links", algorithms=_WITH_LABOR),
    "links-binary": Workload({"negatives": Negatives(1, "binary")}, "links", algorithms=_WITH_LABOR),
    "links-strict": Workload({"negatives": Negatives(1, "binary", strict=True)}, "links", algorithms=_WITH_LABOR),
    "links-excluded": Workload(
        {"negatives": Negatives(1, "triplet"), "exclude": "reverse"}, "links", algorithms=_WITH_LABOR
    ),
    "weighted": Workload({"weighted": True}),
    "temporal": Workload({"temporal": "uniform"}),
    "temporal-last": Workload({"temporal": "last"}),
    # For peers whose temporal sampler drops ties, and merges no nodes.
    "temporal-tree": Workload({"temporal": "uniform", "strict_time": True, "subgraph": "tree"}),
    "disjoint": Workload({"disjoint": True}),
    "induced": Workload({"subgraph": "induced"}),
    "bidirectional": Workload({"subgraph": "bidirectional"}),
    "inference": Workload(seeds="every node", fanouts=(-1,)),
    "graphs": Workload({"subgraph": WHOLE}, "graphs", fanouts=()),
    "training": Workload(trains=True, algorithms=_WITH_LABOR),
    # The work of `nodes`, under each rule for fanouts that some backend has.
    LABOR_WORKLOAD: Workload(algorithms=(LABOR, LABOR_EXACT)),
    "walks": Workload(fanouts=(), algorithms=(WALK,)),
    "walks-weighted": Workload({"weighted": True}, fanouts=(), algorithms=(WALK,)),
    "node2vec": Workload({"p": 0.5, "q": 2.0}, fanouts=(), algorithms=(WALK,)),
}
