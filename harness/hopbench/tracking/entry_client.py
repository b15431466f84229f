"""Calling a commit's entry point, `python -m hopbench.tracking`, which may be broken in any way."""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from hopbench.tracking.versions import PROTOCOL

# The entry point supervises its children. These limits, in seconds of silence, catch a hang in the entry point itself.
START_LIMIT = 120.0
WORK_LIMIT = 900.0
_COUNTING_PATIENCE = 20

Message = dict[str, Any]


class BrokenEntryError(Exception):
    """The entry point ended, fell silent, or speaks another protocol."""


class Entry:
    """One process of the entry point. Its children die with it."""

    def __init__(self, environment: Mapping[str, str], folder: Path) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115  # not a pipe, which an orphan could hold open
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hopbench.tracking"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env=environment,
            cwd=folder,
            bufsize=0,
        )
        self._received = b""
        self.results: dict[int, Message] = {}  # of the last request, by their number in it

    def greeting(self) -> Message:
        """Its first message, which has its `capabilities` and its `machine`."""
        greeting = self._receive(START_LIMIT)
        if greeting.get("protocol") != PROTOCOL:
            raise BrokenEntryError(f"it speaks protocol {greeting.get('protocol')}, and this hopbench {PROTOCOL}")
        return greeting

    def send(self, request: Message) -> None:
        self.results = {}
        self._limit = WORK_LIMIT * (_COUNTING_PATIENCE if request["do"] == "count" else 1)
        self._write(json.dumps(request))

    @contextmanager
    def children_on(self, cpu: int) -> Iterator[None]:
        """Keep the main thread of each of its children on one CPU."""
        allowed = os.sched_getaffinity(0)
        children = []
        with suppress(psutil.Error):
            children = psutil.Process(self._process.pid).children()

        def confine(cpus: set[int]) -> None:
            for child in children:
                with suppress(OSError):  # it has ended, and its result will say so
                    os.sched_setaffinity(child.pid, cpus)

        confine({cpu})
        try:
            yield
        finally:
            confine(allowed)

    def go_on(self) -> None:
        """Let it take the turn that it is waiting for."""
        self._write("go")

    def next_stop(self) -> Message:
        """Gather results until it waits for a `turn`, or is `done`."""
        while True:
            message = self._receive(self._limit)
            if "result" in message:
                self.results[message["number"]] = message["result"]
            elif "turn" in message or "done" in message:
                return message

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the next read says why
            self._process.stdin.write(f"{line}\n".encode())

    def _receive(self, limit: float) -> Message:
        while True:
            with suppress(ValueError):  # a module may print something as it is imported
                message = json.loads(self._read_line(limit))
                if isinstance(message, dict):
                    return message

    def _read_line(self, limit: float) -> bytes:
        assert self._process.stdout
        while b"\n" not in self._received:
            readable, _, _ = select.select([self._process.stdout], [], [], limit)
            if not readable:
                raise BrokenEntryError(f"it said nothing for {limit:g} s")
            data = os.read(self._process.stdout.fileno(), 1 << 16)
            if not data:
                raise BrokenEntryError(self._exit_description())
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        return line

    def _exit_description(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._output.seek(0)
        last_line = self._output.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"it ended with status {self._process.returncode}", *last_line])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._output, self._process:
            self._process.kill()
