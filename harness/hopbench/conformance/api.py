"""`hopbench.check_backend`: the conformance suite, from Python."""

import sys
from collections.abc import Iterable

from hopbench.backends.base import Backend
from hopbench.backends.registry import BUILT_IN, backend_class
from hopbench.oracle.violation import Violation
from hopbench.schema.results import CheckResult
from hopsampler.errors import InputError, quote

_CHILD_MODULES = ("hopbench.backends.child", "hopbench.conformance.child")


def check_backend(backend: str | type[Backend] | Backend, checks: str | Iterable[str] | None = None) -> list[Violation]:
    """Run the conformance checks, and return a violation for each that fails. Its `rule` is the check's name.

    `backend` is a value of `--backend`, or a class or an instance from a file. It runs in a child process, so a crash
    or a hang is a violation too. `checks` are names of checks or of groups. By default all are run.
    """
    # `from hopbench import *` must work under a peer's interpreter, which lacks what these import.
    from hopbench.backends.backend_info import resolve_all
    from hopbench.conformance import runner, suite
    from hopbench.supervisor.child_process import Timeouts

    if getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "") in _CHILD_MODULES:
        raise InputError('the checks import the backend\'s file: call check_backend under `if __name__ == "__main__":`')
    names = (checks,) if isinstance(checks, str) else tuple(checks or ())
    if checks is not None and not names:
        raise InputError("checks is empty: name some, or leave it out to run them all")
    selected, timeouts = suite.select(names), Timeouts()
    (resolved,) = resolve_all([backend_flag(backend)], timeouts).values()
    resolved.require_present()
    results = list(runner.check_backend(resolved, selected, timeouts, status=lambda _label, _name: None))
    if not any(result.versions for result in results):
        raise InputError(f"{resolved.label} cannot start: {results[0].reason}")
    return [Violation(result.check, _message(result)) for result in results if result.is_bad]


def backend_flag(backend: str | type[Backend] | Backend) -> str:
    """How `--backend` names it. A child process must be able to import the class, and it calls it with no arguments."""
    if isinstance(backend, str):
        return backend
    cls = type(backend) if isinstance(backend, Backend) else backend
    if not (isinstance(cls, type) and issubclass(cls, Backend)):
        raise InputError(f"a backend is a name, file.py:Class or a subclass of hopbench.Backend, not {quote(backend)}")
    if cls.__module__.startswith("hopbench.backends."):
        for name in BUILT_IN:
            if backend_class(name) is cls:
                return name
    if cls is not backend and vars(backend) != vars(cls()):
        raise InputError(f"the checks would not see the state of this {cls.__name__}: set it in a subclass")
    module = sys.modules[cls.__module__]
    file = getattr(module, "__file__", None)
    if getattr(module, cls.__name__, None) is not cls or not (file and file.endswith(".py")):
        raise InputError(f"the checks run in another process: define {cls.__name__} at the top level of a .py file")
    return f"{file}:{cls.__name__}"


def _message(result: CheckResult) -> str:
    message = result.reason if result.verdict == "wrong" else f"{result.verdict}: {result.reason}"
    return f"{message}. Input: {result.input}" if result.input else message


def failure_text(result: CheckResult) -> str:
    return f"check {result.check}: {_message(result)}\nTo run it again: {result.rerun}"
