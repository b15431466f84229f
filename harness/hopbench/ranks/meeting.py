"""Ranks telling each other something small. It goes through the store, so a rank that never comes can be named."""

import json
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from hopbench.errors import HopbenchError, InputError, RankError, quote
from hopbench.ranks.group import STORE_LOST, Group, StoreLostError, bounded, ranks_text

# How long the store may take over one answer, and how long rank 0 keeps it alive for slower readers.
_STORE_SECONDS = 20.0


class Meeting:
    """`what` completes "rank 2 did not ...". Every rank must hold the same meetings, in the same order.

    Rank 0 gives each a random name, which the others ask for. So nothing that is left in the store, by a meeting that
    failed or by a run that torchrun has restarted, is ever read.
    """

    def __init__(self, group: Group, what: str, timeout: float, advice: str = "") -> None:
        self.group, self._what, self._timeout, self._advice = group, what, timeout, advice
        self._name = None if group.rank else secrets.token_hex(8)
        self._round = self._stores = 0
        self.is_over = False  # whether all ranks know that it has failed

    def new_store(self) -> Any:
        """Once the ranks have met: keys of their own, the same for all that ask in the same order."""
        self._stores += 1
        return self.group.store(f"{self._name}/store-{self._stores}")

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, as JSON keeps it. If one has refused, all raise."""
        told = self._tell({"what": self._what, "value": value})
        self.is_over = any("error" in each or each["what"] != self._what for each in told)
        for rank, each in enumerate(told):
            if "error" in each:
                raise InputError(f"rank {rank} cannot {each['what']}: {each['error']}")
        for rank, each in enumerate(told):
            if each["what"] != self._what:
                raise InputError(
                    f"rank {self.group.rank} is to {self._what} while rank {rank} is to {each['what']}: do the same "
                    f"steps in the same order on every rank{self._advice}"
                )
        return [each["value"] for each in told]

    def agree(self, settings: Mapping[str, Any]) -> None:
        """Raise on every rank unless all have the same."""
        first, *others = self.gather(dict(settings))
        for rank, own in enumerate(others, 1):
            if name := next((name for name in first | own if first.get(name) != own.get(name)), None):
                self.is_over = True
                raise InputError(
                    f"the ranks disagree on {name}: rank 0 has {quote(first.get(name))} and rank {rank} has "
                    f"{quote(own.get(name))}. Give every rank the same{self._advice}"
                )

    @contextmanager
    def refusals_shared(self) -> Iterator[None]:
        """An error in this block is what the other ranks get from their next `gather`."""
        try:
            yield
        except Exception as error:
            if not self.is_over:
                with suppress(HopbenchError):
                    self._tell({"what": self._what, "error": str(error)[:2000]})
            raise

    def _tell(self, message: Mapping[str, Any]) -> list[Any]:
        text, self._round = json.dumps(message), self._round + 1
        if self.group.size == 1:
            return [json.loads(text)]
        store = self.group.store("meetings")
        try:
            self._name = self._name or self._ask_for_the_name(store)
            keys = [f"{self._name}/{self._round}/{rank}" for rank in range(self.group.size)]
            bounded(lambda: store.set(keys[self.group.rank], text), _STORE_SECONDS)
            answer = partial(self._tell_the_name, store, keys) if (self.group.rank, self._round) == (0, 1) else None
            if absent := await_keys(store, keys, self._timeout, answer):
                self._miss(absent)
            told = bounded(lambda: [json.loads(store.get(key)) for key in keys], _STORE_SECONDS)
        except StoreLostError:
            self.is_over = True
            raise RankError(STORE_LOST) from None
        see_off(store, self.group, [f"{key}/read" for key in keys])
        return told

    def _miss(self, absent: list[int]) -> NoReturn:
        self.is_over = True
        raise RankError(
            f"{ranks_text(absent)} did not {self._what} within {self._timeout:g} s: see its own error, or raise the "
            f"timeout if it is only slow{self._advice}"
        )

    def _ask_for_the_name(self, store: Any) -> str:
        token = secrets.token_hex(8)
        bounded(lambda: store.set(f"asking/{self.group.rank}", token), _STORE_SECONDS)
        if await_keys(store, [token], self._timeout):
            self._miss([0])
        return str(bounded(lambda: store.get(token).decode(), _STORE_SECONDS))

    def _tell_the_name(self, store: Any, keys: list[str]) -> None:
        """The token is read first: a rank that has since come to this meeting may be asking about the next."""
        for rank in range(1, self.group.size):
            if store.check([asking := f"asking/{rank}"]):
                token = store.get(asking).decode()
                if not store.check([keys[rank]]) and not store.check([token]):
                    store.set(token, self._name)


def await_keys(store: Any, keys: list[str], seconds: float, meanwhile: Callable[[], None] | None = None) -> list[int]:
    """The places of the keys that are still not set after `seconds`. It polls: a wait would lock the store."""
    end, pause = time.monotonic() + (seconds if seconds < math.inf else 1e9), 0.0005
    while not bounded(lambda: store.check(keys), _STORE_SECONDS):
        if time.monotonic() > end:
            return bounded(lambda: [at for at, key in enumerate(keys) if not store.check([key])], _STORE_SECONDS)
        if meanwhile:
            bounded(meanwhile, _STORE_SECONDS)
        time.sleep(pause := min(2 * pause, 0.05))
    return []


def see_off(store: Any, group: Group, keys: list[str], among: list[int] | None = None) -> None:
    """Say that this rank has read all. Rank 0 waits for the others to, since the store may end with it."""
    with suppress(StoreLostError):
        bounded(lambda: store.set(keys[group.rank], ""), _STORE_SECONDS)
        if not group.rank:
            await_keys(store, keys if among is None else [keys[rank] for rank in among], _STORE_SECONDS)
