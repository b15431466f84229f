"""Makes every supervised Python process write its stacks to the supervisor, on request and when it crashes.

Under `hopbench profile`, it starts the recorder instead.
The supervisor puts this folder on PYTHONPATH, so Python imports this file at start-up. The folder is not a package,
and this file does not import hopbench.
"""

from __future__ import annotations

import faulthandler
import fcntl
import os
import signal
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

_TORCH_SIGNALS = "torch.utils.data._utils.signal_handling"
# The stack file gets a high descriptor, so that a program that closes all descriptors does not soon reuse the number.
_MIN_DESCRIPTOR = 200


class _KeepStacksInTorchWorkers:
    """An import hook. Torch's workers replace faulthandler's signal handlers, so this reinstalls them on top."""

    def __init__(self, stack_file: int) -> None:
        self._stack_file = stack_file

    def find_spec(self, name: str, path: list[str] | None, _target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _TORCH_SIGNALS else None
        if spec and spec.loader:
            exec_module = spec.loader.exec_module

            def exec_and_wrap(module: ModuleType) -> None:
                exec_module(module)
                self._wrap(vars(module))

            vars(spec.loader)["exec_module"] = exec_and_wrap
        return spec

    def _wrap(self, module_globals: dict[str, object]) -> None:
        if callable(set_torch_handlers := module_globals.get("_set_worker_signal_handlers")):

            def set_handlers() -> None:
                faulthandler.disable()
                set_torch_handlers()
                faulthandler.enable(self._stack_file)

            module_globals["_set_worker_signal_handlers"] = set_handlers


def _enable_stack_dumps() -> None:
    with suppress(KeyError, OSError):
        stack_file = os.open(os.environ["HOPBENCH_STACKS"], os.O_WRONLY | os.O_APPEND)
        with suppress(OSError):
            low_descriptor = stack_file
            stack_file = fcntl.fcntl(low_descriptor, fcntl.F_DUPFD_CLOEXEC, _MIN_DESCRIPTOR)
            os.close(low_descriptor)
        faulthandler.register(signal.SIGURG, stack_file, all_threads=True)
        faulthandler.enable(stack_file)
        sys.meta_path.insert(0, _KeepStacksInTorchWorkers(stack_file))  # type: ignore[arg-type]


def _start_recorder() -> None:
    path = os.environ.get("HOPBENCH_PROFILE_RECORDER")
    spec = spec_from_file_location("_hopbench_recorder", path) if path else None
    if spec and spec.loader:
        recorder = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(recorder)
        recorder.install()


def _run_shadowed_sitecustomize() -> None:
    """The interpreter may have another sitecustomize, which this file shadows."""
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != os.path.dirname(__file__)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_enable_stack_dumps()
_start_recorder()
_run_shadowed_sitecustomize()
