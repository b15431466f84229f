"""Runs a backend on float16 and bfloat16 features, as `python half_precision.py BACKEND`, under any interpreter."""

import json
import sys

import numpy as np
import torch

import hopbench as hb
from hopsampler.graph.arrays import as_values

DTYPES = ("float16", "bfloat16")


def with_feature_dtype(graph, dtype):
    features = {
        name: as_values(torch.tensor(rows).to(getattr(torch, dtype)), "features")
        for name, rows in graph.contents.arrays.items()
        if name.startswith("features/")
    }
    return graph.with_arrays(features)


def problems(backend_name):
    """What is wrong with the batches of its sampler, and of its loader with and without a worker."""
    backend = hb.get_backend(backend_name)
    neighbors = hb.Spec([3, 2], frontier=backend.frontiers[0])
    seeds = np.arange(16)
    cases = [("tiny", neighbors, seeds), ("mag-like@0.001", neighbors, {"paper": seeds})]
    if "whole" in backend.abilities:
        cases.append(("molhiv-like@0.002", hb.Spec([], subgraph="whole"), seeds))
    messages = []
    for graph_name, spec, seeds in cases:
        original = hb.load_graph(graph_name)
        for dtype in DTYPES:
            graph = with_feature_dtype(original, dtype)
            for batch in _batches(backend, graph, spec, seeds):
                features = batch.x.values() if graph.typed else [batch.x]
                if {rows.dtype for rows in features} != {getattr(torch, dtype)}:
                    messages.append(f"{graph_name}: the features are no longer {dtype}")
                violations = hb.check_batch(graph, spec, seeds, batch, False)
                messages += [f"{graph_name}, {dtype}: {violation}" for violation in violations]
    return messages


def _batches(backend, graph, spec, seeds):
    yield backend.sampler(graph, spec).sample(seeds, key=1)
    for setup in (hb.Setup(16), hb.Setup(16, workers=1, start_method="fork")):
        feed = backend.loader(graph, spec, seeds, setup)
        (batch,) = map(feed.to_batch, feed.epoch())
        yield batch
        feed.close()


if __name__ == "__main__":
    print(json.dumps(problems(sys.argv[1])))
