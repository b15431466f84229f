"""A supervised child's connection to its parent, which carries lines of JSON. It needs only the standard library."""

import json
import os
import socket
import time
from collections.abc import Iterator
from typing import Any

CHANNEL_VARIABLE = "HOPBENCH_CHANNEL"
STACKS_VARIABLE = "HOPBENCH_STACKS"
_BEAT_SECONDS = 0.2

Message = dict[str, Any]


def encode(message: Message | str) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Channel:
    """Each request gets one reply. Any plain text that is sent before the reply is a sign of progress."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=int(os.environ.pop(CHANNEL_VARIABLE)))
        self._socket.set_inheritable(False)
        self._last_beat = 0.0

    def requests(self) -> Iterator[Message]:
        with self._socket.makefile("rb") as lines:
            yield from map(json.loads, lines)

    def reply(self, message: Message) -> None:
        self._socket.sendall(encode(message))

    def beat(self) -> None:
        """Say that something was delivered. Cheap enough to call for every batch."""
        if (now := time.monotonic()) - self._last_beat >= _BEAT_SECONDS:
            self._last_beat = now
            self.note("")

    def note(self, doing: str) -> None:
        """Say what comes next, so that the parent knows it if this process is lost."""
        self._socket.sendall(encode(doing))
