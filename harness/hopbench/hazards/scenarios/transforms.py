"""Scenarios with a user's batch transform: a lambda, one that widens the features, and one that moves to the GPU.

`hook` names the loader argument that takes the transform: `worker_transform`, which runs in the workers, or
`transform`, which only hopbench's loader has and which runs in the main process.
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
from hopbench.conformance.context import CheckFailedError, NotApplicableError
from hopbench.hazards.context import HazardContext, LoaderUnderTest, accept_error
from hopbench.hazards.scenarios.graphs import node_input, small_graph_input
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.device import NO_DEVICE

TRANSFORM = "transform"
WORKER_TRANSFORM = "worker_transform"
_NUM_GRAPHS = 320


@dataclass(frozen=True)
class TracedTransform:
    """Appends the id of the calling process to a file, and then applies `transform`, if there is one."""

    pid_file: Path
    transform: Callable[[Any], Any] | None = None

    def __call__(self, batch: Any) -> Any:
        with self.pid_file.open("a") as file:
            print(os.getpid(), file=file)
        return self.transform(batch) if self.transform else batch


@contextmanager
def traced_transform(
    context: HazardContext, hook: str, transform: Callable[[Any], Any] | None = None
) -> Iterator[TracedTransform]:
    """Yield a traced `transform`. If the block does not raise, fail unless it ran in the process that `hook` means."""
    with tempfile.NamedTemporaryFile("r") as pid_file:
        yield TracedTransform(Path(pid_file.name), transform)
        pids = set(map(int, pid_file.read().split()))
    if not pids and not context.has_our_loader:
        raise NotApplicableError(f"its loader takes no {hook}")
    should_run_here = hook == TRANSFORM
    expected = f"a {hook} that runs in {'the main process' if should_run_here else 'the workers'}"
    if not pids:
        raise CheckFailedError(expected, "one that never ran")
    ran_here = os.getpid() in pids
    if ran_here != should_run_here:
        raise CheckFailedError(expected, "one that ran elsewhere")


def lambda_transform(context: HazardContext, hook: str) -> None:
    with traced_transform(context, hook) as traced:
        with accept_error(r"pickle" if hook == WORKER_TRANSFORM else None):
            loader = context.build_loader(small_graph_input(_NUM_GRAPHS), **{hook: lambda batch: traced(batch)})
        loader.validate()


def _widen(batch: Batch) -> Batch:
    """Double the width of the features. Keep a copy of the old ones for validation, and overwrite their memory."""
    original = batch.x
    vars(batch)["original_x"] = original.clone()
    overwrite_features(batch, batch.col.unique(), _twice_as_wide)
    original.fill_(-1)
    return batch


def _twice_as_wide(rows: Any) -> Any:
    return rows.repeat(1, 2)


def widen_in_transform(context: HazardContext, hook: str) -> None:
    def with_original_features(loader: LoaderUnderTest) -> Iterator[Batch]:
        for batch in loader.epoch():
            original = vars(batch).get("original_x")
            widened_ids = batch.col.unique()
            if original is None or not batch.x[widened_ids].equal(_twice_as_wide(original[widened_ids])):
                raise CheckFailedError(f"the features that the {hook} wrote", "different features")
            batch.x = original
            yield batch

    with traced_transform(context, hook, _widen) as traced:
        loader = context.build_loader(small_graph_input(_NUM_GRAPHS), **{hook: traced})
        for _ in range(2):
            loader.validate(with_original_features(loader))


def widen_in_model(context: HazardContext) -> None:
    """The model overwrites the features of half of each batch's nodes. A second epoch shows if the data set changed."""

    def copies_before_overwriting(loader: LoaderUnderTest) -> Iterator[Any]:
        import torch

        for batch in loader.epoch():
            unmodified = copy.deepcopy(loader.feed.to_batch(batch))
            yield unmodified
            context.note("overwriting the features")
            loader.feed.overwrite(batch, torch.arange(len(unmodified.node) // 2), _twice_as_wide)

    loader = context.build_loader(small_graph_input(_NUM_GRAPHS))
    for _ in range(2):
        loader.validate(copies_before_overwriting(loader), converted=True)


def start_cuda(context: HazardContext) -> None:
    import torch

    context.backend.require_gpu()
    if not torch.cuda.is_available():
        raise NotApplicableError(NO_DEVICE)
    torch.zeros(1, device="cuda")


def move_to(device: str, batch: Any) -> Any:
    return map_tensors(batch, lambda value: value.to(device))


def cuda_transform(context: HazardContext, hook: str) -> None:
    def moved_back_to_cpu(loader: LoaderUnderTest) -> Iterator[Any]:
        for batch in loader.epoch():
            if isinstance(batch, Batch) and not batch.node.is_cuda:
                raise CheckFailedError("a batch on the GPU", f"one on {batch.node.device}")
            yield move_to("cpu", batch)

    start_cuda(context)
    with traced_transform(context, hook, partial(move_to, "cuda")) as traced:
        loader = context.build_loader(node_input(), **{hook: traced})
        with accept_error(r"(?i)cuda.*fork" if hook == WORKER_TRANSFORM else None):
            loader.validate(moved_back_to_cpu(loader))
