"""The consumer's side of a worker process."""

import array
import math
import multiprocessing
import os
import pickle
import select
import signal
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

from hopbench.loading.schedule import Task
from hopbench.loading.serve import MOST_BYTES, STACK_SIGNAL, Order, serve
from hopbench.loading.slots import Slot
from hopbench.loading.worker import BUSY_TIMEOUTS, Failure, abandoned_error, stall_error
from hopbench.processes.endings import describe_exit
from hopbench.processes.janitor import tidy_after_fork_server
from hopbench.processes.lifeline import Lifeline, close_on_fork
from hopbench.processes.limits import out_of_memory_kills
from hopbench.processes.memfd import create_memfd
from hopbench.processes.stacks import StackFile
from hopbench.processes.watch import TICK, Watch
from hopbench.sampling.buffers import BufferPool

# How many of one worker's slots the consumer may hold. Beyond that, batches are copied out. A plain loop
# holds two batches while it fetches, and the third allows for one that is kept.
MOST_HELD = 3
# The seconds between two readings of the kernel's count of kills for memory.
_RECOUNT = 5.0


class WorkerDiedError(Exception):
    """It never reaches the user: the worker is replaced, or this becomes a WorkerError with the `advice`."""

    def __init__(self, event: str, advice: str, in_start_up: bool, out_of_memory: bool) -> None:
        super().__init__(event)
        self.advice, self.in_start_up, self.out_of_memory = advice, in_start_up, out_of_memory


@contextmanager
def _interrupts_blocked(start_method: str) -> Iterator[None]:
    """A worker inherits the mask, so a Ctrl-C cannot kill it before it is ready to ignore one.

    The fork server would pass the mask to the user's other processes too, so it is left alone.
    """
    if start_method == "spawn":
        resource_tracker.ensure_running()  # its own start ends by unblocking
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT] * (start_method != "forkserver"))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class ProcessWorker:
    """One process of a `RestartingWorker`. `job` is a pickled `Job`. Given a `folder`, the slots are files there."""

    def __init__(
        self, name: str, job: bytes, start_method: str, timeout: float, copies: BufferPool, folder: Path | None
    ) -> None:
        self._name, self._start_method, self._timeout, self._copies = name, start_method, timeout, copies
        self._folder = folder
        self._slots: list[Slot] = []
        self._queued: deque[Slot] = deque()
        self._answered = self._abandoned = False
        self._memory_kills, self._counted_at = out_of_memory_kills(), time.monotonic()
        with ExitStack() as kept, ExitStack() as passing:
            # Packets, so that a message arrives whole or not at all, whenever the worker dies.
            self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            kept.enter_context(close_on_fork(self._socket))
            passing.enter_context(theirs)
            self._stacks = kept.enter_context(closing(StackFile()))
            lifeline = kept.enter_context(closing(Lifeline()))
            job_file = passing.enter_context(close_on_fork(os.fdopen(create_memfd("hopbench-job"), "wb")))
            job_file.write(job)
            job_file.flush()
            self._send(b"!", [job_file.fileno(), self._stacks.fileno(), lifeline.child_end])
            # The arguments stay tiny: `start` blocks for good on a large pickle if the child dies early.
            context: Any = multiprocessing.get_context(start_method)
            self._process = context.Process(
                target=serve, args=(theirs, start_method == "fork"), name="hopbench-worker", daemon=True
            )
            with _interrupts_blocked(start_method):
                self._process.start()
            self.pid: int = self._process.pid
            with suppress(ProcessLookupError):
                lifeline.tie(self.pid)
            self._resources = kept.pop_all()
        if start_method == "forkserver":
            tidy_after_fork_server()
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def submit(self, task: Task) -> None:
        slot = next((slot for slot in self._slots if not slot.held and slot not in self._queued), None)
        descriptors = []
        if slot is None or slot.retired:
            place = len(self._slots) if slot is None else self._slots.index(slot)
            if slot:
                slot.close()
            self._slots[place : place + 1] = [slot := Slot(self._folder)]
            descriptors.append(slot.file.fileno())
        slot.put_seeds(seeds := pickle.dumps(task.seeds, protocol=4))
        self._queued.append(slot)
        order = Order(task.number, task.key, self._slots.index(slot), len(seeds), self._folder is not None)
        with suppress(ConnectionError):  # a death is reported by `receive`, in the order of the batches
            self._send(pickle.dumps(order), descriptors)

    def _send(self, message: bytes, descriptors: Sequence[int]) -> None:
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))]
        self._socket.sendmsg([message], rights if descriptors else [], socket.MSG_NOSIGNAL)

    def receive(self, number: int) -> Any:
        answer = pickle.loads(self._wait(number))
        self._answered = True
        if time.monotonic() - self._counted_at > _RECOUNT and self._process.exitcode is None:  # those were of others
            self._memory_kills, self._counted_at = out_of_memory_kills(), time.monotonic()
        slot = self._queued.popleft()
        if isinstance(answer, Failure):
            return answer
        running_low = sum(other.held for other in self._slots) >= MOST_HELD
        return slot.open(answer, self._copies if running_low else None)

    def _wait(self, number: int) -> bytes:
        watch = None
        while not self._poller.poll(TICK * 1000):
            if self._process.exitcode is not None and not self._poller.poll(0):
                raise self._death(number)
            if self._abandoned:
                raise abandoned_error(number)
            if self._timeout == math.inf:
                continue  # a peer's interpreter, where there is no timeout, may lack the psutil that a watch needs
            if watch is None:
                from hopbench.processes.tree import Tree

                watch = Watch(Tree(self.pid).work, self._timeout, BUSY_TIMEOUTS * self._timeout)
            if reason := watch.check():
                stack = self._stacks.request(self.pid, STACK_SIGNAL)
                raise stall_error(f"{self._name} (pid {self.pid})", number, reason, stack)
        for _ in range(2):  # a death with orders unread is reported once, ahead of the answers that it left
            with suppress(ConnectionError):
                if message := self._socket.recv(MOST_BYTES):
                    return message
        raise self._death(number)

    def _death(self, number: int) -> WorkerDiedError:
        self._process.join(5)
        code = self._process.exitcode
        ending = "closed its connection" if code is None else describe_exit(code, self._memory_kills)
        advice = "Use num_workers=0 to see whether worker_transform is the cause"
        in_start_up = code == 1 and not self._answered and self._start_method != "fork"
        if out_of_memory := "memory" in ending:
            advice = "Use fewer workers or smaller batches"
        elif in_start_up:
            advice = (
                f"Under {self._start_method}, each worker imports the main script: keep that in a file, with "
                "its work under `if __name__ == '__main__':`, or use start_method='thread'"
            )
        event = f"{self._name} (pid {self.pid}) {ending} before batch {number} was done"
        return WorkerDiedError(event, advice, in_start_up, out_of_memory)

    def abandon(self) -> None:
        self._abandoned = True

    def ask_to_stop(self) -> None:
        self._socket.close()

    def close(self, patience: float) -> None:
        self._process.join(patience if self._answered else 0)
        self._process.kill()
        self._process.join(5)
        self._resources.close()
        while self._slots:
            self._slots.pop().close()
        with suppress(ValueError):  # still in an uninterruptible system call: it will die when that ends
            self._process.close()
