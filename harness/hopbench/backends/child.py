"""The child process that describes a backend, or tries it once, under the backend's own interpreter."""

import os
import sys

import numpy as np

from hopbench.backends.base import Setup, capabilities_of, simplest_spec
from hopbench.backends.registry import backend_class, get_backend
from hopbench.schema.capabilities import Capabilities
from hopbench.schema.messages import DescribeBackend, Done, ListModules, ModulesListed, TryBackend
from hopbench.supervisor.child_server import ChildServer
from hopsampler.graph.graph import Graph


def describe(request: DescribeBackend) -> Capabilities:
    return capabilities_of(backend_class(request.backend))


def try_once(request: TryBackend) -> Done:
    backend = get_backend(request.backend)
    graph = Graph.from_edges([1], [0], features=[[0.0], [1.0]])
    feed = backend.loader(graph, simplest_spec(backend), np.zeros(1, np.int64), Setup())
    for batch in feed.epoch():
        feed.to_batch(batch)
    return Done()


def list_modules(request: ListModules) -> ModulesListed:
    get_backend(request.backend).preload(Setup())
    if request.draws:
        try_once(TryBackend(request.backend))
    # `getattr` would make a lazy module import more.
    files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    # Torch gives a few made-up modules a bare file name.
    return ModulesListed([os.path.realpath(file) for file in files if isinstance(file, str) and os.path.isabs(file)])


if __name__ == "__main__":
    server = ChildServer()
    server.on(DescribeBackend, describe)
    server.on(TryBackend, try_once)
    server.on(ListModules, list_modules)
    server.serve()
