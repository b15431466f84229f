"""`hopbench.check_loader`."""

import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hopbench.live.base import LiveLoader, NotJudgedError
from hopbench.live.frameworks import read_loader
from hopbench.live.judge import LoaderJudge
from hopbench.live.stream_probe import probing_workers, read_probes
from hopbench.oracle.violation import Violation
from hopsampler.errors import InputError, whole_number
from hopsampler.graph.graph import Graph
from hopsampler.sampling.batch import map_tensors

# A second epoch is begun only to see whether it repeats the first.
_BATCHES_OF_SECOND_EPOCH = 4
# A bias shows only in many draws, so a short epoch is repeated until one of these is reached.
_ENOUGH_EDGES, _MAX_EPOCHS, _MAX_EXTRA_SECONDS = 500_000, 30, 5


def check_loader(loader: Any, max_batches: int | None = None) -> list[Violation]:
    """Return the rules that a PyG, DGL, GraphBolt or hopbench loader violates. The list is empty if it is correct.

    The graph, the fanouts and the seeds are read from the loader. It is run for one epoch, or for `max_batches`,
    and for the start of another. A short epoch is repeated.
    Raises InputError for a loader that the rules do not cover.
    """
    if max_batches is not None:
        max_batches = whole_number("max_batches", max_batches, 1)
    try:
        live = read_loader(loader)
        graph = Graph.from_parts(live.raw_graph_on_cpu())
        judge = LoaderJudge(graph, live.settings)
        with TemporaryDirectory() as folder, live.without_transform() as plain_loader:
            for epoch, limit in enumerate((max_batches, _BATCHES_OF_SECOND_EPOCH)):
                with probing_workers(live, Path(folder), epoch):
                    _judge_epoch(live, plain_loader, judge, epoch, limit)
            end = time.monotonic() + _MAX_EXTRA_SECONDS
            for epoch in range(2, _MAX_EPOCHS if max_batches is None else 0):
                if judge.num_edges >= _ENOUGH_EDGES or judge.has_invalid_batch or time.monotonic() > end:
                    break
                _judge_epoch(live, plain_loader, judge, epoch, limit=None)
            for probe in read_probes(Path(folder)):
                judge.add_probe(*probe)
    except NotJudgedError as error:
        raise InputError(f"this loader cannot be judged, since {error}: pass its batches to check_epoch") from None
    return judge.violations()


def _judge_epoch(live: LiveLoader, loader: Any, judge: LoaderJudge, epoch: int, limit: int | None) -> None:
    number = -1
    for number, result in enumerate(islice(loader, limit)):
        batch, found = live.inspect(result)
        judge.add(epoch, number, map_tensors(batch, lambda tensor: tensor.cpu()))
        judge.add_violations(epoch, number, found)
    judge.end_epoch(epoch, is_whole=limit is None or number + 1 < limit)
