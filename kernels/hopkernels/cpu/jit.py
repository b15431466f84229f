"""How kernels are compiled, and cached on disk.

Numba's own cache is keyed on the path and age of the one file that defines a kernel. It would run
old code after an edit to a callee, and compile again for each path that the package is seen under.
This one is keyed on the text of all their sources, and keeps each compiled signature in a file of
its own, so that processes which compile at once cannot mix up their entries.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import address_of_symbol
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from hopkernels.cache import CACHE_VARIABLE, cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger(__name__)
_DIGEST_SIZE = hashlib.sha256().digest_size
# Kernels never allocate, so they do without Numba's reference counting and its atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _SourceKeyedCache(function.__name__)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """A `step` that stays a function, so that its loops have the registers to themselves."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def entry_point(function: Any, *examples: object) -> Callable[..., Any]:
    """A kernel for arguments of just the examples' types. A call checks none, which saves microseconds."""
    compiled: Callable[..., Any] = function.compile(tuple(map(numba.typeof, examples)))
    return compiled


@cache
def _build_folder() -> Path:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    folder = Path(__file__).parent
    for source in sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")]):
        digest.update(source.read_bytes())
    return cache_folder() / "kernels" / digest.hexdigest()[:16]


@cache
def _say(message: str) -> None:
    """Once. Python prints a warning even where logging was never set up."""
    _log.warning(message)


class _SourceKeyedCache(NullCache):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: object, codegen: Any) -> Path:
        digest = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode())
        return _build_folder() / f"{self._name}-{digest.hexdigest()[:16]}"

    def load_overload(self, sig: object, target_context: Any) -> Any:
        with suppress(OSError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            checksum, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
            if hashlib.sha256(payload).digest() == checksum:
                symbols, compiled = pickle.loads(payload)
                if not all(map(address_of_symbol, symbols)):
                    target_context.refresh()  # imports most of Numba, which takes longer than all the loading
                return CompileResult._rebuild(target_context, *compiled)
        _say("hopbench is compiling its CPU kernels. That takes some seconds, and they are kept for next time")
        return None

    def save_overload(self, sig: object, cres: Any) -> None:
        declared = [each.name for each in cres.library._final_module.functions if each.is_declaration]
        symbols = [name for name in declared if not name.startswith("llvm.")]
        path, payload = self._path(sig, cres.codegen), dumps((symbols, cres._reduce()))
        partial = path.with_suffix(f".{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
        except OSError as error:
            _say(
                f"hopbench cannot cache its kernels in {path.parent} ({error.strerror}), so every process "
                f"compiles them again: set {CACHE_VARIABLE} to a folder that it can write to",
            )
