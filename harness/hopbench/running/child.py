"""The supervised child: it answers the parent's requests, under the backend's own interpreter."""

import gc
import re
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.backends.base import Backend, Setup, has_our_loader
from hopbench.backends.registry import backend_class, get_backend
from hopbench.conformance.subject import Subject
from hopbench.conformance.suite import CHECKS, judge, select
from hopbench.errors import (
    HopbenchError,
    InputError,
    MissingPeerError,
    NoDeviceError,
    RankError,
    WorkerError,
    one_of,
    quote,
)
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import PartitionedGraph
from hopbench.hazards import catalogue
from hopbench.hazards.stage import Stage
from hopbench.loading.job import Job
from hopbench.loading.pipeline import START_METHODS
from hopbench.partitioning.writing import partition_graph
from hopbench.processes.channel import Channel, Message
from hopbench.records.identity import PARTITIONS, REPLICATED
from hopbench.running.cell import Cell
from hopbench.running.gpu import Gpu
from hopbench.running.measure import Measurement, observed
from hopbench.running.seeds import epoch_seeds
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.spec import ABILITIES, FRONTIERS, Spec

_MOST_CHARACTERS = 6_000
_IMPORTING = ("describe", "load", "compile", "examine", "prepare", "import")
# How our loader and torch say that a worker or a rank died of a signal.
_WORKER_KILLED = re.compile(r"worker (\d+ )?\(pid \d+\) (was|is) killed by|process \d+ terminated with signal")
# A scenario's loaders live until the interpreter ends, as a script's globals do.
_KEPT: list[Stage] = []


def describe(backend: type[Backend]) -> Message:
    """What a backend says that it supports."""
    choices = {
        "frontiers": FRONTIERS,
        "start_methods": START_METHODS,
        "placements": PLACEMENTS,
        "partitions": PARTITIONS,
    }
    for field, known in (*choices.items(), ("abilities", ABILITIES), ("gpu_abilities", ABILITIES)):
        for value in getattr(backend, field):
            one_of(f"value in {backend.__name__}.{field}", value, known)
    if not backend.frontiers:
        raise InputError(f"{backend.__name__}.frontiers is empty: name 'new', 'all' or both")
    declared = (("difference", backend.differences), ("unpromised", backend.unpromised))
    for check in (*backend.differences, *backend.unpromised):
        if all(check != known.name for known in CHECKS):
            raise InputError(f"{backend.__name__} excuses {quote(check)}, which is no check: use a name from the table")
    return {
        "frontiers": list(backend.frontiers),
        "start_methods": list(backend.start_methods),
        "typed": bool(backend.typed),
        "abilities": list(backend.abilities),
        "placements": list(backend.placements),
        "gpu_abilities": list(backend.gpu_abilities),
        "partitions": list(backend.partitions),
        "private_network": bool(backend.private_network),
        "our_loader": has_our_loader(backend),
        "excuses": {check: (kind, str(reason)) for kind, own in declared for check, reason in own.items()},
    }


def _load(backend: str) -> Message:
    """Import a backend and run it once, which imports the rest."""
    graph = Graph.from_edges([1], [0], features=[[0.0], [1.0]])
    loaded = get_backend(backend)
    feed = loaded.loader(graph, Spec([1], frontier=loaded.frontiers[0]), np.zeros(1, np.int64), Setup())
    return {"batches": len(list(map(feed.to_batch, feed.epoch())))}


def _compile(graph: list[Any], cell: Message) -> Message:
    own, wanted = Graph.from_handle(graph), Cell.from_json(cell)
    if is_partitioned := wanted.partition != REPLICATED:  # one edge takes the same kernels, and no time to write
        own = Graph.from_edges([0], [0], weight=[1.0], time=[0], features=[[0.0]])
        wanted = replace(wanted, seed_type=own.node_types[0])
    blank = epoch_seeds(own, wanted).seeds.take(np.arange(0))
    if is_partitioned:
        with tempfile.TemporaryDirectory() as folder:
            partition_graph(own, 1, folder)
            own = PartitionedGraph.open(Path(folder))
    sampler: Any = get_backend("native").sampler(own, replace(wanted.spec, features=True))
    if wanted.setup.place.samples_on_gpu:
        sampler = sampler.to(placement=wanted.placement)
    Job(sampler, None, blank).load_kernels()
    return {}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A framework imports a third faster so. What is owed is collected at once, and not within a timer."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect()


def main() -> None:
    channel = Channel()
    measurement = Measurement(channel.beat)
    subjects: list[Subject] = []
    staged: list[tuple[Stage, catalogue.Scenario]] = []

    def note(text: str) -> None:
        channel.note(text) if text else channel.beat()

    def prepare(backend: str, case: str) -> Message:
        ((scenario,),) = catalogue.select((case,)).values()
        own = backend_class(backend)
        _KEPT.append(stage := Stage(backend, scenario.method_among(own.start_methods, has_our_loader(own)), note))
        staged.append((stage, scenario))
        return {"versions": observed(stage.backend)["versions"]}

    def examine(backend: str, placement: str = "cpu") -> Message:
        loaded = get_backend(backend)
        gpu = Gpu(loaded, placement).describe() if PLACEMENTS[placement].uses_gpu else {}
        subjects.append(Subject(loaded, note, placement))
        return {"versions": observed(loaded)["versions"], "gpu": gpu}

    actions: dict[str, Callable[..., Message]] = {
        "describe": lambda backend: {"described": describe(backend_class(backend))},
        "load": _load,
        "compile": _compile,
        "examine": examine,
        "conform": lambda check: judge(subjects[0], select((check,))[0]),
        "prepare": prepare,
        "endure": lambda: catalogue.endure(*staged[0]),
        "import": measurement.import_backend,
        "host": measurement.host,
        "join": measurement.join,
        "set_up": measurement.set_up,
        "warm_up": measurement.warm_up,
        "begin_epoch": measurement.begin_epoch,
        "end_epoch": measurement.end_epoch,
        "time": measurement.time,
        "floor": measurement.floor,
        "check": measurement.check,
        "close": measurement.close,
    }
    for request in channel.requests():
        try:
            # The reply is made in here too, since a backend's proof may hold what JSON cannot.
            with _collector_paused() if (action := request.pop("do")) in _IMPORTING else nullcontext():
                reply = actions[action](**request)
            channel.reply(reply)
        except Exception as error:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # or torch's handler raises again, for the next dead worker
            channel.reply(_error_reply(error))


def _error_reply(error: Exception) -> Message:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    # Torch wraps a worker's error in its traceback, whose last line is the cause.
    summary = (lines[-1] if lines[0].startswith(("Caught ", "-- Process ")) else lines[0])[:500]
    if isinstance(error, WorkerError):
        summary = re.split(r"\. (?=[A-Z])", summary)[0]  # its advice is for those who call the loader themselves
    is_named = isinstance(error, HopbenchError) or summary.startswith(f"{type(error).__name__}: ")
    return {
        "error": summary if is_named else f"{type(error).__name__}: {summary}",
        "verdict": _verdict(error),
        "traceback": traceback.format_exc()[-_MOST_CHARACTERS:],
    }


def _verdict(error: Exception) -> str:
    """What an error means. `refused` holds only if no work had begun."""
    if isinstance(error, MissingPeerError | NoDeviceError):
        return "skipped"
    if _WORKER_KILLED.search(f"{error}\n{error.__cause__ or error.__context__}"):
        return "crashed"
    deliberate = isinstance(error, HopbenchError | ValueError | NotImplementedError)
    return "refused" if deliberate and not isinstance(error, WorkerError | RankError) else "failed"


if __name__ == "__main__":
    main()
