"""The likely cause of a wrong result, looked up by the violated rule or else by the failed check's group."""

from hopbench.supervisor.known_causes import Cause

_REPORT = "Use a backend that passes, and send the rerun command to this backend's maintainers"
_OR_REPORT = f"Otherwise, {_REPORT.lower()}"

_WRONG_IDS = Cause(
    "wrong-ids",
    "The batch's ids do not match the graph: nodes or edges are numbered incorrectly",
    f"If seeds repeat within a batch, remove the duplicates. {_OR_REPORT}",
)
_WRONG_COUNT = Cause("wrong-count", "A node got too many edges, too few, or the same edge twice", _REPORT)
_WRONG_FEATURES = Cause(
    "wrong-features", "Feature rows were gathered for the wrong ids, or modified afterwards", _REPORT
)
_INELIGIBLE_EDGES = Cause(
    "ineligible-edges",
    "The sampler drew an edge that it should have skipped because of its weight, its time or link exclusion",
    f"If you can, remove such edges from the graph before sampling. {_OR_REPORT}",
)
_WRONG_SUBGRAPH = Cause("wrong-subgraph", "The batch is not the kind of subgraph that was requested", _REPORT)
_WRONG_LINKS = Cause("wrong-links", "The seed links or their negative samples are not the requested ones", _REPORT)
_LOST_SEEDS = Cause(
    "lost-seeds", "The loader dropped, repeated or reordered seeds", f"Try it without workers. {_OR_REPORT}"
)
_REUSED_MEMORY = Cause(
    "reused-memory", "The loader reused a batch's memory while the batch was still in use", "Clone each batch"
)
_BIASED_DRAWS = Cause(
    "biased-draws",
    "The sampler favors some neighbors, typically because it maps random bits to positions incorrectly",
    _REPORT,
)
_SHARED_STREAM = Cause(
    "shared-stream",
    "Draws that should be independent use the same random stream, as happens when workers are forked after seeding",
    "Seed the framework in each worker from torch.initial_seed(), or start workers with spawn",
)
_UNSHARED_DRAWS = Cause(
    "unshared-draws",
    "Nodes that have a neighbor in common drew for it separately, so the batch is larger than LABOR's",
    _REPORT,
)
_WRONG_WALK = Cause("wrong-walk", "A walk stopped at a node that has out-edges, or went on after it had ended", _REPORT)
_OTHER_SETUP = Cause(
    "other-set-up",
    "The loader did not run with the requested workers or on the requested device",
    "Make the backend's `loader` method follow its `setup` argument",
)
_UNREPEATABLE = Cause(
    "unrepeatable",
    "The draws depend on more than the random seed, or do not depend on it at all",
    "Use one thread and no workers when a run must be reproducible",
)
_UNCHECKED_IDS = Cause(
    "unchecked-ids",
    "The sampler does not validate that seed ids are in range",
    "Check that 0 <= seed < the number of nodes before you sample",
)

_RULES_BY_CAUSE = {
    _WRONG_IDS: (
        "form",
        "range",
        "layers",
        "counts",
        "seeds-first",
        "unique-nodes",
        "stray-node",
        "real-edge",
        "edge-id",
        "order",
    ),
    _WRONG_COUNT: ("fanout", "repeat"),
    _WRONG_FEATURES: ("features", "attributes"),
    _INELIGIBLE_EDGES: ("zero-weight", "future", "window", "most-recent", "excluded"),
    _WRONG_SUBGRAPH: ("disjoint", "tree", "induced", "bidirectional", "whole-graphs"),
    _WRONG_LINKS: ("links", "negatives"),
    _LOST_SEEDS: ("batch-size", "each-seed-once", "seed-order"),
    _REUSED_MEMORY: ("held-batch",),
    _BIASED_DRAWS: ("distribution",),
    _SHARED_STREAM: ("stream",),
    _UNSHARED_DRAWS: ("shared-draws",),
    _WRONG_WALK: ("dead-end",),
    _OTHER_SETUP: ("set-up",),
}

