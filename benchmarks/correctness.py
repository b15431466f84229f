"""The checks and the hazards on the native backend: 0 if one passes, and 1 if it fails, crashes or hangs."""

from . import series

_NATIVE = {"backend": "native"}


class Structure(series.Checks):
    fixed = _NATIVE
    checks = {
        "ordinary": 1,
        "replacement": 1,
        "all-neighbours": 1,
        "zero-fanout": 1,
        "parallel-edges": 1,
        "empty-rows": 1,
        "no-seeds": 1,
        "no-edges": 1,
        "repeated-seeds": 1,
        "typed": 1,
        "empty-types": 1,
        "sink-types": 1,
        "source-types": 1,
        "mixed-seeds": 1,
        "features": 1,
        "epoch": 1,
        "seed-order": 1,
        "threaded": 1,
    }


class Distribution(series.Checks):
    fixed = _NATIVE
    checks = {
        "neighbours": 1,
        "neighbours-replace": 1,
        "subsets": 1,
        "subsets-replace": 1,
        "hubs": 1,
        "hubs-replace": 1,
        "later-hops": 1,
        "typed-draws": 1,
        "threaded-draws": 1,
        "threaded-typed": 1,
    }


class Streams(series.Checks):
    fixed = _NATIVE
    checks = {"seeds": 1, "threaded-seeds": 1, "hops": 1, "edge-types": 1, "batches": 1, "epochs": 1}


class WorkerStreams(series.Checks):
    fixed = _NATIVE
    checks = {
        "workers-fork": 1,
        "epochs-fork": 1,
        "workers-spawn": 1,
        "epochs-spawn": 1,
        "workers-forkserver": 1,
        "epochs-forkserver": 1,
        "workers-thread": 1,
        "epochs-thread": 1,
    }


class Repeatability(series.Checks):
    fixed = _NATIVE
    checks = {"same-seed": 1, "worker-counts": 1, "thread-counts": 1}


class Weights(series.Checks):
    fixed = _NATIVE
    checks = {"weighted": 1, "zero-weights": 1, "weighted-draws": 1, "weighted-replace": 1}


class Time(series.Checks):
    fixed = _NATIVE
    checks = {"time-bound": 1, "time-window": 1, "most-recent": 1, "node-times": 1, "timed-draws": 1}


class Links(series.Checks):
    fixed = _NATIVE
    checks = {
        "link-pairs": 1,
        "negatives": 1,
        "strict-negatives": 1,
        "negative-draws": 1,
        "seed-links": 1,
        "excluded-fanout": 1,
    }


class Subgraphs(series.Checks):
    fixed = _NATIVE
    checks = {
        "disjoint": 1,
        "trees": 1,
        "induced": 1,
        "bidirectional": 1,
        "layer-wise": 1,
        "attributes": 1,
        "small-graphs": 1,
    }


class BadIds(series.Checks):
    fixed = _NATIVE
    checks = {"huge-id": 1, "id-past-end": 1, "negative-id": 1}


class Hazards(series.Checks):
    fixed, kind = _NATIVE, "hazard"
    checks = {
        "nested-spawn": 1,
        "small-shm": 1,
        "eval-after-train": 1,
        "small-graphs": 1,
        "cuda-in-worker": 1,
        "placement-mismatch": 1,
        "untyped-seeds": 1,
        "fork-after-threads": 1,
        "worker-killed": 1,
        "worker-stalled": 1,
        "parent-killed": 1,
        "early-exit": 1,
        "leaks": 1,
        "uneven-ranks": 1,
        "dist-eval-after-train": 1,
        "dist-small-shm": 1,
        "rank-killed": 1,
    }


ALL = {
    name: version
    for suite in (
        Structure,
        Distribution,
        Streams,
        WorkerStreams,
        Repeatability,
        Weights,
        Time,
        Links,
        Subgraphs,
        BadIds,
    )
    for name, version in suite.checks.items()
}
