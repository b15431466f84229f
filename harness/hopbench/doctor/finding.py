"""One line of the doctor's report."""

from dataclasses import dataclass

OK, WARNING, PROBLEM = "ok", "warning", "problem"


@dataclass(frozen=True)
class Finding:
    """A problem will break a loader. A warning may, or will slow it."""

    topic: str
    status: str
    detail: str
    fix: str = ""
