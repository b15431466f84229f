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


@cache
def _build_folder() -> Path:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    folder = Path(__file__).parent
    for source in sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")]):
        digest.update(source.read_bytes())
    return cache_folder() / "kernels" / digest.hexdigest()[:16]


@cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)


class _SourceKeyedCache(NullCache):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: object, codegen: Any) -> Path:
        digest = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode())
        return _build_folder() / f"{self._name}-{digest.hexdigest()[:16]}"

    def load_overload(self, sig: object, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            checksum, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _say_once(logging.INFO, "compiling the CPU kernels; they are cached for next time")
        return None

    def save_overload(self, sig: object, cres: Any) -> None:
        path, payload = self._path(sig, cres.codegen), dumps(cres._reduce())
        partial = path.with_suffix(f".{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
        except OSError as error:
            _say_once(
                logging.WARNING,
                f"hopbench cannot cache its kernels in {path.parent} ({error.strerror}), so every process "
                f"compiles them again: set {CACHE_VARIABLE} to a folder that it can write to",
            )
