"""What runs inside a worker process. It imports torch only if the user's code does."""

import faulthandler
import gc
import os
import pickle
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

from hopbench.loading.global_streams import seed_globals
from hopbench.loading.job import Job
from hopbench.loading.schedule import Task
from hopbench.loading.slots import Parcel, SlotWriter
from hopbench.loading.worker import Failure
from hopbench.sampling.buffers import BufferPool

STACK_SIGNAL = signal.SIGUSR2
# Every message is far shorter: arrays go through slots, and error texts are cut.
MOST_BYTES = 1 << 17

_IMPORT_ADVICE = (
    ". Define worker_transform and the sampler's class at the top level of a module that can be imported, "
    "or use start_method='thread'"
)
_CUDA_ADVICE = ". CUDA cannot be used in a forked worker: move that step from `worker_transform` to `transform`"


class Order(NamedTuple):
    """A task as it is sent. A slot's descriptor comes with the first order that uses it."""

    number: int
    key: int
    slot: int
    seed_bytes: int
    on_disk: bool


def serve(connection: socket.socket, forked: bool) -> None:
    """Answer orders until the consumer hangs up. The first message has the job, stack file and lifeline."""
    gc.freeze()  # collecting a CUDA tensor that a fork inherited would abort the worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the consumer's to handle
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    connection.settimeout(None)
    with suppress(ConnectionError):
        descriptors = socket.recv_fds(connection, 1, 3)[1]
        if descriptors:
            job_file, stack_file, _lifeline = descriptors
            faulthandler.register(STACK_SIGNAL, stack_file, all_threads=True)
            _answer_orders(connection, _load(job_file), forked)


def _load(job_file: int) -> Job | Failure:
    try:
        with open(job_file, "rb") as file:
            file.seek(0)
            job: Job = pickle.load(file)
    except Exception as error:
        return Failure.of(error, "loading the sampler and worker_transform", _IMPORT_ADVICE)
    return job


def _answer_orders(connection: socket.socket, job: Job | Failure, forked: bool) -> None:
    slots: dict[int, SlotWriter] = {}
    buffers, pid = BufferPool(), os.getpid()
    while True:
        message, descriptors, _, _ = socket.recv_fds(connection, MOST_BYTES, 1)
        if not message:
            return
        order: Order = pickle.loads(message)
        if descriptors:
            if order.slot in slots:
                slots[order.slot].close()
            slots[order.slot] = SlotWriter(descriptors[0], order.on_disk)
        try:
            answer = job if isinstance(job, Failure) else _fill(slots[order.slot], job, order, buffers)
        except (Exception, SystemExit) as error:
            advice = _CUDA_ADVICE if forked and "cuda" in str(error).lower() else ""
            answer = Failure.of(error, f"making batch {order.number}", advice)
        if os.getpid() != pid:  # the user's code forked, and its child must not answer too
            return
        connection.send(pickle.dumps(answer), socket.MSG_NOSIGNAL)


def _fill(slot: SlotWriter, job: Job, order: Order, buffers: BufferPool) -> Parcel:
    task = Task(order.number, order.key, pickle.loads(slot.begin(order.seed_bytes)))
    if not job.runs_user_code:
        return slot.finish(job.run(task, slot))
    # The user's code may keep its batch, so that batch cannot live in a slot that will be reused.
    if torch := seed_globals(task.key, job.transform is not None):
        # An OpenMP team does not survive a fork, and several workers' teams would fight over the cores.
        torch.set_num_threads(1)
    return slot.finish(job.run(task, buffers))
