"""The randomness, order and saved position of a drop-in loader's epochs."""

import sys
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping, Sized
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import torch

from hopkernels import random_stream
from hopsampler.distributed.group import Group
from hopsampler.drop_in.requests import Order, Request, RequestPlan
from hopsampler.drop_in.torch_rng import random_key, torch_seeded
from hopsampler.errors import InputError, whole_number
from hopsampler.graph.arrays import Array
from hopsampler.loading.loop import Loop
from hopsampler.loading.progress import Cursor, Position, Progress
from hopsampler.loading.runner import Runner
from hopsampler.loading.schedule import Schedule, batch_key
from hopsampler.loading.state import MAX_EPOCH, read_state, write_state

_MAX_REMEMBERED_ORDERS = 16


class DropInEpochs:
    """Each loop draws its epoch number from torch's generator, until `set_epoch` is called. From then on they count."""

    def __init__(self, generator: torch.Generator | None) -> None:
        self._initial_seed = (generator or torch.default_generator).initial_seed()
        self._seed = 0
        self._counts_epochs = False
        self._progress = Progress()
        # By epoch, a checksum of the first batch that the user's sampler gave. It shows whether the order repeats.
        self._order_checksums: dict[int, int] = {}

    def set_epoch(self, epoch: int) -> None:
        self._progress.set_epoch(whole_number("epoch", epoch, 0, MAX_EPOCH))
        if not self._counts_epochs:
            self._counts_epochs, self._seed = True, self._initial_seed

    def state_dict(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        position = self._progress.position
        order_checksum = self._order_checksums.get(position.epoch) if position.batch else None
        state = write_state(self._seed, position, settings)
        return state | {"counts_epochs": self._counts_epochs, "order": order_checksum}

    def load_state_dict(self, state: Mapping[str, Any], settings: Mapping[str, Any], loader: Sized) -> None:
        """After an epoch's last batch, the next loop is a new epoch. Trainers save at that point, and expect it."""
        self._seed, position = read_state(state, settings, sys.maxsize)
        self._counts_epochs = bool(state.get("counts_epochs"))
        if position.batch and position.batch == _length_or_none(loader):
            position = Position(position.next_epoch, 0, position.next_epoch + 1)
        self._order_checksums = {position.epoch: state["order"]} if position.batch and state.get("order") else {}
        self._progress.move_to(position)

    def _new_cursor(self, generator: torch.Generator | None) -> Cursor:
        cursor = self._progress.new_cursor()
        if not cursor.batch:
            if not self._counts_epochs:
                cursor.epoch = random_key(generator)
            self._order_checksums.pop(cursor.epoch, None)
        return cursor

    def _order_key(self, epoch: int) -> int:
        return random_stream.fork(self._seed, random_stream.SHUFFLE, epoch)

    def loop(
        self,
        loader: Any,
        runner: Runner,
        order: Schedule | Callable[[], Iterator[Array]],
        group: Group,
        make_request: Callable[[Array, int], Request],
        make_batch: Callable[[Any, Any], Any],
        keeps_workers: bool,
    ) -> Loop:
        """Start an epoch on hopbench's workers. The ranks of `group` get different random keys.

        `make_request` takes the positions of a batch's seeds and its key. `make_batch` takes what the worker returned
        and the request's context.
        """
        cursor = self._new_cursor(loader.generator)
        positions: Order
        if isinstance(order, Schedule):
            positions = partial(order.positions, self._seed, cursor.epoch)
        else:
            positions = partial(self._users_order, order, loader.generator, cursor.epoch)
        key_of = partial(batch_key, self._seed, cursor.epoch, group=group)
        plan = RequestPlan(positions, cursor.batch, loader.__len__, key_of, make_request)
        return Loop(
            runner,
            plan,
            self._progress,
            cursor,
            finish=lambda result, number: (result, plan.context(number)),
            hand_over=lambda finished: make_batch(*finished),
            on_end=None if keeps_workers else runner.close,
        )

    def _users_order(
        self, make_order: Callable[[], Iterator[Array]], generator: torch.Generator | None, epoch: int, start: int
    ) -> Iterator[Array]:
        """Torch's samplers draw a whole epoch's order before their first batch, so seeding that step repeats it."""
        with torch_seeded(self._order_key(epoch), generator):
            order = make_order()
            first = list(islice(order, 1))
        checksum = zlib.crc32(b"".join(positions.tobytes() for positions in first))
        if start and self._order_checksums.get(epoch, checksum) != checksum:
            raise InputError(
                f"the epoch cannot continue at batch {start}, because the sampler now gives the seeds in another "
                "order: restore its epoch or its generator too, or start a new epoch with set_epoch"
            )
        recent = list(self._order_checksums.items())[-_MAX_REMEMBERED_ORDERS:]
        self._order_checksums = {**dict(recent), epoch: checksum}
        return islice(chain(first, order), start, None)

    def framework_loop(
        self, loader: Any, start_epoch: Callable[[], Iterator[Any]], hand_over: Callable[[Any], Any]
    ) -> "FrameworkLoop":
        """Start an epoch on the framework's own iterator. To resume, it samples the earlier batches and drops them."""
        cursor = self._new_cursor(loader.generator)
        with torch_seeded(self._order_key(cursor.epoch), loader.generator):
            batches = start_epoch()
            first = list(islice(batches, 1))
        remaining = map(lambda _: first.pop() if first else next(batches), repeat(None))  # noqa: C417
        for _ in islice(remaining, cursor.batch):
            pass
        return FrameworkLoop(loader, remaining, self._progress, cursor, hand_over)


class FrameworkLoop:
    """Counts the batches of a framework's iterator, for the loader's state."""

    def __init__(
        self, loader: Sized, batches: Iterator[Any], progress: Progress, cursor: Cursor, hand_over: Callable[[Any], Any]
    ) -> None:
        self._loader = loader
        self._batches = batches
        self._progress = progress
        self._cursor = cursor
        self._hand_over = hand_over
        cursor.loop = weakref.ref(self)
        progress.begin(cursor)

    def __iter__(self) -> "FrameworkLoop":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        self._progress.use(self._cursor)
        try:
            batch = next(self._batches)
        except StopIteration:
            self._cursor.is_finished = True
            raise
        self._cursor.batch += 1
        return self._hand_over(batch)


def _length_or_none(loader: Sized) -> int | None:
    try:
        return len(loader)
    except TypeError:  # its sampler has no length
        return None
