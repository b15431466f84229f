"""`AllToAll`: sending arrays from every rank to every other rank, over a private gloo group.

Because each instance has its own group, a thread can use it while other instances and the user's own collectives are
running. The group is gloo even if the user's is NCCL, since partitions are sampled on the CPU.

Gloo does not say which rank made an exchange fail, so the ranks find that out through the store. The first rank to
notice a failure sets an alarm key. Each rank that sees the alarm answers a roll call, and those that do not answer
are the cause.
"""

import ctypes
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from hopsampler.distributed.group import STORE_LOST, StoreLostError, call_store, format_ranks
from hopsampler.distributed.rendezvous import Rendezvous, finish_reading, wait_for_keys
from hopsampler.errors import RankError

Array = NDArray[Any]

_ALIGNMENT = 64
# How often a waiting rank checks the alarm key, in seconds.
_POLL_INTERVAL = 0.25
# How many seconds the ranks have to answer a roll call, and the store to answer one request.
_ROLL_CALL_TIMEOUT = 3.0
# Gloo needs a finite timeout, so this many seconds stand for none.
_NO_TIMEOUT = 1e8
_ALARM_KEY = "alarm"
# An alarm that starts with this holds a complete error message, and needs no roll call.
_ABORT_MARK = "!"


class AllToAll:
    """Creating one is a collective operation. One thread may use it at a time, and after an error it stays broken.

    `allocate(size)` returns the byte arrays that hold messages.
    """

    def __init__(self, rendezvous: Rendezvous, timeout: float, allocate: Callable[[int], Array]) -> None:
        self.group = rendezvous.group
        self.bytes_sent = 0  # to other ranks
        self.is_closing = False  # whether its thread is only finishing batches that will not be used
        self._timeout = timeout
        self._allocate = allocate
        self._pid = os.getpid()
        self._failure: str | None = None
        self._num_exchanges = 0
        self._num_closes = 0
        if self.group.size > 1:
            self._store = rendezvous.new_store()
            self._gloo = self._connect()

    def _connect(self) -> Any:
        from torch import distributed

        # Gloo's timeout must expire after ours, whose error names the rank.
        seconds = self._timeout + 2 * _ROLL_CALL_TIMEOUT if self._timeout < math.inf else _NO_TIMEOUT
        gloo_timeout = timedelta(seconds=seconds)
        try:
            return distributed.ProcessGroupGloo(self._store, self.group.rank, self.group.size, gloo_timeout)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0][:300]
            raise RankError(f"the ranks cannot connect ({cause}): set GLOO_SOCKET_IFNAME to their interface") from error

    def exchange(self, messages: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Send `messages[rank]` to each rank, and return the message from each rank as byte arrays.

        All messages must have the same number of arrays.
        """

        def fill(rank: int, buffers: list[Array]) -> None:
            for buffer, array in zip(buffers, messages[rank], strict=True):
                buffer[:] = _as_bytes(array)

        sizes = np.array([[array.nbytes for array in message] for message in messages], np.int64)
        received = self.fill_and_exchange(sizes, fill)
        received[self.group.rank] = list(map(_as_bytes, messages[self.group.rank]))
        return received

    def fill_and_exchange(
        self, send_sizes: Array, fill: Callable[[int, list[Array]], None], receive_sizes: Array | None = None
    ) -> list[list[Array]]:
        """Like `exchange`, but with no copy and no message from this rank to itself.

        `fill(rank, buffers)` writes the message for another rank straight into the send buffer. The sizes are in bytes,
        with one row per rank and one column per array. If all ranks pass `receive_sizes`, one round is saved.
        """
        if self._failure:
            raise RankError(self._failure)
        if self._pid != os.getpid():
            raise RankError("a forked process cannot sample across partitions: use thread workers")
        if self.group.size == 1:
            return [[]]

        send_sizes = send_sizes.copy()
        send_sizes[self.group.rank] = 0
        send_buffer, outgoing, send_splits = self._allocate_messages(send_sizes)
        for rank, buffers in enumerate(outgoing):
            if rank != self.group.rank:
                fill(rank, buffers)

        if receive_sizes is None:
            receive_sizes = np.empty_like(send_sizes)
            self._all_to_all(receive_sizes, send_sizes, [], [])  # empty splits mean equal ones
        receive_sizes[self.group.rank] = 0
        receive_buffer, incoming, receive_splits = self._allocate_messages(receive_sizes)
        self._all_to_all(receive_buffer, send_buffer, receive_splits, send_splits)
        self.bytes_sent += sum(send_splits)
        return incoming

    def _allocate_messages(self, sizes: Array) -> tuple[Array, list[list[Array]], list[int]]:
        """One buffer, aligned views of it by rank and array, and the number of its bytes that each rank takes."""
        padded_sizes = (sizes + (_ALIGNMENT - 1)) // _ALIGNMENT * _ALIGNMENT
        starts = padded_sizes.cumsum().reshape(sizes.shape) - padded_sizes
        buffer = self._allocate(int(padded_sizes.sum()))
        views = [
            [buffer[start : start + size] for start, size in zip(rank_starts, rank_sizes, strict=True)]
            for rank_starts, rank_sizes in zip(starts.tolist(), sizes.tolist(), strict=True)
        ]
        return buffer, views, padded_sizes.sum(axis=1).tolist()

    def _all_to_all(self, received: Array, sent: Array, receive_splits: list[int], send_splits: list[int]) -> None:
        import torch

        options = torch.distributed.AllToAllOptions()
        work = self._gloo.alltoall_base(
            torch.from_numpy(received), torch.from_numpy(sent), receive_splits, send_splits, options
        )
        # Keep a reference, because whichever thread drops the last one needs the GIL. If a gloo thread asks for the GIL
        # while the interpreter is exiting, the program aborts.
        self._last_work = work
        try:
            self._wait(work)
        except BaseException:
            # Gloo cannot cancel a collective, and freeing its group would wait for it. So leak both on purpose.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._gloo, work)))
            raise
        self._num_exchanges += 1

    def _wait(self, work: Any) -> None:
        """Wait for a collective, and raise if it fails, if it times out, or if another rank sets the alarm."""
        waited = 0.0
        store_answers = True
        while waited < self._timeout:
            with suppress(RuntimeError):  # both a timeout and a failure raise this
                work.wait(timedelta(seconds=_POLL_INTERVAL))
                return
            if work.is_completed():
                with suppress(RuntimeError):  # it may have succeeded just after the timeout
                    work.wait()
                    return
                self._fail("has died")
            waited += _POLL_INTERVAL  # not clock time, which keeps running while this process is suspended
            try:
                if store_answers and self.is_closing and self._is_set(self._closed_key):
                    self.abort("the ranks left a loop at different steps. Leave it together, or build a new loader")
                if store_answers and self._is_set(_ALARM_KEY):
                    break
            except StoreLostError:
                store_answers = False
        self._fail(f"has sent nothing for {self._timeout:g} s: it has stalled, or draws fewer batches than the others")

    def _is_set(self, key: str) -> bool:
        return bool(call_store(lambda: self._store.check([key]), _ROLL_CALL_TIMEOUT))

    @property
    def _closed_key(self) -> str:
        """The key that a rank sets if it closes its loader after as many exchanges as this rank has finished."""
        return f"closed/{self._num_closes}/{self._num_exchanges}"

    def announce_closed(self) -> None:
        """Announce that this rank has closed its loader, so that ranks that are also closing stop waiting for it."""
        if self.group.size > 1 and not self._failure:
            with suppress(StoreLostError):
                call_store(lambda: self._store.set(self._closed_key, ""), _ROLL_CALL_TIMEOUT)
        self.is_closing = False
        self._num_closes += 1

    def abort(self, reason: str) -> None:
        """Tell the other ranks why this one will not finish the current batch."""
        if self.group.size > 1 and not self._failure and self._pid == os.getpid():
            self._failure = f"rank {self.group.rank} could not go on: {reason[:1000]}"
            with suppress(StoreLostError):
                self._set_alarm(_ABORT_MARK + self._failure)

    def _set_alarm(self, text: str) -> str:
        """Set the alarm unless another rank already has. Returns the text of whichever was first."""
        return str(call_store(lambda: self._store.compare_set(_ALARM_KEY, "", text).decode(), _ROLL_CALL_TIMEOUT))

    def _fail(self, symptom: str) -> NoReturn:
        """Raise an error that names the rank at fault. `symptom` completes the sentence "rank 2 ..."."""
        try:
            alarm = self._set_alarm(symptom)
            if alarm.startswith(_ABORT_MARK):
                self._failure = alarm.removeprefix(_ABORT_MARK)
            else:
                suspects = _describe_suspects(self._roll_call())
                self._failure = f"{suspects} {alarm}, so rank {self.group.rank} cannot sample across the partitions"
        except StoreLostError:
            self._failure = STORE_LOST
        raise RankError(self._failure)

    def _roll_call(self) -> list[int]:
        """Answer the roll call, and return the ranks that do not."""
        ranks = range(self.group.size)
        keys = [f"here/{rank}" for rank in ranks]
        call_store(lambda: self._store.set(keys[self.group.rank], ""), _ROLL_CALL_TIMEOUT)
        absent_ranks = wait_for_keys(self._store, keys, _ROLL_CALL_TIMEOUT)
        live_ranks = [rank for rank in ranks if rank not in absent_ranks]
        finish_reading(self._store, self.group, [f"{key}/read" for key in keys], live_ranks)
        return absent_ranks


def _describe_suspects(absent_ranks: list[int]) -> str:
    if not absent_ranks:
        return "a rank"
    if len(absent_ranks) == 1:
        return format_ranks(absent_ranks)
    return f"one of {format_ranks(absent_ranks)}"


def _as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
