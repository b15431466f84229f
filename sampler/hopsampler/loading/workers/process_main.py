"""The main loop of a worker process. It imports torch only if user code runs in the worker."""

import faulthandler
import gc
import os
import pickle
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hopsampler.loading.global_rng import seed_global_rngs
from hopsampler.loading.job import Job
from hopsampler.loading.schedule import Task
from hopsampler.loading.workers.base import Failure
from hopsampler.loading.workers.shared_slots import ResultLocation, SlotWriter

# On this signal, a worker writes its stack to its stack file.
STACK_SIGNAL = signal.SIGUSR2
# Every message is far shorter than this: arrays go through slots, and error texts are truncated.
MAX_MESSAGE_BYTES = 1 << 17

_IMPORT_ADVICE = (
    ". Define worker_transform and the sampler's class at the top level of a module that can be imported, "
    "or use start_method='thread'"
)
_CUDA_ADVICE = ". CUDA cannot be used in a forked worker: move that step from `worker_transform` to `transform`"


class TaskMessage(NamedTuple):
    """A task as it is sent to a worker. The first message that uses a slot also carries its file descriptor."""

    batch_number: int
    key: int
    slot_number: int
    seed_bytes: int  # the size of the pickled seeds, which are at the start of the slot
    on_disk: bool


def serve(connection: socket.socket, forked: bool) -> None:
    """Run tasks until the consumer closes the connection.

    The first message carries three file descriptors: the pickled job, the stack file, and the lifeline, which only
    has to stay open.
    """
    gc.freeze()  # collecting a CUDA tensor that was inherited through fork would abort the worker
    if forked:  # one of the user's threads may have held the old generator's lock
        np.random.set_bit_generator(type(np.random.get_bit_generator())())  # type: ignore[attr-defined]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the consumer handles Ctrl-C
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    connection.settimeout(None)
    with suppress(ConnectionError):
        _, descriptors, _, _ = socket.recv_fds(connection, bufsize=1, maxfds=3)
        if descriptors:
            job_file, stack_file, _lifeline = descriptors
            faulthandler.register(STACK_SIGNAL, stack_file, all_threads=True)
            _serve_tasks(connection, _load_job(job_file), forked)


def _load_job(job_file: int) -> Job | Failure:
    try:
        with open(job_file, "rb") as file:
            file.seek(0)
            job: Job = pickle.load(file)
    except Exception as error:
        return Failure.of(error, "loading the sampler and worker_transform", _IMPORT_ADVICE)
    return job


def _serve_tasks(connection: socket.socket, job: Job | Failure, forked: bool) -> None:
    """Send one reply per task. If the job could not be loaded, every reply is that failure."""
    slots: dict[int, SlotWriter] = {}
    worker_pid = os.getpid()
    while True:
        data, descriptors, _, _ = socket.recv_fds(connection, MAX_MESSAGE_BYTES, 1)
        if not data:
            return
        message: TaskMessage = pickle.loads(data)
        if descriptors:
            if message.slot_number in slots:
                slots[message.slot_number].close()
            slots[message.slot_number] = SlotWriter(descriptors[0], message.on_disk)
        try:
            reply = job if isinstance(job, Failure) else _run_task(job, message, slots[message.slot_number])
        except (Exception, SystemExit) as error:
            advice = _CUDA_ADVICE if forked and "cuda" in str(error).lower() else ""
            reply = Failure.of(error, f"making batch {message.batch_number}", advice)
        if os.getpid() != worker_pid:  # the user's code forked, and its child must not reply too
            return
        connection.send(pickle.dumps(reply), socket.MSG_NOSIGNAL)


def _run_task(job: Job, message: TaskMessage, slot: SlotWriter) -> ResultLocation:
    """Read the seeds from the slot, and write the result into it."""
    seeds = pickle.loads(slot.read_seeds(message.seed_bytes))
    task = Task(message.batch_number, message.key, seeds)
    if not job.runs_user_code:
        return slot.write_result(job.run(task, slot))
    torch = seed_global_rngs(task.key, needs_torch=job.transform is not None)
    if torch:
        # OpenMP's threads do not survive a fork, and those of several workers would compete for the cores.
        torch.set_num_threads(1)
    # The user's code may keep its batch, so the batch cannot be allocated in a slot that will be reused.
    return slot.write_result(job.run(task, out=None))
