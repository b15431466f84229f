"""The consumer's side of a worker process: starting it, sending it tasks, and detecting its death or a stall."""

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
from operator import attrgetter
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from hopsampler.errors import InputError
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers.base import BUSY_TIMEOUT_FACTOR, Failure, cancelled_error, stall_error
from hopsampler.loading.workers.process_main import MAX_MESSAGE_BYTES, STACK_SIGNAL, TaskMessage, serve
from hopsampler.loading.workers.shared_slots import Slot
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.kept_memory import HighWaterMark
from hopsampler.system.exit_status import describe_exit
from hopsampler.system.forkserver_cleanup import remove_forkserver_socket_at_exit
from hopsampler.system.libc import create_memfd
from hopsampler.system.lifeline import Lifeline, close_on_fork
from hopsampler.system.limits import out_of_memory_kills
from hopsampler.system.stacks import StackFile
from hopsampler.system.stall_watch import TICK, StallWatch

# How many of one worker's slots the consumer's batches may occupy. Further batches are copied out of their slots.
# A plain loop holds two batches while it fetches the next, and the third slot allows for one that is kept.
MAX_HELD_SLOTS = 3
# The seconds between readings of the kernel's count of out-of-memory kills.
_OOM_RECOUNT_INTERVAL = 5.0
# The seconds to wait for a process that is known to be exiting.
_EXIT_TIMEOUT = 5


class WorkerDiedError(Exception):
    """A worker process has died. Users never see this: it leads to a restart, or to a WorkerError with `advice`."""

    def __init__(self, event: str, advice: str, during_start_up: bool, out_of_memory: bool) -> None:
        super().__init__(event)
        self.advice = advice
        self.during_start_up = during_start_up
        self.out_of_memory = out_of_memory


