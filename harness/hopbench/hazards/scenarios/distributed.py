"""Scenarios with two ranks on the loopback interface. Each step runs an all-reduce, as DDP's backward pass does."""

import multiprocessing
import os
import signal
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from hopbench.conformance.context import CheckFailedError, NotApplicableError
from hopbench.hazards.context import AcceptedError, HazardContext, LoaderInput, LoaderUnderTest, accept_error
from hopbench.hazards.scenarios.graphs import node_input, random_graph
from hopbench.hazards.scenarios.lifetime import TIMEOUT
from hopbench.oracle.batch import check_batch
from hopbench.oracle.violation import RULES, Violation
from hopbench.schema.capabilities import REPLICATED
from hopsampler.distributed.group import Group
from hopsampler.distributed.process_group_setup import join, true_on_all_ranks
from hopsampler.graph.partitions.writer import partition_graph
from hopsampler.sampling.spec import Spec
from hopsampler.system.exit_status import signal_name

_NUM_RANKS = 2
_LOST_RANK = 1
# A rank sends its parent one of these two, or a tuple of an exception class and that exception's arguments.
_PROGRESS = "progress"
_FINISHED = "finished"


class Rank:
    """What a scenario sees inside one rank's process."""

    def __init__(self, context: HazardContext, folder: str) -> None:
        self.context = context
        self.number = Group.current().rank
        self._folder = folder

    def build_loader(self, inputs: LoaderInput, **setup_fields: Any) -> LoaderUnderTest:
        """Build this rank's loader. If it cannot shard the seeds itself, it gets those of every second batch."""
        partition_folder = None
        if self.context.partition != REPLICATED and self.context.has_our_loader:
            partition_folder = os.path.join(self._folder, inputs.graph.checksum)
            if self.number == 0:
                partition_graph(inputs.graph, _NUM_RANKS, partition_folder, self.context.partition)
            true_on_all_ranks(True)  # a barrier
        can_shard = self.context.has_our_loader or self.context.backend.shards
        rank_inputs = inputs if can_shard else self._shard(inputs)
        loader = self.context.build_loader(rank_inputs, parts=partition_folder, shard=can_shard, **setup_fields)
        return replace(loader, inputs=self.context.adapt(inputs))

    def _shard(self, inputs: LoaderInput) -> LoaderInput:
        num_seeds = len(inputs.seeds)
        block_size = min(inputs.batch_size, (num_seeds + _NUM_RANKS - 1) // _NUM_RANKS)
        ranks = np.arange(num_seeds) // block_size % _NUM_RANKS
        return replace(inputs, seeds=inputs.seeds[ranks == self.number])

    def validate(self, loader: LoaderUnderTest, batches: Iterable[Any]) -> None:
        """Fail unless this rank's batches are correct, and all ranks together got each seed once."""
        import torch

        inputs = loader.inputs
        local_seeds: list[int] = []
        for batch in map(loader.feed.to_batch, batches):
            if isinstance(batch, Violation):
                raise CheckFailedError.from_violation(batch)
            seeds = batch.node[: batch.num_sampled_nodes[0]]
            if violations := check_batch(inputs.graph, inputs.spec, seeds, batch, loader.ordered):
                raise CheckFailedError.from_violation(violations[0])
            local_seeds += seeds.tolist()

        torch.distributed.barrier()
        seeds_by_rank: list[list[int]] = [[] for _ in range(_NUM_RANKS)]
        torch.distributed.all_gather_object(seeds_by_rank, local_seeds)
        delivered = Counter(seed for rank_seeds in seeds_by_rank for seed in rank_seeds)
        requested = Counter(inputs.seeds.tolist())
        if miscounted := (delivered - requested) + (requested - delivered):
            seed = min(miscounted)
            raise CheckFailedError(RULES["each-seed-once"], f"seed {seed} {delivered[seed]} times across the ranks")


def _synchronized_epoch(loader: LoaderUnderTest) -> Iterator[Any]:
    """Yield an epoch, with an all-reduce for each batch."""
    for batch in loader.epoch():
        true_on_all_ranks(True)
        yield batch


@dataclass(frozen=True)
class _RankProcess:
    """A rank as its parent sees it."""

    number: int
    process: Any
    messages: Connection

    def receive(self) -> bool:
        """Read the rank's next message, and return whether it has finished. Raise its error if it failed."""
        try:
            message = self.messages.recv() if self.messages.poll(1) else None
        except EOFError:
            message = None
        if message is None:
            self.process.join()
            code = self.process.exitcode
            cause = f"signal {signal_name(-code)}" if code < 0 else f"status {code}"
            # These are the words of torch.multiprocessing.spawn, which the diagnosis recognizes.
            raise RuntimeError(f"process {self.number} terminated with {cause}")
        if message in (_PROGRESS, _FINISHED):
            return bool(message == _FINISHED)
        error_class, *arguments = message
        if error_class is AcceptedError:
            self.process.join()
        raise error_class(*arguments)


def _run_on_ranks(
    context: HazardContext, scenario: Callable[[Rank], None], partition: str, ignored_rank: int | None = None
) -> None:
    """Run `scenario` in every rank. The first rank that raises or dies decides the outcome, unless it is ignored."""
    spawn = multiprocessing.get_context("spawn")
    context.note("running two ranks")
    with tempfile.TemporaryDirectory() as folder:
        ranks = []
        for number in range(_NUM_RANKS):
            receiver, sender = spawn.Pipe(duplex=False)
            arguments = (number, context.backend_name, context.start_method, scenario, partition, folder, sender)
            process = spawn.Process(target=_rank_main, args=arguments)
            process.start()
            sender.close()
            ranks.append(_RankProcess(number, process, receiver))
        try:
            _wait_until_finished(context, [rank for rank in ranks if rank.number != ignored_rank])
            for rank in ranks:
                rank.process.join(0 if rank.number == ignored_rank else None)
        finally:
            for rank in ranks:
                rank.process.kill()
                rank.process.join()


def _wait_until_finished(context: HazardContext, ranks: list[_RankProcess]) -> None:
    running = list(ranks)
    while running:
        ready = wait([rank.process.sentinel for rank in running] + [rank.messages for rank in running])
        rank = next(rank for rank in running if rank.process.sentinel in ready or rank.messages in ready)
        has_finished = rank.receive()
        if has_finished:
            running.remove(rank)
        context.note("")


def _rank_main(
    number: int,
    backend: str,
    start_method: str | None,
    scenario: Callable[[Rank], None],
    partition: str,
    folder: str,
    parent: Connection,
) -> None:
    try:
        context = HazardContext(backend, start_method, note=lambda _: parent.send(_PROGRESS), partition=partition)
        join(number, _NUM_RANKS, os.path.join(folder, "store"))
        scenario(Rank(context, folder))
        context.backend.leave()
    except CheckFailedError as error:
        parent.send((CheckFailedError, error.expected, error.got))
    except (AcceptedError, NotApplicableError) as error:
        parent.send((type(error), str(error)))
    except Exception as error:
        parent.send((RuntimeError, f"Caught {type(error).__name__} in rank {number}.\n{traceback.format_exc()}"))
    else:
        parent.send(_FINISHED)


def _uneven(rank: Rank) -> None:
    """Three batches, then fewer seeds than ranks, then one huge batch."""
    graph = random_graph()
    for num_seeds, batch_size in ((129, 64), (1, 64), (129, 10**13)):
        loader = rank.build_loader(LoaderInput(graph, Spec([10, 10]), np.arange(num_seeds), batch_size))
        rank.validate(loader, _synchronized_epoch(loader))


def _eval_after_train(rank: Rank) -> None:
    inputs = node_input()
    all_nodes = np.arange(inputs.graph.num_nodes)
    train_loader = rank.build_loader(inputs)
    eval_loader = rank.build_loader(LoaderInput(inputs.graph, Spec([-1]), all_nodes, batch_size=10**13))
    for _ in range(2):
        rank.validate(train_loader, _synchronized_epoch(train_loader))
        rank.validate(eval_loader, _synchronized_epoch(eval_loader))


def _small_shared_memory(rank: Rank) -> None:
    graph = random_graph(num_nodes=50_000, num_features=512)
    loader = rank.build_loader(LoaderInput(graph, Spec([10, 10]), np.arange(8 * 256), batch_size=256))
    rank.validate(loader, _synchronized_epoch(loader))


def _lose_a_rank(rank: Rank, stalls: bool, partitioned: bool) -> None:
    """On a graph partitioned by hopbench, the loader must notice the loss.

    Otherwise the all-reduce notices it, once no worker of the lost rank holds its socket open.
    """
    inputs = node_input(num_batches=64)
    if partitioned and rank.context.has_our_loader:
        # One epoch without a timeout comes first, so that compiling the kernels is not taken for a stall.
        warm_up = rank.build_loader(inputs)
        rank.validate(warm_up, warm_up.epoch())
        batches = rank.build_loader(inputs, timeout=TIMEOUT).epoch()
        error_pattern = rf"^rank {_LOST_RANK} has"
    else:
        batches = _synchronized_epoch(rank.build_loader(inputs))
        error_pattern = r"Connection (closed|reset) by peer|Broken pipe"
    with accept_error(error_pattern):
        for step, _ in enumerate(batches):
            if rank.number == _LOST_RANK and step == 2:
                if stalls:
                    time.sleep(3600)
                else:
                    os.kill(os.getpid(), signal.SIGKILL)
    raise CheckFailedError("an error", "an epoch that ended without the other rank")


def uneven(context: HazardContext, partition: str) -> None:
    _run_on_ranks(context, _uneven, partition)


def eval_after_train(context: HazardContext, partition: str) -> None:
    _run_on_ranks(context, _eval_after_train, partition)


def small_shared_memory(context: HazardContext, partition: str) -> None:
    _run_on_ranks(context, _small_shared_memory, partition)


def rank_lost(context: HazardContext, partition: str, stalls: bool = False) -> None:
    scenario = partial(_lose_a_rank, stalls=stalls, partitioned=partition != REPLICATED)
    _run_on_ranks(context, scenario, partition, ignored_rank=_LOST_RANK)
