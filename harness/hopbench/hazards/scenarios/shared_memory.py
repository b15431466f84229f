"""Scenarios about data that is shared with workers: two views of one tensor, large batches, and many small graphs."""

import multiprocessing
import resource
from multiprocessing.connection import Connection

import numpy as np

from hopbench.conformance.context import CheckFailedError, NotApplicableError
from hopbench.hazards.context import HazardContext, LoaderInput
from hopbench.hazards.scenarios.graphs import BUYS, purchase_graph, random_graph, small_graph_input
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Negatives, Spec

_DESCRIPTOR_LIMIT = 1024


def limit_descriptors() -> None:
    """Limit this process's open files to the usual default of a login shell."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = min(_DESCRIPTOR_LIMIT, hard_limit)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def nested_spawn(context: HazardContext, heterogeneous: bool) -> None:
    """A spawned rank starts spawned workers, with seed links that are two views of one `edge_index` tensor."""
    import torch.multiprocessing

    receiver, sender = multiprocessing.Pipe(duplex=False)
    context.note("running a rank under torch.multiprocessing.spawn")
    arguments = (context.backend_name, context.start_method, heterogeneous, sender)
    torch.multiprocessing.spawn(_rank_main, arguments)  # type: ignore[attr-defined, no-untyped-call]
    if failure := receiver.recv():
        error_class, *error_arguments = failure
        raise error_class(*error_arguments)


def _rank_main(_rank: int, backend: str, start_method: str, heterogeneous: bool, parent: Connection) -> None:
    import torch

    graph = purchase_graph(with_reverse=True) if heterogeneous else random_graph()
    edge_type = BUYS if heterogeneous else None
    edge_index = torch.from_numpy(np.stack(graph.edges(edge_type))[:, :256].astype(np.int64))
    links = Links(edge_index[0], edge_index[1], edge_type=edge_type)
    inputs = LoaderInput(graph, Spec([5, 5], negatives=Negatives(1)), links, batch_size=32)
    try:
        HazardContext(backend, start_method).build_loader(inputs).validate()
    except CheckFailedError as error:
        parent.send((CheckFailedError, error.expected, error.got))
    except NotApplicableError as error:
        parent.send((NotApplicableError, str(error)))
    else:
        parent.send(None)


def small_shared_memory(context: HazardContext) -> None:
    """Each batch has about half a million edges and 50 MB of features, much like a batch of ogbn-arxiv."""
    graph = random_graph(num_nodes=100_000, num_features=128)
    context.build_loader(LoaderInput(graph, Spec([15, 10, 5]), np.arange(6 * 2048), batch_size=2048)).validate()


def many_small_graphs(context: HazardContext, count: int) -> None:
    limit_descriptors()
    context.build_loader(small_graph_input(count)).validate()
