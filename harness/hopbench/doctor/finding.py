"""One line of the doctor's report."""

from dataclasses import dataclass

OK, WARNING, PROBLEM = "ok", "warning", "problem"


@dataclass(frozen=True)
class Finding:
    """`status` is OK, WARNING (it may break a loader, or slow it down) or PROBLEM (it will break one)."""

    topic: str
    status: str
    detail: str
    fix: str = ""
