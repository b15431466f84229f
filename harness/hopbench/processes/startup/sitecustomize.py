"""Run by every Python process under the supervisor as it starts, so that each gives its stacks: when it is
asked to, and when it crashes.

This folder is on those processes' PYTHONPATH. It is no package, and it imports nothing of hopbench.
"""

from __future__ import annotations

import faulthandler
import fcntl
import os
import signal
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

_TORCH_SIGNALS = "torch.utils.data._utils.signal_handling"
# Where a program that closes all descriptors will not soon get this number for a file of its own.
_OUT_OF_THE_WAY = 200


class _KeepStacksInTorchWorkers:
    """Torch's workers put signal handlers of their own in place of ours. This has ours run first."""

    def __init__(self, stacks: int) -> None:
        self._stacks = stacks

    def find_spec(self, name: str, path: list[str] | None, _target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _TORCH_SIGNALS else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_wrap(module: ModuleType) -> None:
                run(module)
                self._wrap(vars(module))

            vars(spec.loader)["exec_module"] = run_and_wrap
        return spec

    def _wrap(self, names: dict[str, object]) -> None:
        if callable(theirs := names.get("_set_worker_signal_handlers")):

            def set_handlers() -> None:
                faulthandler.disable()
                theirs()
                faulthandler.enable(self._stacks)

            names["_set_worker_signal_handlers"] = set_handlers


def _answer_the_supervisor() -> None:
    with suppress(KeyError, OSError):
        stacks = os.open(os.environ["HOPBENCH_STACKS"], os.O_WRONLY | os.O_APPEND)
        with suppress(OSError):
            low, stacks = stacks, fcntl.fcntl(stacks, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
            os.close(low)
        faulthandler.register(signal.SIGURG, stacks, all_threads=True)
        faulthandler.enable(stacks)
        sys.meta_path.insert(0, _KeepStacksInTorchWorkers(stacks))  # type: ignore[arg-type]


def _run_the_hidden_one() -> None:
    """The interpreter may have a sitecustomize of its own, which this one hides."""
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != os.path.dirname(__file__)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_answer_the_supervisor()
_run_the_hidden_one()
