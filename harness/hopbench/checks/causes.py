"""Why a backend that finished may have been wrong, by the rule that it broke or the group of the check."""

from hopbench.processes.causes import Cause

_REPORT = "Use a backend that passes, and give the rerun command to this one's maintainers"


def _each(names: str, name: str, explanation: str, fix: str) -> dict[str, Cause]:
    return dict.fromkeys(names.split(), Cause(name, explanation, fix))


BY_RULE = {
    **_each(
        "form range layers counts seeds-first unique-nodes stray-node real-edge edge-id order",
        "wrong-ids",
        "The batch's ids do not describe the graph, so nodes or edges are numbered wrongly",
        f"If seeds repeat within a batch, make them distinct. Otherwise: {_REPORT.lower()}",
    ),
    **_each("fanout repeat", "wrong-count", "A node got too many edges or too few, or one of them twice", _REPORT),
    **_each(
        "features attributes", "wrong-features", "Rows were gathered for other ids, or changed afterwards", _REPORT
    ),
    **_each(
        "zero-weight future window most-recent excluded",
        "ineligible-edges",
        "The sampler drew an edge that its weight, its time or its exclusion rules out",
        f"Take such edges out of the graph beforehand, where you can. Otherwise: {_REPORT.lower()}",
    ),
    **_each(
        "disjoint tree induced bidirectional whole-graphs",
        "wrong-subgraph",
        "The sampled nodes were not joined into the kind of subgraph that was asked for",
        _REPORT,
    ),
    **_each("links negatives", "wrong-links", "The seed links or their negatives do not follow the rule", _REPORT),
    **_each(
        "batch-size each-seed-once seed-order",
        "lost-seeds",
        "The loader dropped, repeated or reordered seeds",
        f"Try it with no workers. Otherwise: {_REPORT.lower()}",
    ),
    **_each("held-batch", "reused-memory", "A batch's memory was used again while it was held", "Clone each batch"),
    **_each(
        "distribution",
        "biased-draws",
        "The sampler favours some neighbours, as a faulty way from random bits to positions does",
        _REPORT,
    ),
    **_each(
        "stream",
        "shared-stream",
        "Draws that should be independent come from one random stream, as they do in workers forked after seeding",
        "Seed the framework in each worker from torch.initial_seed(), or start workers with spawn",
    ),
    **_each(
        "set-up",
        "other-set-up",
        "The loader ran with other workers or on another device than it was asked to",
        "Have its `loader` follow the `setup` that it is given",
    ),
}
BY_GROUP = {
    **dict.fromkeys(("distribution", "weights", "time", "links"), BY_RULE["distribution"]),
    "streams": BY_RULE["stream"],
    **_each(
        "repeatability",
        "unrepeatable",
        "The draws depend on more than the seed, or not on the seed at all",
        "Use one thread and no workers where a run must repeat",
    ),
    **_each(
        "bad-ids",
        "unchecked-ids",
        "The sampler does not check that its seeds are in range",
        "Check that 0 <= seed < the number of nodes before you sample",
    ),
}
