"""Scenarios with a collate step of the user's: a lambda, one that widens the features, one that moves to the GPU.

A step is the loader's `worker_transform`, or on our loader its `transform`. Each leaves a mark where it ran.
"""

import copy
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hopbench.backends.base import overwrite_features
from hopbench.conformance.subject import NotApplicableError, UnmetError
from hopbench.hazards.inputs import node_work, small_graph_work
from hopbench.hazards.stage import Loading, Stage, accepting
from hopbench.sampling.batch import Batch, each_movable
from hopbench.sampling.site import NO_DEVICE

TRANSFORM, WORKER_TRANSFORM = "transform", "worker_transform"
_GRAPHS = 320


@dataclass(frozen=True)
class Marked:
    """A step that first writes down which process runs it."""

    path: Path
    step: Callable[[Any], Any] | None = None

    def __call__(self, batch: Any) -> Any:
        with self.path.open("a") as file:
            print(os.getpid(), file=file)
        return self.step(batch) if self.step else batch


@contextmanager
def marking(stage: Stage, hook: str, step: Callable[[Any], Any] | None = None) -> Iterator[Marked]:
    """Gives `step` with marks. A block that ends well must have had it run, and in the process that `hook` means."""
    with tempfile.NamedTemporaryFile("r") as marks:
        yield Marked(Path(marks.name), step)
        pids = set(map(int, marks.read().split()))
    if not pids and not stage.has_our_loader:
        raise NotApplicableError(f"its loader takes no {hook}")
    if not pids or (os.getpid() in pids) != (hook == TRANSFORM):
        where = "the consumer" if hook == TRANSFORM else "the workers"
        raise UnmetError(f"a {hook} that runs in {where}", "one that ran elsewhere" if pids else "one that never ran")


def lambda_step(stage: Stage, hook: str) -> None:
    with marking(stage, hook) as mark:
        with accepting(r"pickle" if hook == WORKER_TRANSFORM else None):
            loading = stage.load(small_graph_work(_GRAPHS), **{hook: lambda batch: mark(batch)})
        loading.judge()


def _widen(batch: Batch) -> Batch:
    """It keeps the old features for the judge, and then spoils the memory that they were in."""
    old = batch.x
    vars(batch)["before"] = old.clone()
    overwrite_features(batch, batch.col.unique(), _twice_as_wide)
    old.fill_(-1)
    return batch


def _twice_as_wide(rows: Any) -> Any:
    return rows.repeat(1, 2)


def wider_in_a_step(stage: Stage, hook: str) -> None:
    def restored(loading: Loading) -> Iterator[Batch]:
        for batch in loading.epoch():
            before, ids = vars(batch).get("before"), batch.col.unique()
            if before is None or not batch.x[ids].equal(_twice_as_wide(before[ids])):
                raise UnmetError(f"the features that the {hook} wrote", "others")
            batch.x = before
            yield batch

    with marking(stage, hook, _widen) as step:
        loading = stage.load(small_graph_work(_GRAPHS), **{hook: step})
        for _ in range(2):
            loading.judge(restored(loading))


def wider_in_the_model(stage: Stage) -> None:
    """The model updates the first half of each batch's nodes. The second epoch shows if the data set has changed."""

    def modelled(loading: Loading) -> Iterator[Any]:
        import torch

        for batch in loading.epoch():
            yield (seen := copy.deepcopy(loading.feed.to_batch(batch)))
            stage.note("overwriting the features")
            loading.feed.overwrite(batch, torch.arange(len(seen.node) // 2), _twice_as_wide)

    loading = stage.load(small_graph_work(_GRAPHS))
    for _ in range(2):
        loading.judge(modelled(loading), converted=True)


def start_cuda(stage: Stage) -> None:
    import torch

    stage.backend.require_gpu()
    if not torch.cuda.is_available():
        raise NotApplicableError(NO_DEVICE)
    torch.zeros(1, device="cuda")


def move_to(device: str, batch: Any) -> Any:
    return each_movable(batch, lambda part: part.to(device))


def cuda_step(stage: Stage, hook: str) -> None:
    def on_the_host(loading: Loading) -> Iterator[Any]:
        for batch in loading.epoch():
            if isinstance(batch, Batch) and not batch.node.is_cuda:
                raise UnmetError("a batch on the GPU", f"one on {batch.node.device}")
            yield move_to("cpu", batch)

    start_cuda(stage)
    with marking(stage, hook, partial(move_to, "cuda")) as step:
        loading = stage.load(node_work(), **{hook: step})
        with accepting(r"(?i)cuda.*fork" if hook == WORKER_TRANSFORM else None):
            loading.judge(on_the_host(loading))
