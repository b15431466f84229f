"""The decorators that compile kernels, and the disk cache of compiled code.

Numba's own cache is keyed on the path and the modification time of the one file that defines a kernel. It would run
stale code after an edit to a callee in another file, and compile again for each path that the package is seen under.
This cache is keyed on the text of all kernel sources. It keeps each compiled signature in a separate file, so processes
that compile at the same time cannot mix up their entries.

It uses Numba's private API. Wherever a version of Numba differs in that, the kernel is compiled instead.
"""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from hopkernels.cache import CACHE_VARIABLE, cache_folder
from hopkernels.interrupts import interrupts_deferred

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger(__name__)
_DIGEST_SIZE = hashlib.sha256().digest_size
# Kernels never allocate, so they do without Numba's reference counting and its atomic operations.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _SourceKeyedCache(function.__name__, getattr(dispatcher, "_cache", None))
    dispatcher.compile = interrupts_deferred()(dispatcher.compile)  # Ctrl-C could leave Numba's global lock held
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, and inline it into them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Like `inline`, but not forced inline, so that its loops have the registers to themselves."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def entry_point(function: Any, *examples: object) -> Callable[..., Any]:
    """Compile a kernel for the examples' types. Calls to the result skip type dispatch, which saves microseconds.

    So they must pass exactly those types.
    """
    return _compiled(function, tuple(map(numba.typeof, examples)))


def needs_caching(function: Any, types: tuple[object, ...]) -> bool:
    """Whether the cache lacks a kernel for these types, and could take it."""
    with _tolerating_api_changes(), suppress(OSError):
        path = function._cache._path(types, function.targetctx.codegen())
        path.parent.mkdir(parents=True, exist_ok=True)
        return not path.exists() and os.access(path.parent, os.W_OK)
    return False


@cache
def _compiled(function: Any, types: tuple[object, ...]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = function.compile(types)
    return compiled


@cache
def build_folder() -> Path:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    folder = Path(__file__).parent
    for source in sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")]):
        digest.update(source.read_bytes())
    return cache_folder() / "kernels" / digest.hexdigest()[:16]


@cache
def _warn_once(message: str) -> None:
    """This is a warning because Python prints those even if logging was never configured."""
    _log.warning(message)


@contextmanager
def _tolerating_api_changes() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.debug("the kernel cache failed", exc_info=error)
        _warn_once(
            f"hopbench cannot cache its kernels under Numba {numba.__version__}, so every process compiles them "
            "again: upgrade hopbench, or install an older Numba"
        )


class _SourceKeyedCache:
    """An entry is a checksum, and then a pickle of the external symbols that the code needs and the code itself."""

    def __init__(self, name: str, null_cache: object) -> None:
        self._name = name
        self._null_cache = null_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_null_cache"), name)

    def _path(self, signature: object, codegen: Any) -> Path:
        digest = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode())
        return build_folder() / f"{self._name}-{digest.hexdigest()[:16]}"

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with _tolerating_api_changes(), suppress(OSError):
            if compiled := self._load(*arguments, **keywords):
                return compiled
        _warn_once("hopbench is compiling its CPU kernels. That takes some seconds, and they are cached for next time")
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with _tolerating_api_changes():
            self._save(*arguments, **keywords)

    def _load(self, sig: object, target_context: Any) -> Any:
        from llvmlite.binding import address_of_symbol
        from numba.core.compiler import CompileResult

        stored = self._path(sig, target_context.codegen()).read_bytes()
        checksum, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        symbols, compiled = pickle.loads(payload)
        if not all(map(address_of_symbol, symbols)):
            target_context.refresh()  # imports most of Numba, which takes longer than all the loading
        return CompileResult._rebuild(target_context, *compiled)

    def _save(self, sig: object, cres: Any) -> None:
        from numba.core.serialize import dumps

        declared = [function.name for function in cres.library._final_module.functions if function.is_declaration]
        symbols = [name for name in declared if not name.startswith("llvm.")]
        path = self._path(sig, cres.codegen)
        payload = dumps((symbols, cres._reduce()))
        temporary = path.with_suffix(f".{os.getpid()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
            temporary.replace(path)
        except OSError as error:
            with suppress(OSError):
                temporary.unlink()
            _warn_once(
                f"hopbench cannot cache its kernels in {build_folder()} ({error.strerror}), so every process "
                f"compiles them again: set {CACHE_VARIABLE} to a folder that it can write to",
            )
