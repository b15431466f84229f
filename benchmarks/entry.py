"""Calling a commit's entry point, `python -m hopbench.tracking`, which may be broken in any way."""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

PROTOCOL = 1
# The entry point watches over its own children. These are for when it hangs itself, in seconds of silence.
START_LIMIT, WORK_LIMIT = 120.0, 900.0

Message = dict[str, Any]


class BrokenEntryError(Exception):
    """The entry point ended, fell silent, or speaks another protocol."""


class Entry:
    """One process of the entry point. Its children die with it."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115  # not a pipe, which a survivor could hold open
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hopbench.tracking"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=environment,
            bufsize=0,
        )
        self._received = b""
        self.results: dict[int, Message] = {}  # of the last request, by their number in it

    def greeting(self) -> Message:
        """Its `capabilities` and its `machine`."""
        greeting = self._receive(START_LIMIT)
        if greeting.get("protocol") != PROTOCOL:
            raise BrokenEntryError(f"it speaks protocol {greeting.get('protocol')}, and these suites {PROTOCOL}")
        return greeting

    def send(self, request: Message) -> None:
        self.results = {}
        self._write(json.dumps(request))

    def go_on(self) -> None:
        """Let it take the turn that it is waiting for."""
        self._write("go")

    def next_stop(self) -> Message:
        """Gather results until it waits for a `turn`, or is `done`."""
        while True:
            message = self._receive(WORK_LIMIT)
            if "result" in message:
                self.results[message["number"]] = message["result"]
            elif "turn" in message or "done" in message:
                return message

    def finish(self) -> None:
        """Give it every turn at once."""
        while "done" not in self.next_stop():
            self.go_on()

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the next read says why
            self._process.stdin.write(f"{line}\n".encode())

    def _receive(self, limit: float) -> Message:
        while True:
            with suppress(ValueError):  # a module may print something as it is imported
                if isinstance(message := json.loads(self._line(limit)), dict):
                    return message

    def _line(self, limit: float) -> bytes:
        assert self._process.stdout
        while b"\n" not in self._received:
            if not select.select([self._process.stdout], [], [], limit)[0]:
                raise BrokenEntryError(f"it said nothing for {limit:g} s")
            if not (data := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise BrokenEntryError(self._ending())
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        return line

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._output.seek(0)
        last_words = self._output.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"it ended with status {self._process.returncode}", *last_words])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._output, self._process:
            self._process.kill()
