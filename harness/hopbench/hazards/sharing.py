"""Scenarios about what reaches the workers: views of one tensor, large batches, and many small graphs."""

import multiprocessing
import resource
from multiprocessing.connection import Connection

import numpy as np

from hopbench.conformance.subject import NotApplicableError, UnmetError
from hopbench.hazards.inputs import BUYS, plain_graph, purchases, small_graph_work
from hopbench.hazards.stage import Stage, Work
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Negatives, Spec

DESCRIPTORS = 1024


def limit_descriptors() -> None:
    """The usual limit of a login shell."""
    limit = min(DESCRIPTORS, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def nested_spawn(stage: Stage, typed: bool) -> None:
    import torch.multiprocessing

    reading, writing = multiprocessing.Pipe(duplex=False)
    stage.note("running a rank under torch.multiprocessing.spawn")
    torch.multiprocessing.spawn(_rank, (stage.name, stage.start_method, typed, writing))  # type: ignore[attr-defined, no-untyped-call]
    if finding := reading.recv():
        raise UnmetError(*finding) if len(finding) == 2 else NotApplicableError(*finding)


def _rank(_number: int, backend: str, start_method: str, typed: bool, findings: Connection) -> None:
    import torch

    graph, kind = (purchases(with_reverse=True), BUYS) if typed else (plain_graph(), None)
    edge_index = torch.from_numpy(np.stack(graph.edges(kind))[:, :256].astype(np.int64))
    links = Links(edge_index[0], edge_index[1], edge_type=kind)
    try:
        Stage(backend, start_method).load(Work(graph, Spec([5, 5], negatives=Negatives(1)), links, 32)).judge()
    except UnmetError as error:
        findings.send((error.expected, error.got))
    except NotApplicableError as error:
        findings.send((str(error),))
    else:
        findings.send(None)


def small_shared_memory(stage: Stage) -> None:
    """A batch has about half a million edges and 50 MB of features, much as one of ogbn-arxiv does."""
    stage.load(Work(plain_graph(100_000, 128), Spec([15, 10, 5]), np.arange(6 * 2048), 2048)).judge()


def many_small_graphs(stage: Stage, count: int) -> None:
    limit_descriptors()
    stage.load(small_graph_work(count)).judge()
