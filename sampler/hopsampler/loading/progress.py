"""Where a loader stands: the epoch that its next loop starts, and how far each unfinished loop has come."""

import weakref
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


class Position(NamedTuple):
    epoch: int
    batch: int  # the first one that has not been delivered
    next_epoch: int  # `epoch + 1`, unless other loops ran inside this one


@dataclass(eq=False)
class Cursor:
    """The progress of one loop."""

    epoch: int
    batch: int
    first_batch: int
    is_finished: bool = False
    loop: "weakref.ref[Any] | None" = None

    @property
    def can_continue(self) -> bool:
        return not self.is_finished and self.loop is not None and self.loop() is not None


class Progress:
    """Loops may nest, as when a model is evaluated on its training loader. The position is then the outer loop's."""

    def __init__(self) -> None:
        self._start = Position(0, 0, 1)  # of the next loop
        self._cursors: list[Cursor] = []  # the most recently used is last

    @property
    def position(self) -> Position:
        """That of the latest loop that can continue, or else of the latest loop if it was left early."""
        unfinished = [cursor for cursor in self._cursors if cursor.can_continue]
        unfinished = unfinished or [cursor for cursor in self._cursors[-1:] if not cursor.is_finished]
        if not unfinished:
            return self._start
        return Position(unfinished[-1].epoch, unfinished[-1].batch, self._start.epoch)

    @property
    def next_start(self) -> Position:
        """A loop that resumed an epoch and has delivered nothing leaves the rest of that epoch to the next loop."""
        for latest in self._cursors[-1:]:
            if 0 < latest.first_batch == latest.batch and not latest.is_finished:
                return Position(latest.epoch, latest.batch, self._start.epoch)
        return self._start

    def new_cursor(self) -> Cursor:
        """A cursor for the next loop. It has no effect until `begin` gets it."""
        epoch, batch, _ = self.next_start
        return Cursor(epoch, batch, first_batch=batch)

    def begin(self, cursor: Cursor) -> None:
        next_epoch = self.next_start.next_epoch
        cursors = self._with_latest(cursor)
        self._cursors, self._start = cursors, Position(next_epoch, 0, next_epoch + 1)

    def use(self, cursor: Cursor) -> None:
        if not self._cursors or self._cursors[-1] is not cursor:
            self._cursors = self._with_latest(cursor)

    def _with_latest(self, cursor: Cursor) -> list[Cursor]:
        return [*(other for other in self._cursors if other is not cursor and other.can_continue), cursor]

    def move_to(self, position: Position) -> None:
        self._cursors, self._start = [], position

    def set_epoch(self, epoch: int) -> None:
        """A position that was resumed within this epoch is kept."""
        start = self.next_start
        self.move_to(start if epoch == start.epoch else Position(epoch, 0, epoch + 1))

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the position, and none of the loops."""
        unfinished = [cursor for cursor in self._cursors if cursor.can_continue] or self._cursors
        return {"_start": self._start, "_cursors": [replace(cursor, loop=None) for cursor in unfinished[-1:]]}
