"""An epoch whose tasks are made one by one in the consumer's thread, where the framework's own code can run."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

from hopsampler.graph.arrays import Array
from hopsampler.loading.schedule import Task
from hopsampler.sampling.seeds import Seeds

# Given a batch number, it yields the positions of the seeds of that batch and of all later ones.
Order = Callable[[int], Iterator[Array]]


class Request(NamedTuple):
    seeds: Seeds  # always nodes: links have been expanded into their endpoints
    context: Any  # what the loader needs to finish the batch. It stays in the consumer


class RequestPlan:
    """An `EpochPlan`. It keeps each request until its batch is delivered, so that a retry gives the same batch."""

    def __init__(
        self,
        order: Order,
        start: int,
        length: Callable[[], int],
        key_of: Callable[[int], int],
        make_request: Callable[[Array, int], Request],
    ) -> None:
        self._order = order
        self._length = length
        self._key_of = key_of
        self._make_request = make_request
        self._upcoming: Iterator[Array] | None = None
        self._num_listed = start
        self._positions: dict[int, Array] = {}
        self._requests: dict[int, Request] = {}

    def __len__(self) -> int:
        return self._length()

    def has(self, batch_number: int) -> bool:
        """This asks the order, since a batch sampler may have no length, or a wrong one."""
        while self._num_listed <= batch_number:
            # An error or Ctrl-C ends a generator, so the order is then started again from this batch.
            upcoming, self._upcoming = self._upcoming, None
            if upcoming is None:
                upcoming = self._order(self._num_listed)
            positions = next(upcoming, None)
            if positions is None:
                self._upcoming = iter(())
                return False
            self._positions[self._num_listed] = positions
            self._num_listed += 1
            self._upcoming = upcoming
        return True

    def tasks(self, start: int) -> Iterator[Task]:
        for number in count(start):
            if not self.has(number):
                return
            key = self._key_of(number)
            if number not in self._requests:
                self._requests[number] = self._make_request(self._positions[number], key)
            yield Task(number, key, self._requests[number].seeds)

    def context(self, batch_number: int) -> Any:
        """The context of the batch that is being delivered. The one before it is no longer needed."""
        self._positions.pop(batch_number - 1, None)
        self._requests.pop(batch_number - 1, None)
        return self._requests[batch_number].context
