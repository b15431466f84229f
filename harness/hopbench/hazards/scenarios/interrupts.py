"""Scenarios in which the user stops waiting: Ctrl-C in a notebook, and a script that ends before its epoch does."""

import gc
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hopbench.conformance.context import NotApplicableError
from hopbench.hazards.context import HazardContext, LeakError, LoaderUnderTest
from hopbench.hazards.scenarios.graphs import node_input

NUM_INTERRUPTS = 60
_WORK_SECONDS = 6.0
_WAIT_SECONDS = 8.0


def interrupted(context: HazardContext) -> None:
    """The moments are spread over the length of an epoch, which includes starting and stopping any workers."""
    loader = context.build_loader(node_input(), threads=1 if context.start_method else 2)
    loader.validate()
    start = time.perf_counter()
    _run_epoch(loader)
    epoch_seconds = time.perf_counter() - start
    before = _num_threads_and_processes()

    moments = random.Random(0)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for number in range(NUM_INTERRUPTS):
        context.note(f"interrupt {number + 1}")
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + moments.random() * epoch_seconds)
            _run_epoch(loader)
            signal.setitimer(signal.ITIMER_REAL, 0)
            time.sleep(0)  # a signal that has just arrived is handled here
    context.note("drawing batches after the interrupts")
    loader.validate()

    give_up = time.monotonic() + _WAIT_SECONDS
    while (after := _num_threads_and_processes()) > before + 1:  # a helper thread may have started late
        if time.monotonic() > give_up:
            raise LeakError(f"about {before} threads and processes, as before the interrupts", f"{after}")
        context.note("")
        time.sleep(0.1)


def _run_epoch(loader: LoaderUnderTest) -> None:
    """It sends no progress notes, since an interrupt could cut one in half."""
    for _ in loader.feed.epoch():
        pass


def _num_threads_and_processes() -> int:
    gc.collect()
    return len(sys._current_frames()) + len(multiprocessing.active_children())


@dataclass(frozen=True)
class _BusyInTorch:
    """Once the file `go` exists, each batch creates `busy` and computes for some seconds."""

    go: Path
    busy: Path

    def __call__(self, batch: Any) -> Any:
        import torch

        with suppress(OSError):  # the scenario removes the folder
            self.go.stat()
            self.busy.touch()
            values, end = torch.rand(1 << 14), time.monotonic() + _WORK_SECONDS
            while time.monotonic() < end:
                values = values.tanh()
        return batch


def exit_while_working(context: HazardContext) -> None:
    with tempfile.TemporaryDirectory() as folder:
        transform = _BusyInTorch(Path(folder, "go"), Path(folder, "busy"))
        loader = context.build_loader(node_input(num_batches=32), worker_transform=transform)
        epoch = loader.epoch()
        context.kept_alive += [loader, epoch, next(epoch)]
        transform.go.touch()
        context.kept_alive.append(next(epoch))  # this makes room for another batch
        give_up = time.monotonic() + _WAIT_SECONDS
        while not transform.busy.exists():
            if time.monotonic() > give_up:
                raise NotApplicableError("its loader runs no transform in these workers")
            context.note("")
            time.sleep(0.05)
