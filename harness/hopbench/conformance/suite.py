"""The list of checks, and the judging of one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hopbench.conformance import (
    bad_ids,
    distribution,
    links,
    repeatability,
    streams,
    structure,
    subgraphs,
    temporal,
    weights,
)
from hopbench.conformance.subject import NotApplicableError, Subject, UnmetError
from hopbench.errors import InputError, listing, quote
from hopbench.loading.pipeline import START_METHODS


@dataclass(frozen=True)
class Check:
    name: str
    group: str
    run: Callable[[Subject], None]
    threads: int = 1
    each_frontier: bool = False  # the structure checks go through the frontier rules themselves
    corrupts: bool = False  # whether a backend may be left with damaged memory
    version: int = 1  # raise it when the check's input or bound changes: its asv series then starts anew

    @property
    def stage(self) -> tuple[bool, int]:
        """Sort by this to run several in one process: a fork after threaded work can hang."""
        return self.corrupts, self.threads


CHECKS = (
    Check("ordinary", "structure", structure.ordinary),
    Check("replacement", "structure", structure.replacement),
    Check("all-neighbours", "structure", structure.all_neighbours),
    Check("zero-fanout", "structure", structure.zero_fanout),
    Check("parallel-edges", "structure", structure.parallel_edges),
    Check("empty-rows", "structure", structure.empty_rows),
    Check("no-seeds", "structure", structure.no_seeds),
    Check("no-edges", "structure", structure.no_edges),
    Check("repeated-seeds", "structure", structure.repeated_seeds),
    Check("typed", "structure", structure.typed),
    Check("empty-types", "structure", structure.empty_types),
    Check("sink-types", "structure", structure.sink_types),
    Check("source-types", "structure", structure.source_types, threads=2),
    Check("mixed-seeds", "structure", structure.mixed_seeds),
    Check("features", "structure", structure.features),
    Check("epoch", "structure", structure.epoch, each_frontier=True),
    Check("seed-order", "structure", structure.seed_order),
    Check("threaded", "structure", structure.threaded, threads=2),
    Check("neighbours", "distribution", distribution.neighbours),
    Check("neighbours-replace", "distribution", partial(distribution.neighbours, replace=True)),
    Check("subsets", "distribution", distribution.subsets),
    Check("subsets-replace", "distribution", partial(distribution.subsets, replace=True)),
    Check("hubs", "distribution", distribution.hubs),
    Check("hubs-replace", "distribution", partial(distribution.hubs, replace=True)),
    Check("later-hops", "distribution", distribution.later_hops, each_frontier=True),
    Check("typed-draws", "distribution", distribution.typed_draws),
    Check("threaded-draws", "distribution", distribution.threaded, threads=2),
    Check("threaded-typed", "distribution", distribution.typed_draws, threads=2),
    Check("seeds", "streams", streams.seeds),
    Check("threaded-seeds", "streams", streams.seeds, threads=2),
    Check("hops", "streams", streams.hops, each_frontier=True),
    Check("edge-types", "streams", streams.edge_types),
    Check("batches", "streams", streams.batches, each_frontier=True),
    Check("epochs", "streams", streams.epochs),
    *(
        Check(f"{run.__name__}-{method}", "streams", partial(run, start_method=method))
        for method in START_METHODS
        for run in (streams.workers, streams.epochs)
    ),
    Check("same-seed", "repeatability", repeatability.same_seed, each_frontier=True),
    Check("worker-counts", "repeatability", repeatability.worker_counts),
    Check("thread-counts", "repeatability", repeatability.thread_counts, threads=2),
    Check("weighted", "weights", weights.weighted),
    Check("zero-weights", "weights", weights.zero_weights),
    Check("weighted-draws", "weights", weights.draws),
    Check("weighted-replace", "weights", partial(weights.draws, mode=True)),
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
    Check("huge-id", "bad-ids", partial(bad_ids.refuses, seed=10**9), corrupts=True),
    Check("id-past-end", "bad-ids", partial(bad_ids.refuses, seed=3), corrupts=True),
    Check("negative-id", "bad-ids", partial(bad_ids.refuses, seed=-1), corrupts=True),
)
GROUPS = tuple(dict.fromkeys(check.group for check in CHECKS))


def select(names: tuple[str, ...]) -> list[Check]:
    """The checks of these names or groups. No names select all."""
    for name in names:
        if all(name not in (check.name, check.group) for check in CHECKS):
            raise InputError(f"unknown check {quote(name)}: use a group ({listing(GROUPS)}) or a name from the table")
    return [check for check in CHECKS if not names or check.name in names or check.group in names]


def expectation(check: Check) -> str:
    """What was expected, where a check ended in an error or a signal."""
    return bad_ids.EXPECTED if check.corrupts else "a batch"


def judge(subject: Subject, check: Check) -> dict[str, Any]:
    """The verdict of one check, unless the backend raises. Then `subject.input` says on what."""
    subject.threads, subject.input, before = check.threads, "", subject.comparisons
    try:
        for frontier in subject.backend.frontiers[: None if check.each_frontier else 1]:
            subject.frontier = frontier
            check.run(subject)
    except NotApplicableError as error:
        return {"verdict": "skipped", "reason": str(error)}
    except UnmetError as error:
        found = {"input": subject.input, "expected": error.expected, "got": error.got}
        return {"verdict": "wrong", "reason": str(error), **found}
    return {"verdict": "ok", "reason": "", "comparisons": subject.comparisons - before}
