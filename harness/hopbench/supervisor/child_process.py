"""Running a child that may crash, hang or leave processes behind, at no cost to this process."""

import json
import os
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from hopbench.schema.outcome import Verdict
from hopbench.supervisor.channel import CHANNEL_VARIABLE, Message, encode
from hopbench.supervisor.evidence import Evidence
from hopbench.supervisor.process_group import ProcessGroup
from hopsampler.errors import check_seconds
from hopsampler.system.exit_status import describe_exit
from hopsampler.system.lifeline import Lifeline
from hopsampler.system.limits import out_of_memory_kills
from hopsampler.system.stall_watch import TICK, StallWatch


@dataclass(frozen=True)
class Timeouts:
    """How long a child may go without delivering a batch before it counts as hung, in seconds."""

    deadline: float = 30.0  # while its process tree uses no CPU either
    limit: float = 600.0  # in any case

    @classmethod
    def of(cls, deadline: float | None, limit: float | None, usual: "Timeouts | None" = None) -> "Timeouts":
        """From `--deadline`, `--limit` and a command's `usual` values. A default gives way to a flag."""
        usual = usual or cls()
        deadline = usual.deadline if deadline is None else check_seconds("--deadline", deadline)
        limit = max(usual.limit, deadline) if limit is None else check_seconds("--limit", limit)
        return cls(min(deadline, limit), limit)

    @property
    def flags(self) -> tuple[str, ...]:
        """The command-line flags that give these timeouts."""
        return self.flags_beside(Timeouts())

    def flags_beside(self, usual: "Timeouts") -> tuple[str, ...]:
        """`flags`, for a command whose defaults are `usual`."""
        return tuple(f"--{name}={value:g}" for name, value in vars(self).items() if value != getattr(usual, name))


class ChildLostError(Exception):
    """The child ended or stopped making progress. `verdict` is `crashed`, `failed` or `hung`."""

    def __init__(self, verdict: Verdict, reason: str, evidence: Evidence, child: "Child") -> None:
        super().__init__(reason)
        self.verdict, self.reason, self.evidence, self.child = verdict, reason, evidence, child