BY_RULE = {rule: cause for cause, rules in _RULES_BY_CAUSE.items() for rule in rules}
BY_GROUP = {
    "distribution": _BIASED_DRAWS,
    "weights": _BIASED_DRAWS,
    "time": _BIASED_DRAWS,
    "links": _BIASED_DRAWS,
    "streams": _SHARED_STREAM,
    "repeatability": _UNREPEATABLE,
    "size": _BIASED_DRAWS,
    "bad-ids": _UNCHECKED_IDS,
}
# An algorithm's group has checks of every kind. By what follows the algorithm's name, these are like other groups'.
_GROUPS_BY_PROPERTY = {
    "streams": "streams",
    "workers": "streams",
    "same-seed": "repeatability",
    "worker-counts": "repeatability",
    "bad-id": "bad-ids",
}


def cause_group(group: str, check: str) -> str:
    """The key of `BY_GROUP` for a check."""
    if group in ("labor", "walks"):
        return _GROUPS_BY_PROPERTY.get(check.partition("-")[2], "distribution")
    return group


# For a run that is known to have had no workers, these replace the fixes of the causes with the same names.
FIXES_WITHOUT_WORKERS = {
    "shared-stream": f"Seed the framework once, and not for each batch or epoch. {_OR_REPORT}",
    "lost-seeds": _REPORT,
    "unrepeatable": f"Seed all of the framework's generators. {_OR_REPORT}",
    "out-of-memory": "Use smaller batches or fanouts, or allow the process more memory",
    "segfault": "Validate the ids passed to the call in the stack, because most samplers do not. `hopbench doctor` "
    "finds packages that were built for another version of torch",
    "unknown": "Read the evidence, and the output in the record",
}
_ONE_THREAD = "Sample on one thread (--threads 1, or torch.set_num_threads(1)), since threads can race on a generator"
# The same, if it also ran on several threads.
FIXES_WITH_THREADS = {
    "shared-stream": _ONE_THREAD,
    "biased-draws": f"{_ONE_THREAD}. {_OR_REPORT}",
    "unrepeatable": "Use one thread when a run must be reproducible",
}

# For a backend that the user supplied, these replace the fixes of the causes with the same names.
FIXES_FOR_AUTHORS = {
    "wrong-ids": "Check how the sampler numbers nodes and edges: `row` and `col` index into `node`, the seeds come "
    "first, and `edge` is each edge's row in the input. The rerun command gives the same input again",
    "wrong-count": "Each expanded node needs min(fanout, in-degree) distinct edges, or exactly the fanout with "
    "replacement. Check the sampler's counts on the input shown. If they differ by design, declare the algorithm: see "
    "docs/how-to/add-a-backend.md",
    "wrong-features": "Gather each attribute with the batch's final `node` or `edge`, into memory of the batch's own",
    "ineligible-edges": "Filter a node's edges by weight, time and exclusion before drawing from them, at every hop",
    "wrong-subgraph": "Compare the batch for the input shown with the rules in docs/reference/sampler.md",
    "wrong-links": "Compare `link_index` and `link_label` for the input shown with docs/reference/sampler.md",
    "lost-seeds": "Check how the loader divides the seeds into batches and among its workers, above all the last batch",
    "reused-memory": "Allocate each batch anew, or reuse a buffer only once nothing refers to it",
    "biased-draws": "Draw every position from the whole row with fresh random bits, and avoid modulo or rounding bias. "
    "Without replacement, use Floyd's algorithm or a partial shuffle",
    "shared-stream": "Derive each draw from the `key` argument, the hop, the edge type and the row, and not from a "
    "global generator",
    "unshared-draws": "Derive an edge's random value from the key, the hop and its source node, and from nothing else",
    "wrong-walk": "Write -1 for every step after a node with no out-edge, and for no other",
    "refused": "Accept this input, or declare that the backend does not support it",
    "leak": "Release the loader's processes, descriptors and memory when its `Feed` is closed",
}
