"""Times the loaders of a script. It is loaded by its path as each of the script's Python processes starts.

It needs only the standard library of Python 3.8. Nothing here may draw a random number, keep a loader alive, or let
an error of its own reach the script.
"""

from __future__ import annotations

import _thread
import json
import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

FOLDER_VARIABLE, PACKAGES_VARIABLE = "HOPBENCH_PROFILE_FOLDER", "HOPBENCH_PROFILE_PACKAGES"
LIMIT_VARIABLE = "HOPBENCH_PROFILE_MAX_BATCHES"
# One call into a loader: its kind and its loop's number; the clock when it began, when it returned and when we
# had finished with it; and the process's CPU time when it began and when we had finished.
EVENT = struct.Struct("<BIddddd")
BEGIN, BATCH, END = range(3)

# The base class of the loaders in each module.
_LOADER_CLASSES = {"torch.utils.data.dataloader": "DataLoader", "hopsampler.loading.loader": "Loader"}
_LIBRARIES = ("torch", "torch_geometric", "dgl", "hopsampler", "lightning", "pytorch_lightning", __name__)


class _Origin:
    """Where and when a loader was built."""

    def __init__(self, places: tuple[tuple[str, int], ...], is_inner: bool) -> None:
        self.places = places  # the script's frames, the innermost first
        self.is_inner = is_inner  # whether it is a part of another loader
        self.time = time.perf_counter()
        self.log: _Log | None = None
        self.is_first_of_log = False


