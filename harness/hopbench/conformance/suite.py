"""The table of conformance checks. To add one, write a function under `checks/` and list it here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from hopbench.backends.base import Backend
from hopbench.conformance.checks import (
    bad_ids,
    distribution,
    joint,
    labor,
    links,
    repeatability,
    size,
    streams,
    structure,
    subgraphs,
    temporal,
    walks,
    weights,
)
from hopbench.conformance.context import CheckContext, NotApplicableError
from hopsampler.errors import InputError, listing, quote
from hopsampler.options import START_METHODS
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT, WALK, describe_algorithm

# The groups that check particular algorithms. The others check a backend's first algorithm that samples hop by hop.
_ALGORITHMS_BY_GROUP = {"labor": (LABOR, LABOR_EXACT), "walks": (WALK,)}


@dataclass(frozen=True)
class Check:
    name: str
    group: str
    run: Callable[[CheckContext], None]
    threads: int = 1
    each_frontier: bool = False  # run it once per frontier rule. `validate_batches` does that by itself
    corrupts: bool = False  # it may corrupt the backend's memory, so its process is not reused
    version: int = 1  # increase it when the check's input or threshold changes, to start a new asv series

    @property
    def has_workers(self) -> bool:
        return self.name in ("features", "epoch", "seed-order") or "worker" in self.name or "epochs-" in self.name

    def algorithms_of(self, backend: Backend) -> list[str]:
        """Those that this check runs on a backend. Raises if there are none."""
        if wanted := _ALGORITHMS_BY_GROUP.get(self.group):
            chosen = [name for name in backend.algorithms if name in wanted]
        else:
            chosen = [name for name in backend.algorithms if name != WALK][:1]
        if not chosen:
            raise NotApplicableError(f"it has only {' and '.join(map(describe_algorithm, backend.algorithms))}")
        return chosen

    @property
    def run_order(self) -> tuple[bool, int]:
        """The sort key for running checks in one process. Threaded ones come late, since a later fork can hang."""
        return self.corrupts, self.threads


def _worker_stream_checks() -> Iterator[Check]:
    for method in START_METHODS:
        yield Check(f"workers-{method}", "streams", partial(streams.workers, start_method=method))
        yield Check(f"epochs-{method}", "streams", partial(streams.epochs, start_method=method))


CHECKS = (
    Check("ordinary", "structure", structure.ordinary),
    Check("replacement", "structure", structure.replacement),
    Check("all-neighbours", "structure", structure.all_neighbors),
    Check("zero-fanout", "structure", structure.zero_fanout),
    Check("parallel-edges", "structure", structure.parallel_edges),
    Check("empty-rows", "structure", structure.empty_rows),
    Check("no-seeds", "structure", structure.no_seeds),
    Check("no-edges", "structure", structure.no_edges),
    Check("repeated-seeds", "structure", structure.repeated_seeds),
    Check("typed", "structure", structure.heterogeneous),
    Check("empty-types", "structure", structure.empty_types),
    Check("sink-types", "structure", structure.sink_types),
    Check("source-types", "structure", structure.source_types, threads=2),
    Check("mixed-seeds", "structure", structure.mixed_seeds),
    Check("features", "structure", structure.features),
    Check("epoch", "structure", structure.epoch, each_frontier=True),
    Check("seed-order", "structure", structure.seed_order),
    Check("threaded", "structure", structure.threaded, threads=2),
    Check("int32-ids", "structure", structure.int32_ids, threads=2),
    Check("neighbours", "distribution", distribution.neighbors),
    Check("neighbours-replace", "distribution", partial(distribution.neighbors, replace=True)),
    Check("subsets", "distribution", distribution.subsets),
    Check("subsets-replace", "distribution", partial(distribution.subsets, replace=True)),
    Check("hubs", "distribution", distribution.hubs),
    Check("hubs-replace", "distribution", partial(distribution.hubs, replace=True)),
    Check("joint", "distribution", joint.together),
    Check("joint-replace", "distribution", partial(joint.together, replace=True)),
    Check("later-hops", "distribution", distribution.later_hops, each_frontier=True),
    Check("typed-draws", "distribution", distribution.heterogeneous),
    Check("threaded-draws", "distribution", distribution.threaded, threads=2),
    Check("threaded-typed", "distribution", distribution.heterogeneous, threads=2),
    Check("seeds", "streams", streams.seeds),
    Check("threaded-seeds", "streams", streams.seeds, threads=2),
    Check("hops", "streams", streams.hops, each_frontier=True),
    Check("edge-types", "streams", streams.edge_types),
    Check("batches", "streams", streams.batches, each_frontier=True),
    Check("epochs", "streams", streams.epochs),
    *_worker_stream_checks(),
    Check("same-seed", "repeatability", repeatability.same_seed, each_frontier=True),
    Check("worker-counts", "repeatability", repeatability.worker_counts),
    Check("thread-counts", "repeatability", repeatability.thread_counts, threads=2),
    Check("weighted", "weights", weights.weighted),
    Check("zero-weights", "weights", weights.zero_weights),
    Check("weighted-draws", "weights", weights.draws),
    Check("weighted-replace", "weights", partial(weights.draws, with_replacement=True)),
    Check("time-bound", "time", temporal.bound),
    Check("time-window", "time", temporal.window),
    Check("most-recent", "time", temporal.most_recent),
    Check("node-times", "time", temporal.node_times),
    Check("timed-draws", "time", temporal.draws),
    Check("link-pairs", "links", links.pairs),
    Check("negatives", "links", links.negatives),
    Check("strict-negatives", "links", links.strict_negatives),
    Check("negative-draws", "links", links.negative_draws),
    Check("seed-links", "links", links.seed_links),
    Check("excluded-fanout", "links", links.excluded_fanout),
    Check("disjoint", "subgraphs", subgraphs.disjoint),
    Check("trees", "subgraphs", subgraphs.trees),
    Check("induced", "subgraphs", subgraphs.induced),
    Check("bidirectional", "subgraphs", subgraphs.bidirectional),
    Check("layer-wise", "subgraphs", subgraphs.layer_wise),
    Check("attributes", "subgraphs", subgraphs.attributes),
    Check("small-graphs", "subgraphs", subgraphs.small_graphs),
    Check("large-ids", "size", size.large_ids),
    Check("large-batches", "size", size.large_batches),
    Check("late-rows", "size", size.late_rows),
    Check("deep-hops", "size", size.deep_hops, each_frontier=True),
    Check("wide-fanouts", "size", size.wide_fanouts),
    Check("labor-batches", "labor", labor.batches),
    Check("labor-inclusion", "labor", labor.inclusion),
    Check("labor-joint", "labor", labor.joint),
    Check("labor-sharing", "labor", labor.sharing),
    Check("labor-streams", "labor", labor.streams),
    Check("labor-workers", "labor", labor.workers),
    Check("labor-same-seed", "labor", repeatability.same_seed),
    Check("labor-worker-counts", "labor", repeatability.worker_counts),
    Check("labor-bad-id", "labor", partial(bad_ids.refuses, seed=10**9), corrupts=True),
    Check("walk-steps", "walks", walks.steps),
    Check("walk-draws", "walks", walks.transitions),
    Check("walk-weights", "walks", partial(walks.transitions, weighted=True)),
    Check("walk-zero-weights", "walks", walks.zero_weights),
    Check("node2vec-draws", "walks", walks.node2vec),
    Check("node2vec-weights", "walks", partial(walks.node2vec, weighted=True)),
    Check("node2vec-directed", "walks", walks.node2vec_directed),
    Check("metapaths", "walks", walks.metapaths),
    Check("walk-streams", "walks", walks.streams),
    Check("walk-workers", "walks", walks.workers),
    Check("walk-same-seed", "walks", repeatability.same_seed),
    Check("walk-worker-counts", "walks", repeatability.worker_counts),
    Check("walk-bad-id", "walks", partial(bad_ids.refuses, seed=10**9), corrupts=True),
    Check("huge-id", "bad-ids", partial(bad_ids.refuses, seed=10**9), corrupts=True),
    Check("id-past-end", "bad-ids", partial(bad_ids.refuses, seed=3), corrupts=True),
    Check("negative-id", "bad-ids", partial(bad_ids.refuses, seed=-1), corrupts=True),
)
GROUPS = tuple(dict.fromkeys(check.group for check in CHECKS))


def select(names: tuple[str, ...]) -> list[Check]:
    """Return the checks that have one of these names or groups, or all checks if `names` is empty."""
    for name in names:
        if all(name not in (check.name, check.group) for check in CHECKS):
            raise InputError(f"unknown check {quote(name)}: use a group ({listing(GROUPS)}) or a name from the table")
    return [check for check in CHECKS if not names or check.name in names or check.group in names]


def expectation(check: Check) -> str:
    """Return the `expected` text for a check in which the backend raised or crashed."""
    return bad_ids.EXPECTED if check.corrupts else "a batch"
