"""Scenarios about process lifetimes: forking after threaded work, and workers or parents that die or stall."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from hopbench.backends.base import Setup
from hopbench.conformance.context import SEED, CheckFailedError
from hopbench.hazards.context import HazardContext, LoaderUnderTest, accept_error
from hopbench.hazards.scenarios.graphs import node_input
from hopbench.hazards.scenarios.transforms import WORKER_TRANSFORM, traced_transform

# The loader's timeout in seconds, in the scenarios with a stall.
TIMEOUT = 3.0
_THREADS = 2
_DEATH_PATTERN = r"(?i)worker.*(killed|exited|died)"
_STALL_PATTERN = r"(?i)timed out|stalled"


def _start_torch_threads() -> None:
    import torch

    torch.set_num_threads(_THREADS)
    torch.ones(1 << 22).exp().sum()


def workers_after_threads(context: HazardContext) -> None:
    loader = context.build_loader(node_input(), threads=_THREADS)
    _start_torch_threads()
    loader.validate()


def sampling_after_fork(context: HazardContext) -> None:
    """A sampler runs on two threads, first in this process and then in a fork of it."""
    import torch

    inputs = node_input(num_batches=2, batch_size=1000)
    inputs = context.adapt(replace(inputs, spec=replace(inputs.spec, features=False)))  # only loaders gather features
    setup = Setup(threads=_THREADS, seed=SEED, tuned=False)
    feed = context.backend.bare(inputs.graph, inputs.spec, list(inputs.seeds.reshape(2, -1)), setup)
    sampler = LoaderUnderTest(inputs, feed, context.backend.ordered, on_batch=lambda: None)
    sampler.validate()
    _start_torch_threads()
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def sample() -> None:
        batches = list(sampler.epoch())
        torch.set_num_threads(1)  # so that a hang in converting or validating is not blamed on the backend
        try:
            sampler.validate(batches)
        except CheckFailedError as error:
            sender.send((error.expected, error.got))

    context.note("sampling in a forked process")
    process = multiprocessing.get_context("fork").Process(target=sample)
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f"the forked process exited with status {process.exitcode}")
    if receiver.poll():
        expected, got = receiver.recv()
        raise CheckFailedError(expected, got)


def _epoch_with_signal(context: HazardContext, loader: LoaderUnderTest, signal_number: int) -> Iterator[Any]:
    """Yield an epoch, and send the signal to one worker once every worker has delivered a batch."""
    for step, batch in enumerate(loader.epoch()):
        yield batch
        if step == 3:
            os.kill(context.worker_pids()[0], signal_number)
            time.sleep(0.2)  # torch raises from its SIGCHLD handler, which should run here and not at a later line


def worker_killed(context: HazardContext) -> None:
    """hopbench's loader must sample the lost batches again. Any other loader may report the death instead."""
    loader = context.build_loader(node_input(num_batches=32), recover=True)
    with accept_error(None if context.has_our_loader else _DEATH_PATTERN):
        loader.validate(_epoch_with_signal(context, loader, signal.SIGKILL))


def _die(batch: Any) -> Any:
    os.kill(os.getpid(), signal.SIGKILL)


def _block(batch: Any) -> Any:
    time.sleep(3600)


def _expect_error_from_transform(
    context: HazardContext, transform: Callable[[Any], Any], error_pattern: str, **setup_fields: Any
) -> None:
    with traced_transform(context, WORKER_TRANSFORM, transform) as traced:
        loader = context.build_loader(node_input(), worker_transform=traced, **setup_fields)
        with accept_error(error_pattern):
            num_batches = sum(1 for _ in loader.epoch())
    raise CheckFailedError("an error", f"an epoch of {num_batches} batches")


def workers_keep_dying(context: HazardContext) -> None:
    _expect_error_from_transform(context, _die, _DEATH_PATTERN, recover=True)


def worker_blocked(context: HazardContext) -> None:
    _expect_error_from_transform(context, _block, _STALL_PATTERN, timeout=TIMEOUT)


def worker_stopped(context: HazardContext) -> None:
    loader = context.build_loader(node_input(num_batches=32), timeout=TIMEOUT)
    with accept_error(_STALL_PATTERN):
        loader.validate(_epoch_with_signal(context, loader, signal.SIGSTOP))
    raise CheckFailedError("an error", "an epoch that ended although a worker was stopped")


def left_running(context: HazardContext) -> None:
    """Leave an epoch unfinished, for the supervisor to kill the program in the middle of it."""
    loader = context.build_loader(node_input(num_batches=32))
    epoch = loader.epoch()
    batches = [next(epoch) for _ in range(4)]
    context.kept_alive += [loader, epoch, *batches]


def early_exit(context: HazardContext) -> None:
    """Break out of one epoch, run a full one, and leave a third unfinished for the program's exit."""
    loader = context.build_loader(node_input(num_batches=32))
    for _ in loader.epoch():
        break
    loader.validate()
    epoch = loader.epoch()
    first_batch = next(epoch)
    context.kept_alive += [loader, epoch, first_batch]
