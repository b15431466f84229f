"""Scenarios with two ranks on loopback. Each step has an all-reduce, as DDP's backward pass does."""

import multiprocessing
import os
import signal
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from hopbench.checks.batch import check_batch
from hopbench.checks.violation import RULES, Violation
from hopbench.conformance.subject import NotApplicableError, UnmetError
from hopbench.hazards.inputs import node_work, plain_graph
from hopbench.hazards.lifetime import TIMEOUT
from hopbench.hazards.stage import Loading, MetByError, Stage, Work, accepting
from hopbench.partitioning.writing import partition_graph
from hopbench.processes.endings import signal_name
from hopbench.ranks.group import Group
from hopbench.ranks.joining import all_say, join
from hopbench.records.identity import REPLICATED
from hopbench.sampling.spec import Spec

RANKS = 2
_GOING_ON = "going on"


class Rank:
    """One rank's stage, and how the graph lies among the ranks."""

    def __init__(self, stage: Stage, partition: str, folder: str) -> None:
        self.stage, self.number, self._partition, self._folder = stage, Group.current().rank, partition, folder

    def load(self, work: Work, **more: Any) -> Loading:
        """A loader that can share out the seeds does. Any other gets every second batch's."""
        parts = None
        if self._partition != REPLICATED and self.stage.has_our_loader:
            parts = os.path.join(self._folder, work.graph.checksum)
            if not self.number:
                partition_graph(work.graph, RANKS, parts, self._partition)
            all_say(True)
        shards = self.stage.has_our_loader or self.stage.backend.shards
        size = min(work.batch_size, -(-len(work.seeds) // RANKS))
        own = (
            work
            if shards
            else replace(work, seeds=work.seeds[np.arange(len(work.seeds)) // size % RANKS == self.number])
        )
        return replace(self.stage.load(own, parts=parts, shard=shards, **more), work=self.stage.fitted(work))

    def judge(self, loading: Loading, batches: Iterable[Any]) -> None:
        """Require right batches here, and each seed once over all ranks."""
        import torch

        work, seen = loading.work, []
        for batch in map(loading.feed.to_batch, batches):
            if isinstance(batch, Violation):
                raise UnmetError.of(batch)
            seeds = batch.node[: batch.num_sampled_nodes[0]]
            if found := check_batch(work.graph, work.spec, seeds, batch, loading.ordered):
                raise UnmetError.of(found[0])
            seen += seeds.tolist()
        torch.distributed.barrier()
        torch.distributed.all_gather_object(everyones := [list[int]()] * RANKS, seen)
        came, asked = Counter(seed for own in everyones for seed in own), Counter(work.seeds.tolist())
        if (odd := min((came - asked) + (asked - came), default=None)) is not None:
            raise UnmetError(RULES["each-seed-once"], f"seed {odd} {came[odd]} times over the ranks")


def _in_step(loading: Loading) -> Iterator[Any]:
    for batch in loading.epoch():
        all_say(True)
        yield batch


def on_ranks(stage: Stage, scenario: Callable[[Rank], None], partition: str, doomed: int | None = None) -> None:
    """Run `scenario` in each rank. The first that does not end well decides, unless it is the `doomed` one."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    stage.note("running two ranks")
    with tempfile.TemporaryDirectory() as folder:
        for number in range(RANKS):
            reading, writing = context.Pipe(duplex=False)
            arguments = (number, stage.name, stage.start_method, scenario, partition, folder, writing)
            (process := context.Process(target=_rank, args=arguments)).start()
            writing.close()
            pipes[process.sentinel] = (number, process, reading)
        waiting = {sentinel: own for sentinel, own in pipes.items() if own[0] != doomed}
        try:
            while waiting:
                ready = wait([*waiting, *(own[2] for own in waiting.values())])
                sentinel = next(key for key, own in waiting.items() if key in ready or own[2] in ready)
                if _has_ended(*waiting[sentinel]):
                    del waiting[sentinel]
                stage.note("")
            for number, process, _ in pipes.values():
                process.join(0 if number == doomed else None)
        finally:
            for _, process, _ in pipes.values():
                process.kill()
                process.join()


def _has_ended(number: int, process: Any, outcomes: Connection) -> bool:
    """Read a rank's next word, and raise if it has ended badly."""
    try:
        kind, *details = outcomes.recv() if outcomes.poll(1) else (None,)
    except EOFError:
        kind = None
    if kind == _GOING_ON:
        return False
    if kind is None:
        process.join()
        code = process.exitcode
        raise RuntimeError(
            f"process {number} terminated with " + (f"signal {signal_name(-code)}" if code < 0 else f"status {code}")
        )
    if kind is MetByError:
        process.join()
    if kind:
        raise kind(*details)
    return True


def _rank(
    number: int,
    backend: str,
    method: str | None,
    scenario: Callable[[Rank], None],
    partition: str,
    folder: str,
    outcomes: Connection,
) -> None:
    try:
        stage = Stage(backend, method, lambda _: outcomes.send((_GOING_ON,)))
        join(number, RANKS, os.path.join(folder, "store"))
        scenario(Rank(stage, partition, folder))
        stage.backend.leave()
    except UnmetError as error:
        outcomes.send((UnmetError, error.expected, error.got))
    except (MetByError, NotApplicableError) as error:
        outcomes.send((type(error), str(error)))
    except Exception as error:
        outcomes.send((RuntimeError, f"Caught {type(error).__name__} in rank {number}.\n{traceback.format_exc()}"))
    else:
        outcomes.send((False,))


def _uneven(rank: Rank) -> None:
    """Three batches, then fewer seeds than ranks, then one huge batch."""
    graph = plain_graph()
    for seeds, size in ((129, 64), (1, 64), (129, 10**13)):
        loading = rank.load(Work(graph, Spec([10, 10]), np.arange(seeds), size))
        rank.judge(loading, _in_step(loading))


def _eval_after_train(rank: Rank) -> None:
    work = node_work()
    training, evaluation = (
        rank.load(work),
        rank.load(Work(work.graph, Spec([-1]), np.arange(work.graph.num_nodes), 10**13)),
    )
    for loading in (training, evaluation) * 2:
        rank.judge(loading, _in_step(loading))


def _small_shared_memory(rank: Rank) -> None:
    loading = rank.load(Work(plain_graph(50_000, 512), Spec([10, 10]), np.arange(8 * 256), 256))
    rank.judge(loading, _in_step(loading))


def _lose_rank_one(rank: Rank, stalls: bool, partitioned: bool) -> None:
    """Across our parts, the loader must notice. Otherwise the all-reduce does, once no worker holds the socket."""
    by_loader = partitioned and rank.stage.has_our_loader
    work = node_work(batches=64)
    if by_loader:  # so that no first compile meets the timeout
        rank.judge(first := rank.load(work), first.epoch())
    loading = rank.load(work, **({"timeout": TIMEOUT} if by_loader else {}))
    with accepting(r"^rank 1 has" if by_loader else r"Connection (closed|reset) by peer|Broken pipe"):
        for step, _ in enumerate(loading.epoch() if by_loader else _in_step(loading)):
            if (rank.number, step) == (1, 2):
                time.sleep(3600) if stalls else os.kill(os.getpid(), signal.SIGKILL)
    raise UnmetError("an error", "an epoch that ended without the other rank")


def uneven(stage: Stage, partition: str) -> None:
    on_ranks(stage, _uneven, partition)


def eval_after_train(stage: Stage, partition: str) -> None:
    on_ranks(stage, _eval_after_train, partition)


def small_shared_memory(stage: Stage, partition: str) -> None:
    on_ranks(stage, _small_shared_memory, partition)


def rank_lost(stage: Stage, partition: str, stalls: bool = False) -> None:
    on_ranks(stage, partial(_lose_rank_one, stalls=stalls, partitioned=partition != REPLICATED), partition, doomed=1)
