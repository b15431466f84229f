"""The supervised child: it answers the parent's requests, under the backend's own interpreter."""

import traceback
from collections.abc import Callable

from hopbench.backends.base import Backend
from hopbench.backends.registry import get_backend
from hopbench.errors import HopbenchError, WorkerError
from hopbench.processes.channel import Channel, Message
from hopbench.running.measure import Measurement

_MOST_CHARACTERS = 6_000


def describe(backend: Backend) -> Message:
    """What a backend says that it supports."""
    return {"frontiers": list(backend.frontiers), "start_methods": list(backend.start_methods), "typed": backend.typed}


def main() -> None:
    channel = Channel()
    measurement = Measurement(channel.beat)
    actions: dict[str, Callable[..., Message]] = {
        "describe": lambda backend: {"described": describe(get_backend(backend))},
        "set_up": measurement.set_up,
        "warm_up": measurement.warm_up,
        "time": measurement.time,
        "check": measurement.check,
        "close": measurement.close,
    }
    for request in channel.requests():
        try:
            reply = actions[request.pop("do")](**request)
        except Exception as error:
            reply = _error_reply(error)
        channel.reply({"done": True, **reply})


def _error_reply(error: Exception) -> Message:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    # Torch wraps a worker's error in its traceback, whose last line is the cause.
    summary = (lines[-1] if lines[0].startswith("Caught ") else lines[0])[:500]
    return {
        "error": summary if isinstance(error, HopbenchError) else f"{type(error).__name__}: {summary}",
        "deliberate": isinstance(error, HopbenchError | ValueError | NotImplementedError)
        and not isinstance(error, WorkerError),
        "traceback": traceback.format_exc()[-_MOST_CHARACTERS:],
    }


if __name__ == "__main__":
    main()
