"""Reads the arguments that a drop-in loader shares with torch's `DataLoader`, and runs hopbench's workers for it."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader

from hopsampler.errors import HopbenchWarning, InputError, flag, one_of, quote, whole_number
from hopsampler.loading.device_placement import resolve_device_placement
from hopsampler.loading.job import Job
from hopsampler.loading.pipeline import DEFAULT_TIMEOUT, MAX_PREFETCH, WorkerOptions
from hopsampler.loading.runner import Runner
from hopsampler.loading.workers.restarting import Restarts
from hopsampler.options import MAX_WORKERS, START_METHODS
from hopsampler.sampling.neighbor import NeighborSampler
from hopsampler.sampling.seeds import Seeds
from hopsampler.system.limits import sampler_threads

_TORCH_ARGUMENTS = frozenset(inspect.signature(DataLoader.__init__).parameters) - {"self"}


class DropInWorkers:
    """Workers are threads that last for many epochs, unless the arguments say otherwise."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        """Validate a loader's keyword arguments. `torch_arguments` has them in the form that torch accepts."""
        for name in arguments.keys() - _TORCH_ARGUMENTS:
            raise InputError(f"the loader does not support the argument {quote(name)}: leave it out")
        self.torch_arguments = arguments = dict(arguments)
        num_workers = whole_number("num_workers", arguments.get("num_workers", 0), 0, MAX_WORKERS)
        arguments["num_workers"] = num_workers
        if arguments.get("batch_size") is not None:
            arguments["batch_size"] = whole_number("batch_size", arguments["batch_size"], 1)
        for name in {"shuffle", "drop_last", "pin_memory", "persistent_workers"} & arguments.keys():
            if arguments[name] is not None:
                arguments[name] = flag(name, arguments[name])
        if not isinstance(arguments.get("generator"), torch.Generator | None):
            raise InputError(f"generator must be a torch.Generator, not {quote(arguments['generator'])}")
        if arguments.get("prefetch_factor") is not None:
            whole_number("prefetch_factor", arguments["prefetch_factor"], 1)
        arguments["timeout"] = arguments.get("timeout") or 0
        self.keeps_workers = arguments.get("persistent_workers", True)

        context = arguments.get("multiprocessing_context")
        if context is not None and not num_workers:
            raise InputError("multiprocessing_context is for workers: set num_workers above 0, or leave it out")
        if isinstance(context, str) and one_of("multiprocessing_context", context, START_METHODS) == "thread":
            del arguments["multiprocessing_context"]
        if not num_workers:  # they have no meaning then, and torch would refuse them
            for name in ("prefetch_factor", "persistent_workers", "timeout"):
                arguments.pop(name, None)
        if arguments.get("pin_memory") and not torch.cuda.is_available():
            warnings.warn("pin_memory has no effect without a CUDA device", HopbenchWarning, stacklevel=3)
        self._runner: Runner | None = None
        self._runner_settings: tuple[Any, ...] = ()

    def runner(
        self, loader: Any, sampler: NeighborSampler, empty_seeds: Seeds, in_threads: Callable[[Any], Any] | None
    ) -> Runner:
        """The workers for the loader's settings as they are now. Thread workers apply `in_threads` to each batch."""
        start_method = start_method_of(loader)
        if not uses_threads(loader):
            in_threads = None
        settings = (sampler, loader.num_workers, start_method, loader.prefetch_factor, loader.timeout, in_threads)
        if self._runner is None or settings != self._runner_settings:
            self.close()
            placement = resolve_device_placement(sampler, None, None)
            placement.check(workers=loader.num_workers, start_method=start_method)
            gpu = placement.open() if placement.placement.uses_gpu else None
            job = Job(sampler, in_threads, empty_seeds, placement, gpu)
            job.prepare()
            options = WorkerOptions(
                num_workers=loader.num_workers,
                start_method=start_method,
                prefetch=min(loader.prefetch_factor or 2, MAX_PREFETCH),
                timeout=loader.timeout or DEFAULT_TIMEOUT,
                restarts=Restarts(allowed=True),
            )
            self._runner, self._runner_settings = Runner(job, options), settings
        return self._runner

    def close(self) -> None:
        if self._runner:
            self._runner.close()

    def release_memory(self) -> None:
        if self._runner:
            self._runner.job.release_memory()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "torch_arguments": {}, "_runner": None, "_runner_settings": ()}


def start_method_of(loader: Any) -> str:
    context = loader.multiprocessing_context
    return "thread" if context is None else str(context.get_start_method())


def uses_threads(loader: Any) -> bool:
    return bool(loader.num_workers) and loader.multiprocessing_context is None


def threads_for(num_workers: int) -> int:
    """Only work in the consumer's thread uses several threads. Workers already run in parallel."""
    return 1 if num_workers else sampler_threads(torch.get_num_threads())


def overrides(instance: object, base: type, *names: str) -> bool:
    """Whether any of these methods of `instance` is not the one that `base` has."""
    return any(getattr(getattr(instance, name), "__func__", None) is not getattr(base, name) for name in names)


@contextmanager
def as_input_errors() -> Iterator[None]:
    """For a framework's own validation of a loader's arguments."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
