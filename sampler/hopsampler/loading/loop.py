"""`Loop`: the iterator over one epoch."""

import weakref
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from hopsampler.loading.pipeline import Pipeline
from hopsampler.loading.progress import Cursor, Progress
from hopsampler.loading.runner import Runner
from hopsampler.loading.schedule import Task


class EpochPlan(Protocol):
    """The tasks of one epoch."""

    def __len__(self) -> int: ...

    def has(self, batch_number: int) -> bool: ...

    def tasks(self, start: int) -> Iterator[Task]:
        """The tasks from batch `start` on. They are asked for again after an error."""


class Loop:
    """After an error or Ctrl-C, the next call retries the batch that failed. Several threads may share it.

    It is not a generator, because an error ends a generator: a caller who caught the error and continued would
    silently lose the rest of the epoch.

    `finish(result, batch number)` turns the pipeline's result into the batch. `hand_over(batch)` runs after that,
    and a batch on which it fails is skipped, as in torch's loaders. `on_end` runs when the batches have run out.
    """

    def __init__(
        self,
        runner: Runner,
        plan: EpochPlan,
        progress: Progress,
        cursor: Cursor,
        finish: Callable[[Any, int], Any] | None,
        hand_over: Callable[[Any], Any] | None = None,
        on_end: Callable[[], None] | None = None,
    ) -> None:
        self._runner = runner
        self._plan = plan
        self._progress = progress
        self._cursor = cursor
        self._finish = finish
        self._hand_over = hand_over
        self._on_end = on_end
        self._tasks: Iterator[Task] = iter(())
        self._pipeline_at: int | None = None  # the batch that `_tasks` gives next in the pipeline, if that is known
        cursor.loop = weakref.ref(self)
        with runner.lock:
            if plan.has(cursor.batch):
                runner.with_pipeline(self._begin)
            progress.begin(cursor)

    def __iter__(self) -> "Loop":
        return self

    def __len__(self) -> int:
        return len(self._plan)

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Any:
        cursor = self._cursor
        number = None
        try:
            with self._runner.lock:
                if cursor.is_finished:
                    raise StopIteration
                self._progress.use(cursor)
                if not self._plan.has(cursor.batch):
                    cursor.is_finished = True
                    if self._on_end:
                        self._on_end()
                    raise StopIteration
                number = cursor.batch
                batch = self._runner.with_pipeline(self._fetch)
                if self._finish:
                    batch = self._finish(batch, number)
                cursor.batch = number + 1
                if self._hand_over:
                    batch = self._hand_over(batch)
        except BaseException as error:
            if number is None:
                raise
            if not isinstance(error, Exception):  # Ctrl-C, which can also come after the batch was counted
                cursor.batch = number
            self._runner.job.abort(error)
            if isinstance(error, StopIteration):  # the caller would mistake it for the end of the epoch
                raise RuntimeError(f"a transform raised StopIteration on batch {number}") from error
            raise
        return batch

    def _begin(self, pipeline: Pipeline) -> None:
        start = self._cursor.batch
        self._tasks = self._plan.tasks(start)
        pipeline.begin(self._tasks, len(self._plan) - start if pipeline.needs_count else 0)
        self._pipeline_at = start

    def _fetch(self, pipeline: Pipeline) -> Any:
        number = self._cursor.batch
        if pipeline.tasks is not self._tasks or self._pipeline_at != number:  # an error or another loop came between
            self._begin(pipeline)
        self._pipeline_at = number + 1
        return pipeline.next()
