"""The child's end of `driver`: it answers each request with its handler's reply, or with what the handler raised."""

import gc
import re
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from hopbench.schema.messages import Raised, Request, decode, encode
from hopbench.schema.outcome import Verdict
from hopbench.supervisor.channel import Channel
from hopsampler.errors import HopbenchError, MissingPeerError, NoDeviceError, RankError, WorkerError

Reply = TypeVar("Reply")

_MOST_TRACEBACK_CHARACTERS = 6_000
# How our loader and torch say that a worker or a rank died of a signal.
_WORKER_KILLED = re.compile(r"worker (\d+ )?\(pid \d+\) (was|is) killed by|process \d+ terminated with signal")


class ChildServer:
    def __init__(self) -> None:
        self.channel = Channel()
        self._handlers: dict[object, Callable[[Any], object]] = {}

    def on(self, request_type: Callable[..., Request[Reply]], handler: Callable[[Any], Reply]) -> None:
        self._handlers[request_type] = handler

    def report(self, activity: str) -> None:
        """Tell the parent what comes next. An empty text only says that a batch has arrived."""
        if activity:
            self.channel.note(activity)
        else:
            self.channel.beat()

    def serve(self) -> None:
        """Answer requests until the parent hangs up."""
        for request in map(decode, self.channel.requests()):
            try:
                with _collector_paused() if request.imports else nullcontext():
                    reply = self._handlers[type(request)](request)
                self.channel.reply(encode(reply))  # this can raise too: a backend's proof may hold what JSON cannot
            except Exception as error:
                # Otherwise torch's handler raises again, for the next dead worker.
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                formatted = traceback.format_exc()[-_MOST_TRACEBACK_CHARACTERS:]
                self.channel.reply(encode(Raised(_summary(error), _verdict(error), formatted)))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A framework imports a third faster this way. The garbage is collected at once, and not within a timed round."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect()


def _summary(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    # Torch wraps a worker's error in its traceback, whose last line is the cause.
    summary = (lines[-1] if lines[0].startswith(("Caught ", "-- Process ")) else lines[0])[:500]
    if isinstance(error, WorkerError):
        summary = re.split(r"\. (?=[A-Z])", summary)[0]  # its advice is for those who call the loader themselves
    if isinstance(error, HopbenchError) or summary.startswith(f"{type(error).__name__}: "):
        return summary
    return f"{type(error).__name__}: {summary}"


def _verdict(error: Exception) -> Verdict:
    """What an exception means. The parent turns `refused` into `failed` if work had already begun."""
    if isinstance(error, MissingPeerError | NoDeviceError):
        return "skipped"
    if _WORKER_KILLED.search(f"{error}\n{error.__cause__ or error.__context__}"):
        return "crashed"
    is_deliberate = isinstance(error, HopbenchError | ValueError | NotImplementedError)
    return "refused" if is_deliberate and not isinstance(error, WorkerError | RankError) else "failed"