@contextmanager
def _interrupts_blocked(start_method: str) -> Iterator[None]:
    """Block SIGINT while a worker starts. It inherits the mask, so Ctrl-C cannot kill it before it ignores the signal.

    Under forkserver nothing is blocked, because the server would pass the mask on to the user's other processes.
    """
    if start_method == "spawn":
        resource_tracker.ensure_running()  # starting the tracker unblocks SIGINT, so do that first
    blocked = [] if start_method == "forkserver" else [signal.SIGINT]
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@contextmanager
def _explaining_forkserver_errors(start_method: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if start_method == "forkserver" and isinstance(error, ChildProcessError):
            raise InputError(
                "this process was forked from one that had started the fork server, and cannot use that server: "
                "use start_method='spawn', 'fork' or 'thread'"
            ) from error
        if "AF_UNIX path too long" in str(error):
            raise InputError(
                f"the fork server's socket cannot be created in {gettempdir()}, because that path is too long: "
                "set TMPDIR to a shorter one, or use start_method='spawn'"
            ) from error
        raise


class ProcessWorker:
    """One worker process. `RestartingWorker` wraps it, and replaces it if it dies.

    Its slots are in shared memory, or are files in `slot_folder` if that is given. When the consumer holds too many
    of them, batches are copied into `copy_buffers`.
    """

    def __init__(
        self,
        name: str,
        pickled_job: bytes,
        start_method: str,
        timeout: float,
        copy_buffers: BufferPool,
        slot_folder: Path | None,
    ) -> None:
        self._name = name
        self._start_method = start_method
        self._timeout = timeout
        self._copy_buffers = copy_buffers
        self._slot_folder = slot_folder
        self._slots: list[Slot] = []
        self._queued_slots: deque[Slot] = deque()  # those of the submitted tasks, oldest first
        self._result_sizes = HighWaterMark()
        self._has_replied = False
        self._cancelled = False
        self._count_oom_kills()
        self._start_process(pickled_job)
        if start_method == "forkserver":
            remove_forkserver_socket_at_exit()
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def _start_process(self, pickled_job: bytes) -> None:
        with ExitStack() as resources, ExitStack() as temporaries:
            # With packets, a message arrives whole or not at all, whenever the worker dies.
            self._socket, worker_socket = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            resources.enter_context(close_on_fork(self._socket))
            temporaries.enter_context(worker_socket)
            self._stack_file = resources.enter_context(closing(StackFile()))
            lifeline = resources.enter_context(closing(Lifeline()))
            # The job goes through a file: `start` blocks forever on large arguments if the child dies early.
            job_file = temporaries.enter_context(close_on_fork(os.fdopen(create_memfd("hopbench-job"), "wb")))
            job_file.write(pickled_job)
            job_file.flush()
            self._send(b"!", [job_file.fileno(), self._stack_file.fileno(), lifeline.child_end])
            context: Any = multiprocessing.get_context(self._start_method)
            is_fork = self._start_method == "fork"
            self._process = context.Process(
                target=serve, args=(worker_socket, is_fork), name="hopbench-worker", daemon=True
            )
            with _interrupts_blocked(self._start_method), _explaining_forkserver_errors(self._start_method):
                self._process.start()
            self.pid: int = self._process.pid
            with suppress(ProcessLookupError):
                lifeline.tie(self.pid)
                if self._start_method == "forkserver":  # it would keep the cores that the server had when it started
                    os.sched_setaffinity(self.pid, os.sched_getaffinity(0))
            self._resources = resources.pop_all()

    def _count_oom_kills(self) -> None:
        """Note the kernel's count. If it is higher when the worker is killed, the cause is taken to be memory."""
        self._oom_kills = out_of_memory_kills()
        self._oom_kills_counted_at = time.monotonic()

    def submit(self, task: Task) -> None:
        idle_slots = [slot for slot in self._slots if not slot.held and slot not in self._queued_slots]
        slot = max(idle_slots, key=attrgetter("retired"), default=None)  # replacing a retired one frees its memory
        descriptors = []
        if slot is None or slot.retired:
            slot = self._new_slot(replacing=slot)
            descriptors.append(slot.file.fileno())
        pickled_seeds = pickle.dumps(task.seeds, protocol=4)
        slot.write_seeds(pickled_seeds)
        self._queued_slots.append(slot)
        on_disk = self._slot_folder is not None
        message = TaskMessage(task.number, task.key, self._slots.index(slot), len(pickled_seeds), on_disk)
        with suppress(ConnectionError):  # `receive` reports a dead worker, in batch order
            self._send(pickle.dumps(message), descriptors)

    def _new_slot(self, replacing: Slot | None) -> Slot:
        if replacing is None:
            slot = Slot(self._slot_folder)
            self._slots.append(slot)
        else:
            replacing.close()
            slot = Slot(self._slot_folder)
            self._slots[self._slots.index(replacing)] = slot
        return slot

    def _send(self, message: bytes, descriptors: Sequence[int]) -> None:
        ancillary = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))] if descriptors else []
        self._socket.sendmsg([message], ancillary, socket.MSG_NOSIGNAL)

    def receive(self, batch_number: int) -> Any:
        reply = pickle.loads(self._wait(batch_number))
        self._has_replied = True
        if time.monotonic() - self._oom_kills_counted_at > _OOM_RECOUNT_INTERVAL and self._process.exitcode is None:
            self._count_oom_kills()  # this worker is alive, so any kills so far were of other processes
        slot = self._queued_slots.popleft()
        if isinstance(reply, Failure):
            return reply
        if self._result_sizes.has_fallen(reply.end):
            self._copy_buffers.release()
            for oversized in self._slots:
                oversized.retired = True
        too_many_held = sum(other.held for other in self._slots) >= MAX_HELD_SLOTS
        return slot.read_result(reply, self._copy_buffers if too_many_held else None)

    def _wait(self, batch_number: int) -> bytes:
        """Return the worker's next message. Raises if it dies or stalls first, or if the wait is cancelled."""
        stall_watch = None
        while not self._poller.poll(TICK * 1000):
            if self._process.exitcode is not None and not self._poller.poll(0):
                raise self._died_error(batch_number)
            if self._cancelled:
                raise cancelled_error(batch_number)
            if self._timeout == math.inf:
                continue  # watching needs psutil. Other frameworks' environments may lack it, and set no timeout
            if stall_watch is None:
                from hopsampler.system.process_tree import ProcessTree

                busy_timeout = BUSY_TIMEOUT_FACTOR * self._timeout
                stall_watch = StallWatch(ProcessTree(self.pid).work, self._timeout, busy_timeout)
            if reason := stall_watch.check():
                stack = self._stack_file.request(self.pid, STACK_SIGNAL)
                raise stall_error(f"{self._name} (pid {self.pid})", batch_number, reason, stack)
        # If the worker died with unread tasks, the first read fails. The replies that it had sent can still be read.
        for _ in range(2):
            with suppress(ConnectionError):
                if message := self._socket.recv(MAX_MESSAGE_BYTES):
                    return message
        raise self._died_error(batch_number)

    def _died_error(self, batch_number: int) -> WorkerDiedError:
        self._process.join(_EXIT_TIMEOUT)
        exit_code = self._process.exitcode
        cause = "closed its connection" if exit_code is None else describe_exit(exit_code, self._oom_kills)
        during_start_up = exit_code == 1 and not self._has_replied and self._start_method != "fork"
        out_of_memory = "memory" in cause
        if out_of_memory:
            advice = "Use fewer workers or smaller batches"
        elif during_start_up:
            advice = (
                f"Under {self._start_method}, each worker imports the main script: keep that in a file, with "
                "its work under `if __name__ == '__main__':`, or use start_method='thread'"
            )
        else:
            advice = "Use num_workers=0 to see whether worker_transform is the cause"
        event = f"{self._name} (pid {self.pid}) {cause} before batch {batch_number} was done"
        return WorkerDiedError(event, advice, during_start_up=during_start_up, out_of_memory=out_of_memory)

    def cancel_wait(self) -> None:
        self._cancelled = True

    def ask_to_stop(self) -> None:
        self._socket.close()

    def close(self, timeout: float) -> None:
        self._process.join(timeout if self._has_replied else 0)
        self._process.kill()
        self._process.join(_EXIT_TIMEOUT)
        self._resources.close()
        while self._slots:
            self._slots.pop().close()
        with suppress(ValueError):  # it is in an uninterruptible system call, and will die when that returns
            self._process.close()