class Child:
    """A process in a session of its own, which answers requests through `channel.Channel`.

    Its whole process group dies with this process, even if this one is killed with SIGKILL.
    """

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], timeouts: Timeouts) -> None:
        self._timeouts, self._received = timeouts, b""
        self.note = ""  # what the child last said that it was doing
        self._memory_kills = out_of_memory_kills()
        with ExitStack() as resources, ExitStack() as closed_after_start:
            self._socket, child_socket = socket.socketpair()
            resources.enter_context(self._socket)
            closed_after_start.enter_context(child_socket)
            self.process_group = resources.enter_context(closing(ProcessGroup()))
            lifeline = resources.enter_context(closing(Lifeline()))
            variables = {"PYTHONUNBUFFERED": "1", CHANNEL_VARIABLE: str(child_socket.fileno())}
            self._process = subprocess.Popen(
                command,
                env=self.process_group.environment(environment) | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(child_socket.fileno(), lifeline.child_end),
                start_new_session=True,
            )
            self.pid = self._process.pid
            lifeline.tie(-self.pid)
            assert self._process.stdout
            self._pipe = resources.enter_context(self._process.stdout).fileno()
            self._resources = resources.pop_all()
        self.process_group.adopt(self.pid)
        self.tree = self.process_group.tree
        # When memory runs out, the kernel should take this child and not us, or anything else of the user's.
        with suppress(OSError):
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")
        self._poller = select.poll()
        self._open = [self._socket.fileno(), self._pipe]
        for descriptor in self._open:
            self._poller.register(descriptor, select.POLLIN)

    def request(self, message: Message, each_tick: Callable[[], None] | None = None) -> Message:
        self.send(message)
        return self.receive(each_tick)

    def send(self, message: Message) -> None:
        self.note = ""
        with suppress(ConnectionError):
            self._socket.sendall(encode(message), socket.MSG_NOSIGNAL)

    def receive(self, each_tick: Callable[[], None] | None = None) -> Message:
        """Wait for the reply to a request. Raises ChildLostError, after which only `close` is of use."""
        return next(Child.replies([self], each_tick))[1]

    @staticmethod
    def replies(
        children: Sequence["Child"], each_tick: Callable[[], None] | None = None
    ) -> Iterator[tuple["Child", Message]]:
        """Each child's reply, as it comes. They work together, so none is hung while any delivers or computes.

        `each_tick` is called about ten times a second. Without it, children that keep delivering are not
        probed at all, so that their timings are not disturbed.
        """
        waiting, watch, last_tick = list(children), None, time.monotonic()
        while waiting:
            watch = watch or _watch(children, waiting[0]._timeouts)
            poller = select.poll()
            for descriptor in chain.from_iterable(child._open for child in children):
                poller.register(descriptor, select.POLLIN)
            has_message = any(b"\n" in child._received for child in waiting)
            poller.poll(0 if has_message else TICK * 1000)
            for child in children:
                child._pump()
            for child in waiting[:]:
                if (message := child._next_message()) is not None:
                    watch = None
                if isinstance(message, dict):
                    waiting.remove(child)
                    yield child, message
            if waiting and time.monotonic() - last_tick >= TICK:
                last_tick = time.monotonic()
                if each_tick:
                    each_tick()
                if watch and (stalled := watch.check()):
                    first, *others = (child.process_group.evidence(stall=stalled) for child in children)
                    raise ChildLostError("hung", f"the process tree {stalled}", first.merged_with(others), waiting[0])

    def _next_message(self) -> Message | str | None:
        """A reply, or a sign of progress. Raises ChildLostError if the child has ended and left none."""
        if b"\n" not in self._received and (code := self._process.poll()) is not None:
            self._drain()
            if b"\n" not in self._received:
                reason = f"the process {describe_exit(code, self._memory_kills)}"
                raise ChildLostError(
                    "crashed" if code < 0 else "failed", reason, self.process_group.evidence(code), self
                )
        if b"\n" not in self._received:
            return None
        line, _, self._received = self._received.partition(b"\n")
        message: Message | str = json.loads(line)
        if isinstance(message, str):
            self.note = message or self.note
        return message

    def evidence(self, traceback: str) -> Evidence:
        """What is known, after the child has replied with an error."""
        self._drain()
        return self.process_group.evidence(error=traceback)

    def dismiss(self, each_tick: Callable[[], None] | None = None) -> None:
        """Hang up, and wait for the child to end as a program does. Raises ChildLostError unless all went well."""
        self._socket.shutdown(socket.SHUT_WR)
        try:
            self.receive(each_tick)
        except ChildLostError as error:
            if error.evidence.code != 0:
                raise

    def kill_alone(self) -> None:
        """Send SIGKILL to the child, and to none of its descendants."""
        self._process.kill()
        self._process.wait()

    def _pump(self) -> bool:
        """Take in whatever the child has sent or printed. False if there was nothing."""
        ready = self._poller.poll(0)
        for descriptor, _ in ready:
            try:
                data = os.read(descriptor, 1 << 16)
            except ConnectionError:
                data = b""
            if not data:
                self._poller.unregister(descriptor)
                self._open.remove(descriptor)
            elif descriptor == self._pipe:
                self.process_group.record_output(data)
            else:
                self._received += data
        return bool(ready)

    def _drain(self) -> None:
        for _ in range(100):  # bounded, since a survivor may print without end
            if not self._pump():
                return

    def close(self) -> None:
        """Kill the child and all its descendants, and wait until they are gone."""
        with self._resources:
            self.process_group.kill(process_group_id=self.pid)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _watch(children: Sequence[Child], timeouts: Timeouts) -> StallWatch:
    # Walking a tree takes a millisecond or so, which children that were heard from just now are spared.
    quiet_from = time.monotonic() + min(0.5, timeouts.deadline / 4)

    def work() -> float:
        return sum(child.tree.work() for child in children) if time.monotonic() > quiet_from else 0.0

    return StallWatch(work, timeouts.deadline, timeouts.limit)
