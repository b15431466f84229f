"""The arguments of torch's `DataLoader`, in our loader's terms."""

import warnings
from dataclasses import dataclass, fields
from typing import Any

import torch

from hopbench.errors import HopbenchWarning, InputError, flag, quote, whole_number

# Arguments of PyG's and torch's that mean nothing here unless they are None, each with what to do in its place.
_UNSUPPORTED = {
    "sampler": "pass the seeds that you want, with shuffle",
    "batch_sampler": "use batch_size, or call the loader with the places of a batch's seeds",
    "collate_fn": "use transform",
    "worker_init_fn": "the workers need no seeding",
    "neighbor_sampler": "the loader builds its own",
    "transform_sampler_output": "use transform",
    "custom_cls": "use transform",
}


@dataclass(frozen=True)
class Options:
    batch_size: int = 1
    shuffle: bool | None = None
    drop_last: bool = False
    num_workers: int = 0
    prefetch_factor: int | None = None
    persistent_workers: bool = True
    multiprocessing_context: Any = None
    timeout: float = 0
    generator: torch.Generator | None = None
    pin_memory: bool = False
    input_id: Any = None

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        for name, value in arguments.items():
            if name not in known and not (name in _UNSUPPORTED and value is None):
                advice = _UNSUPPORTED.get(name, "leave it out")
                raise InputError(f"hopbench.pyg does not support the argument {quote(name)}: {advice}")
        options = cls(**{name: value for name, value in arguments.items() if name in known})
        if not whole_number("num_workers", options.num_workers, 0) and options.multiprocessing_context is not None:
            raise InputError("multiprocessing_context is for workers: set num_workers above 0, or leave it out")
        if not isinstance(options.generator, torch.Generator | None):
            raise InputError(f"generator must be a torch.Generator, not {quote(options.generator)}")
        flag("persistent_workers", options.persistent_workers)
        if flag("pin_memory", options.pin_memory) and not options.pins:
            warnings.warn("pin_memory has no effect without a CUDA device", HopbenchWarning, stacklevel=3)
        return options

    @property
    def pins(self) -> bool:
        return bool(self.pin_memory) and torch.cuda.is_available()

    @property
    def start_method(self) -> Any:
        context = self.multiprocessing_context
        return "thread" if context is None else getattr(context, "get_start_method", lambda: context)()

    def for_loader(self) -> dict[str, Any]:
        return {
            "batch_size": self.batch_size,
            "shuffle": self.shuffle or False,
            "drop_last": self.drop_last,
            "num_workers": self.num_workers,
            "start_method": self.start_method,
            **({} if self.prefetch_factor is None else {"prefetch": self.prefetch_factor}),
            **({"timeout": self.timeout} if self.timeout else {}),
        }

    def random_number(self) -> int:
        """From the generator, or torch's global one, so that `torch.manual_seed` makes a run repeatable."""
        return int(torch.empty((), dtype=torch.int64).random_(generator=self.generator))
