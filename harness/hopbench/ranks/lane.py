"""`Lane`: arrays from every rank to every rank, over a gloo group of its own.

So a thread can use one while the user's own collectives, and other lanes, go on. It is gloo under NCCL too,
since parts are sampled on the CPU.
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

from hopbench.errors import RankError
from hopbench.ranks.group import STORE_LOST, StoreLostError, bounded, ranks_text
from hopbench.ranks.meeting import Meeting, await_keys, see_off

Array = NDArray[Any]

_ALIGNMENT = 64
# A wait looks this often for another rank's alarm. Ranks then get `_ROLL_CALL` seconds to say that they are there.
_POLL, _ROLL_CALL = 0.25, 3.0
_NO_TIMEOUT = 1e8
_ALARM = "alarm"


class Lane:
    """Making one is a collective. One thread at a time may use it, and after an error it stays broken.

    `take(size)` gives the memory for messages.
    """

    def __init__(self, meeting: Meeting, timeout: float, take: Callable[[int], Array]) -> None:
        group = meeting.group
        self.group, self._timeout, self._take, self._pid = group, timeout, take, os.getpid()
        self.bytes_sent = 0  # to other ranks
        self._broken: str | None = None
        self.is_closing = False  # whether its thread is finishing batches that will not be used
        self._exchanges = self._rests = 0
        if group.size > 1:
            from torch import distributed

            self._store = meeting.new_store()
            # Gloo's own limit comes after ours, which names the rank.
            limit = timedelta(seconds=timeout + 2 * _ROLL_CALL if timeout < math.inf else _NO_TIMEOUT)
            try:
                self._gloo: Any = distributed.ProcessGroupGloo(self._store, group.rank, group.size, limit)
            except RuntimeError as error:
                cause = str(error).partition("\n")[0][:300]
                raise RankError(
                    f"the ranks cannot connect ({cause}): set GLOO_SOCKET_IFNAME to their interface"
                ) from error

    def exchange(self, messages: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Give each rank its arrays, and get each rank's for this one, as bytes. All messages have as many arrays."""

        def fill(rank: int, boxes: list[Array]) -> None:
            for box, array in zip(boxes, messages[rank], strict=True):
                box[:] = _bytes(array)

        sizes = np.array([[array.nbytes for array in message] for message in messages], np.int64)
        received = self.fill_and_exchange(sizes, fill)
        received[self.group.rank] = list(map(_bytes, messages[self.group.rank]))
        return received

    def fill_and_exchange(
        self, sizes: Array, fill: Callable[[int, list[Array]], None], coming: Array | None = None
    ) -> list[list[Array]]:
        """`exchange` with no copy, and with no message to oneself. `fill(rank, boxes)` writes each other's.

        `sizes` has the bytes by rank and array. Giving those that are `coming` saves a round, if all ranks do.
        """
        if self._broken or self._pid != os.getpid():
            raise RankError(self._broken or "a forked process cannot sample across parts: use thread workers")
        if self.group.size == 1:
            return [[]]
        sizes = sizes.copy()
        sizes[self.group.rank] = 0
        sent, boxes, lengths = self._boxes(sizes)
        for rank, own in enumerate(boxes):
            if rank != self.group.rank:
                fill(rank, own)
        if coming is None:
            self._all_to_all(coming := np.empty_like(sizes), sizes, [], [])
        coming[self.group.rank] = 0
        received, boxes, coming_lengths = self._boxes(coming)
        self._all_to_all(received, sent, coming_lengths, lengths)
        self.bytes_sent += sum(lengths)
        return boxes

    def _boxes(self, sizes: Array) -> tuple[Array, list[list[Array]], list[int]]:
        """One buffer, its aligned pieces by rank and array, and each rank's length in it."""
        padded = -(-sizes // _ALIGNMENT) * _ALIGNMENT
        starts, buffer = (padded.cumsum().reshape(sizes.shape) - padded).tolist(), self._take(int(padded.sum()))
        pieces = [
            [buffer[start : start + size] for start, size in zip(*own, strict=True)]
            for own in zip(starts, sizes.tolist(), strict=True)
        ]
        return buffer, pieces, padded.sum(axis=1).tolist()

    def _all_to_all(self, received: Array, sent: Array, coming: list[int], going: list[int]) -> None:
        import torch

        options = torch.distributed.AllToAllOptions()
        work = self._gloo.alltoall_base(torch.from_numpy(received), torch.from_numpy(sent), coming, going, options)
        # Whoever drops a work last needs the GIL. A gloo thread that asks for it at the exit aborts the program.
        self._latest = work
        try:
            self._await(work)
        except BaseException:
            # Gloo cannot call a collective off, and freeing its group would wait for it. So neither is ever freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((self._gloo, work)))
            raise
        self._exchanges += 1

    def _await(self, work: Any) -> None:
        waited, store_answers = 0.0, True
        while waited < self._timeout:
            with suppress(RuntimeError):
                work.wait(timedelta(seconds=_POLL))
                return
            if work.is_completed():
                with suppress(RuntimeError):  # it may have ended well just now
                    work.wait()
                    return
                self._fail("has died")
            waited += _POLL  # and not the clock's time, which goes on while this process is suspended
            try:
                if store_answers and self.is_closing and self._is_set(self._rest_key):
                    self.abort("the ranks left a loop at different steps. Leave it together, or build a new loader")
                if store_answers and self._is_set(_ALARM):
                    break
            except StoreLostError:
                store_answers = False
        self._fail(f"has sent nothing for {self._timeout:g} s: it has stalled, or draws fewer batches than the others")

    def _is_set(self, key: str) -> bool:
        return bool(bounded(lambda: self._store.check([key]), _ROLL_CALL))

    @property
    def _rest_key(self) -> str:
        return f"rest/{self._rests}/{self._exchanges}"

    def rest(self) -> None:
        """Say that this rank has closed its loader here, so that one which is closing too waits for no more."""
        if self.group.size > 1 and not self._broken:
            with suppress(StoreLostError):
                bounded(lambda: self._store.set(self._rest_key, ""), _ROLL_CALL)
        self.is_closing, self._rests = False, self._rests + 1

    def abort(self, reason: str) -> None:
        """Tell the others why this rank will not go on with a batch."""
        if self.group.size > 1 and not self._broken and self._pid == os.getpid():
            self._broken = f"rank {self.group.rank} could not go on: {reason[:1000]}"
            with suppress(StoreLostError):
                bounded(lambda: self._store.compare_set(_ALARM, "", f"!{self._broken}"), _ROLL_CALL)

    def _fail(self, how: str) -> NoReturn:
        """The first rank to notice raises the alarm. Those that do not answer it are the cause."""
        store, keys = self._store, [f"here/{rank}" for rank in range(self.group.size)]
        try:
            how = bounded(lambda: store.compare_set(_ALARM, "", how).decode(), _ROLL_CALL)
            if how.startswith("!"):
                self._broken = how[1:]
            else:
                bounded(lambda: store.set(keys[self.group.rank], ""), _ROLL_CALL)
                absent = await_keys(store, keys, _ROLL_CALL)
                who = ranks_text(absent) if len(absent) == 1 else f"one of {ranks_text(absent)}" if absent else "a rank"
                self._broken = f"{who} {how}, so rank {self.group.rank} cannot sample across the parts"
                see_off(store, self.group, [f"{key}/read" for key in keys], sorted({*range(len(keys))} - {*absent}))
        except StoreLostError:
            self._broken = STORE_LOST
        raise RankError(self._broken)


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