class _Log:
    """The record of one loader, or of one that the script builds again in each epoch."""

    def __init__(self, loader: Any, origin: _Origin) -> None:
        self.pid = os.getpid()
        self.time = time.perf_counter()
        self.num_loops = 0
        self.folder = os.path.join(os.environ[FOLDER_VARIABLE], f"loader-{time.time_ns()}-{self.pid}")
        os.mkdir(self.folder)
        distributed = sys.modules.get("torch.distributed")
        has_rank = distributed and distributed.is_available() and distributed.is_initialized()
        about = {
            "class_name": type(loader).__name__,
            "module": type(loader).__module__,
            "places": origin.places,
            "length": _length(loader),
            "rank": distributed.get_rank() if distributed and has_rank else None,
            "threads": sys.modules["torch"].get_num_threads() if "torch" in sys.modules else 1,
            "has_numba": PathFinder.find_spec("numba") is not None,
        }
        self._write("about.json", json.dumps(about))
        self.events = os.open(os.path.join(self.folder, "events"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.capture: Any = None
        self.safely(self._start_capture)

    def _write(self, name: str, text: str) -> None:
        with open(os.path.join(self.folder, name), "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)

    def _start_capture(self) -> None:
        if sys.version_info < (3, 10):  # noqa: UP036
            raise ImportError("judging needs Python 3.10 or later")
        if os.environ[PACKAGES_VARIABLE] not in sys.path:
            sys.path.append(os.environ[PACKAGES_VARIABLE])  # last, so that the script keeps any hopbench of its own
        from hopbench.profiling.capture import Capture

        self.capture = Capture(self.folder)

    def safely(self, action: Callable[[], Any]) -> Any:
        """After an error of ours, the loader is still timed, and the report says why it was not judged."""
        try:
            return action()
        except Exception as error:
            self.capture = None
            is_expected = type(error).__name__ == "NotJudgedError"
            with suppress(OSError):
                self._write("not-judged", str(error) if is_expected else f"hopbench could not read it ({error!r})")
            return None


class _Recorder:
    def __init__(self) -> None:
        self.origins: WeakKeyDictionary[Any, _Origin] = WeakKeyDictionary()
        self.logs: dict[Any, _Log] = {}
        self.inside = threading.local()  # `loader` is set while a thread is in a call to a loader
        self.num_batches = 0
        self.max_batches = int(os.environ.get(LIMIT_VARIABLE) or 0)

    def note_origin(self, loader: Any, frame: FrameType | None) -> None:
        places = []
        is_inner = getattr(self.inside, "loader", False)
        while frame:
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
                places.append((frame.f_code.co_filename, frame.f_lineno))
            elif frame.f_code.co_name == "__init__":
                owner = frame.f_locals.get("self", loader)
                is_inner |= owner is not loader and hasattr(type(owner), "_hopbench_is_loader")
            frame = frame.f_back
        self.origins[loader] = _Origin(tuple(places), is_inner)

    def origin_to_record(self, loader: Any) -> _Origin | None:
        data = sys.modules.get("torch.utils.data")
        if getattr(self.inside, "loader", False) or (data and data.get_worker_info()):
            return None
        if loader not in self.origins:  # it was copied or unpickled
            self.note_origin(loader, sys._getframe())
        origin = self.origins[loader]
        if origin.is_inner:
            return None
        if origin.log is None or origin.log.pid != os.getpid():
            key = (os.getpid(), type(loader), origin.places, _length(loader))
            # Loaders from one line are separate if all were built before any was used, as for a list of splits.
            origin.is_first_of_log = key not in self.logs or origin.time < self.logs[key].time
            if origin.is_first_of_log:
                self.logs[key] = _Log(loader, origin)
            origin.log = self.logs[key]
        return origin

    def stop_at_the_limit(self) -> None:
        if self.max_batches and self.num_batches >= self.max_batches:
            with suppress(OSError), open(os.path.join(os.environ[FOLDER_VARIABLE], "limit-reached"), "w"):
                pass
            if threading.current_thread() is not threading.main_thread():
                _thread.interrupt_main()
            raise SystemExit(0)


class _TimedIterator:
    """Stands in for the iterator of one loop."""

    def __init__(self, recorder: _Recorder, origin: _Origin, loader: Any, make_iterator: Callable[[], Any]) -> None:
        assert origin.log
        self._recorder, self._log = recorder, origin.log
        self._loop = origin.log.num_loops
        origin.log.num_loops += 1
        self._epoch_capture: Any = None
        began, cpu = time.perf_counter(), time.process_time()
        if self._log.capture and origin.is_first_of_log:
            self._epoch_capture = self._log.safely(lambda: self._log.capture.begin_epoch(loader, self._loop))
        ours = time.perf_counter() - began
        self._iterator = self._call(make_iterator)
        self._record(BEGIN, began, time.perf_counter() - ours, cpu)

    def _call(self, function: Callable[[], Any]) -> Any:
        self._recorder.inside.loader = True
        try:
            return function()
        except BaseException:
            self._end_capture()
            raise
        finally:
            self._recorder.inside.loader = False

    def _end_capture(self) -> None:
        capture, self._epoch_capture = self._epoch_capture, None
        if capture:
            capture.close()

    def _record(self, kind: int, began: float, returned: float, cpu: float) -> None:
        with suppress(OSError):
            event = EVENT.pack(kind, self._loop, began, returned, time.perf_counter(), cpu, time.process_time())
            os.write(self._log.events, event)

    def __iter__(self) -> _TimedIterator:
        return self

    def __next__(self) -> Any:
        self._recorder.stop_at_the_limit()
        began, cpu = time.perf_counter(), time.process_time()
        try:
            batch = self._call(self._iterator.__next__)
        except StopIteration:
            self._record(END, began, time.perf_counter(), cpu)
            raise
        returned = time.perf_counter()
        self._recorder.num_batches += 1
        if self._epoch_capture and not (self._log.capture and self._log.safely(lambda: self._epoch_capture.see(batch))):
            self._end_capture()
        self._record(BATCH, began, returned, cpu)
        return batch

    def __len__(self) -> int:
        return len(self._iterator)

    def __bool__(self) -> bool:
        return bool(self._iterator)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_iterator"), name)

    def __del__(self) -> None:
        self._end_capture()


def _length(loader: Any) -> int | None:
    try:
        return len(loader)
    except Exception:
        return None


def _time_loops(recorder: _Recorder, cls: type) -> None:
    """Wrap the `__iter__` that this class's objects use. It may call a wrapped one of a base class."""
    owner = next(base for base in cls.__mro__ if "__iter__" in vars(base))
    original = vars(owner)["__iter__"]
    if hasattr(original, "_hopbench_is_timed"):
        return

    @wraps(original)
    def timed_iter(loader: Any) -> Any:
        origin = None
        with suppress(OSError, TypeError):  # a full disk, or a loader that cannot be hashed
            origin = recorder.origin_to_record(loader)
        return _TimedIterator(recorder, origin, loader, lambda: original(loader)) if origin else original(loader)

    vars(timed_iter)["_hopbench_is_timed"] = True
    type.__setattr__(owner, "__iter__", timed_iter)


def _watch_class(recorder: _Recorder, cls: type) -> None:
    original = vars(cls)["__init__"]

    @wraps(original)
    def init(loader: Any, *arguments: Any, **keywords: Any) -> None:
        with suppress(TypeError):
            recorder.note_origin(loader, sys._getframe())
        _time_loops(recorder, type(loader))
        original(loader, *arguments, **keywords)

    type.__setattr__(cls, "__init__", init)
    type.__setattr__(cls, "_hopbench_is_loader", True)
    _time_loops(recorder, cls)


class _ImportHook:
    def __init__(self) -> None:
        self._recorder = _Recorder()

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name in _LOADER_CLASSES else None
        if spec and spec.loader:
            exec_module = spec.loader.exec_module

            def exec_and_watch(module: ModuleType) -> None:
                exec_module(module)
                _watch_class(self._recorder, getattr(module, _LOADER_CLASSES[name]))

            vars(spec.loader)["exec_module"] = exec_and_watch
        return spec


def install() -> None:
    sys.meta_path.insert(0, _ImportHook())
