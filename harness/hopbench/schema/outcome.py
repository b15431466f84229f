"""`Outcome`: a verdict with its reason and evidence. Every kind of result is one, with more fields."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from hopbench.schema.json_object import Count, Integer, JsonObject

Verdict = Literal["ok", "wrong", "refused", "failed", "crashed", "hung", "skipped"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
# What `--strict` does not accept.
BAD_VERDICTS: tuple[Verdict, ...] = ("wrong", "refused", "failed", "crashed", "hung")


@dataclass(kw_only=True)
class Observations(JsonObject):
    """What was seen of a failure."""

    signal: str | None = None
    exit_status: Count | None = None
    message: str | None = None
    place: str | None = None  # in the code, where it crashed
    waits: list[str] = field(default_factory=list)  # what each stalled process was waiting for
    shared_bytes: Count | None = None  # the size of /dev/shm
    free_shared_bytes: Count | None = None
    descriptors: Integer | None = None
    descriptor_limit: Integer | None = None
    oom_kills: Count | None = None


@dataclass(kw_only=True)
class Diagnosis(JsonObject):
    cause: str
    explanation: str
    evidence: Observations
    fix: str


@dataclass(kw_only=True)
class Outcome(JsonObject):
    verdict: Verdict
    reason: str
    step: str | None = None  # what was being done when it went wrong
    input: str | None = None  # the smallest that shows it
    expected: str | None = None
    got: str | None = None
    output: str | None = None  # of the child process, after an error
    stacks: str | None = None  # after a crash or a hang
    diagnosis: Diagnosis | None = None

    @property
    def is_bad(self) -> bool:
        return self.verdict in BAD_VERDICTS

    def as_arguments(self) -> dict[str, Any]:
        """The fields of `Outcome`, for the constructor of a result."""
        return {declared.name: getattr(self, declared.name) for declared in fields(Outcome)}
