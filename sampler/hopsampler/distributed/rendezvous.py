"""`Rendezvous`: ranks exchanging small values during start-up, such as their settings or an error.

It uses the process group's key-value store instead of a collective, so that a rank that never arrives can be named.
"""

import json
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from hopsampler.distributed.group import STORE_LOST, Group, StoreLostError, call_store, format_ranks
from hopsampler.errors import HopbenchError, InputError, RankError, quote

# How many seconds the store may take to answer one call, and how long rank 0 keeps it alive for slower readers.
_STORE_TIMEOUT = 20.0
_MAX_ERROR_LENGTH = 2000


class Rendezvous:
    """One start-up step that all ranks take together. Every rank must take the same steps in the same order.

    `what` describes the step, and completes the sentence "rank 2 did not ...". `advice` is appended to errors.

    Rank 0 gives each rendezvous a random id, which the other ranks request and which prefixes its keys. So no rank ever
    reads keys that a failed rendezvous, or a run that torchrun has restarted, left in the store.
    """

    def __init__(self, group: Group, what: str, timeout: float, advice: str = "") -> None:
        self.group = group
        self._what = what
        self._timeout = timeout
        self._advice = advice
        self._id = secrets.token_hex(8) if group.rank == 0 else None
        self._round = 0
        self._num_stores = 0
        self._all_know_of_failure = False

    def new_store(self) -> Any:
        """A fresh namespace in the store, the same on all ranks that call this in the same order after a `gather`."""
        self._num_stores += 1
        return self.group.store(f"{self._id}/store-{self._num_stores}")

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, after a round trip through JSON. If any rank has reported an error, all raise."""
        messages = self._exchange({"what": self._what, "value": value})
        self._all_know_of_failure = any("error" in message or message["what"] != self._what for message in messages)
        for rank, message in enumerate(messages):
            if "error" in message:
                raise InputError(f"rank {rank} cannot {message['what']}: {message['error']}")
        for rank, message in enumerate(messages):
            if message["what"] != self._what:
                raise InputError(
                    f"rank {self.group.rank} is trying to {self._what} while rank {rank} is trying to "
                    f"{message['what']}: do the same steps in the same order on every rank{self._advice}"
                )
        return [message["value"] for message in messages]

    def agree(self, settings: Mapping[str, Any]) -> None:
        """Raise on every rank unless all ranks pass the same settings."""
        reference, *others = self.gather(dict(settings))
        for rank, other in enumerate(others, start=1):
            for name in reference | other:
                if reference.get(name) != other.get(name):
                    self._all_know_of_failure = True
                    raise InputError(
                        f"the ranks disagree on {name}: rank 0 has {quote(reference.get(name))} and rank {rank} has "
                        f"{quote(other.get(name))}. Give every rank the same{self._advice}"
                    )

    @contextmanager
    def sharing_errors(self) -> Iterator[None]:
        """Report any error in this block to the other ranks, whose next `gather` or `agree` then raises it too."""
        try:
            yield
        except Exception as error:
            if not self._all_know_of_failure:
                with suppress(HopbenchError):
                    self._exchange({"what": self._what, "error": str(error)[:_MAX_ERROR_LENGTH]})
            raise

    def _exchange(self, message: Mapping[str, Any]) -> list[Any]:
        """Publish this rank's message for the next round, and return every rank's."""
        text = json.dumps(message)
        self._round += 1
        if self.group.size == 1:
            return [json.loads(text)]
        store = self.group.store("rendezvous")
        try:
            if self._id is None:
                self._id = self._request_id(store)
            keys = [f"{self._id}/{self._round}/{rank}" for rank in range(self.group.size)]
            call_store(lambda: store.set(keys[self.group.rank], text), _STORE_TIMEOUT)
            hands_out_id = self.group.rank == 0 and self._round == 1
            while_waiting = partial(self._answer_id_requests, store, keys) if hands_out_id else None
            absent_ranks = wait_for_keys(store, keys, self._timeout, while_waiting)
            if absent_ranks:
                self._raise_timeout(absent_ranks)
            messages = call_store(lambda: [json.loads(store.get(key)) for key in keys], _STORE_TIMEOUT)
        except StoreLostError:
            self._all_know_of_failure = True
            raise RankError(STORE_LOST) from None
        finish_reading(store, self.group, [f"{key}/read" for key in keys])
        return messages

    def _raise_timeout(self, absent_ranks: list[int]) -> NoReturn:
        self._all_know_of_failure = True
        raise RankError(
            f"{format_ranks(absent_ranks)} did not {self._what} within {self._timeout:g} s: see its own error, or "
            f"raise the timeout if it is only slow{self._advice}"
        )

    def _request_id(self, store: Any) -> str:
        """Ask rank 0 for the id of this rendezvous. It answers under a random key that this rank chooses."""
        reply_key = secrets.token_hex(8)
        call_store(lambda: store.set(f"id-request/{self.group.rank}", reply_key), _STORE_TIMEOUT)
        if wait_for_keys(store, [reply_key], self._timeout):
            self._raise_timeout([0])
        return str(call_store(lambda: store.get(reply_key).decode(), _STORE_TIMEOUT))

    def _answer_id_requests(self, store: Any, message_keys: list[str]) -> None:
        for rank in range(1, self.group.size):
            request_key = f"id-request/{rank}"
            if store.check([request_key]):
                # Read the request before checking for the rank's message. A rank that has already sent its message
                # here may be requesting the id of the next rendezvous, and must not be given this one.
                reply_key = store.get(request_key).decode()
                if not store.check([message_keys[rank]]) and not store.check([reply_key]):
                    store.set(reply_key, self._id)


def wait_for_keys(
    store: Any, keys: list[str], timeout: float, while_waiting: Callable[[], None] | None = None
) -> list[int]:
    """Wait until all `keys` are set. Returns the positions of those that are still missing after `timeout` seconds.

    This polls, because the store's own `wait` would lock it against other threads.
    """
    deadline = time.monotonic() + (timeout if timeout < math.inf else 1e9)
    pause = 0.001
    while not call_store(lambda: store.check(keys), _STORE_TIMEOUT):
        if time.monotonic() > deadline:
            return call_store(lambda: [i for i, key in enumerate(keys) if not store.check([key])], _STORE_TIMEOUT)
        if while_waiting:
            call_store(while_waiting, _STORE_TIMEOUT)
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return []


def finish_reading(store: Any, group: Group, keys: list[str], live_ranks: list[int] | None = None) -> None:
    """Set this rank's key, to say that it is done with the store.

    Rank 0 also waits for the other ranks, or only for `live_ranks`, because the store may end when rank 0 exits.
    """
    with suppress(StoreLostError):
        call_store(lambda: store.set(keys[group.rank], ""), _STORE_TIMEOUT)
        if group.rank == 0:
            awaited_keys = keys if live_ranks is None else [keys[rank] for rank in live_ranks]
            wait_for_keys(store, awaited_keys, _STORE_TIMEOUT)
