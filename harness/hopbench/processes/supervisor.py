"""Running a child that may crash, hang or leave processes behind, at no cost to this process."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from hopbench.errors import check_seconds
from hopbench.processes.channel import CHANNEL_VARIABLE, STACKS_VARIABLE, Message, encode
from hopbench.processes.endings import describe_exit
from hopbench.processes.lifeline import Lifeline
from hopbench.processes.limits import out_of_memory_kills
from hopbench.processes.stacks import StackFile
from hopbench.processes.tree import Tree, is_alive, named_semaphores
from hopbench.processes.watch import TICK, Watch

# A signal that is ignored by default, so that sending it can harm no process.
_STACK_SIGNAL = signal.SIGURG
# Every descendant inherits this variable, which finds even those that left the group and lost their parent.
_MARK_VARIABLE = "HOPBENCH_SUPERVISED"
_STARTUP = str(Path(__file__).with_name("startup"))
_OUTPUT_BYTES = 6_000
_MOST_STACKS = 40


@dataclass(frozen=True)
class Patience:
    """How long a child may go without delivering, in seconds."""

    deadline: float = 30.0  # while its tree does not compute either
    limit: float = 600.0  # in any case

    @classmethod
    def of(cls, deadline: float | None, limit: float | None) -> "Patience":
        """From the two flags. A default gives way to the flag that was given."""
        deadline = cls.deadline if deadline is None else check_seconds("--deadline", deadline)
        limit = max(cls.limit, deadline) if limit is None else check_seconds("--limit", limit)
        return cls(min(deadline, limit), limit)

    @property
    def flags(self) -> tuple[str, ...]:
        """The flags that give this."""
        return tuple(f"--{name}={value:g}" for name, value in vars(self).items() if value != getattr(Patience, name))


class ChildLostError(Exception):
    """The child ended or stopped making progress. `verdict` is `crashed`, `failed` or `hung`."""

    def __init__(self, verdict: str, reason: str, output: str, stacks: str = "") -> None:
        super().__init__(reason)
        self.verdict, self.reason, self.output, self.stacks = verdict, reason, output, stacks


class Child:
    """A process in a session of its own, which answers requests through `channel.Channel`.

    Its whole process group dies with this process, even if this one is killed with SIGKILL.
    """

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], patience: Patience) -> None:
        self._patience, self._mark = patience, secrets.token_hex(8)
        self._received = self._output = b""
        self.note = ""  # what the child last said that it was doing
        self._memory_kills = out_of_memory_kills()
        with ExitStack() as kept, ExitStack() as passing:
            self._socket, theirs = socket.socketpair()
            kept.enter_context(self._socket)
            passing.enter_context(theirs)
            self._stacks = kept.enter_context(closing(StackFile()))
            lifeline = kept.enter_context(closing(Lifeline()))
            own = {
                "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, environment.get("PYTHONPATH")])),
                "PYTHONUNBUFFERED": "1",
                CHANNEL_VARIABLE: str(theirs.fileno()),
                STACKS_VARIABLE: f"/proc/{os.getpid()}/fd/{self._stacks.fileno()}",
                _MARK_VARIABLE: self._mark,
            }
            self._process = subprocess.Popen(
                command,
                env={**environment, **own},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(theirs.fileno(), lifeline.child_end),
                start_new_session=True,
            )
            self.pid = self._process.pid
            lifeline.tie(-self.pid)
            assert self._process.stdout
            self._pipe = kept.enter_context(self._process.stdout).fileno()
            self._resources = kept.pop_all()
        self.tree = Tree(self.pid)
        # When memory runs out, the kernel should take this child and not us, or anything else of the user's.
        with suppress(OSError):
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self._poller.register(self._pipe, select.POLLIN)

    def request(self, message: Message, each_tick: Callable[[], None] | None = None) -> Message:
        self.send(message)
        return self.receive(each_tick)

    def send(self, message: Message) -> None:
        self.note = ""
        with suppress(ConnectionError):
            self._socket.sendall(encode(message), socket.MSG_NOSIGNAL)

    def receive(self, each_tick: Callable[[], None] | None = None) -> Message:
        """Wait for the reply to a request. Raises ChildLostError, after which only `close` is of use.

        `each_tick` is called about ten times a second. Without it, a child that keeps delivering is not
        probed at all, so that its timings are not disturbed.
        """
        watch, last_tick = self._watch(), time.monotonic()
        while True:
            self._pump(TICK)
            while b"\n" in self._received:
                line, _, self._received = self._received.partition(b"\n")
                if isinstance(reply := json.loads(line), dict):
                    return reply
                self.note = reply or self.note
                watch = self._watch()
            if (code := self._process.poll()) is not None:
                self._drain()
                if b"\n" not in self._received:
                    reason = f"the process {describe_exit(code, self._memory_kills)}"
                    raise ChildLostError("crashed" if code < 0 else "failed", reason, self.output)
            elif time.monotonic() - last_tick >= TICK:
                last_tick = time.monotonic()
                if each_tick:
                    each_tick()
                if stalled := watch.check():
                    raise ChildLostError("hung", f"the process tree {stalled}", self.output, self.stacks())

    def _watch(self) -> Watch:
        # Walking the tree takes a millisecond or so, which a child that was heard from just now is spared.
        quiet_from = time.monotonic() + min(0.5, self._patience.deadline / 4)
        return Watch(
            lambda: self.tree.work() if time.monotonic() > quiet_from else 0.0,
            self._patience.deadline,
            self._patience.limit,
        )

    def _pump(self, seconds: float) -> bool:
        """Take in whatever the child has sent or printed. False if there was nothing."""
        ready = self._poller.poll(seconds * 1000)
        for descriptor, _ in ready:
            try:
                data = os.read(descriptor, 1 << 16)
            except ConnectionError:
                data = b""
            if not data:
                self._poller.unregister(descriptor)
            elif descriptor == self._pipe:
                self._output = (self._output + data)[-_OUTPUT_BYTES:]
            else:
                self._received += data
        return bool(ready)

    def _drain(self) -> None:
        for _ in range(100):  # bounded, since a survivor may print without end
            if not self._pump(0):
                return

    @property
    def output(self) -> str:
        """The end of what the tree has printed."""
        return self._output.decode(errors="replace").strip()

    def stacks(self) -> str:
        """The Python stacks of every process in the tree."""
        sections = []
        for process in self._everyone()[:_MOST_STACKS]:
            with suppress(psutil.Error):
                title = f"process {process.pid} ({process.status()}, child of {process.ppid()})"
                sections.append(f"{title}\n{self._stacks.request(process.pid, _STACK_SIGNAL)}")
        return "\n\n".join(sections)

    def _everyone(self) -> list[psutil.Process]:
        found = dict.fromkeys(self.tree.members())
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARK_VARIABLE) == self._mark and is_alive(process):
                    found[process] = None
        return list(found)

    def close(self) -> None:
        """Kill the child and every process that came of it, and wait until they are gone."""
        give_up = time.monotonic() + 10
        everyone = self._everyone()
        semaphores = named_semaphores(everyone)
        self._resources.close()  # the lifeline takes the whole group at once, so none can fork meanwhile
        while everyone and time.monotonic() < give_up:
            for process in everyone:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
            everyone = self._everyone()
        for path in semaphores:  # the process that would have removed them died with the rest
            with suppress(OSError):
                path.unlink()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
