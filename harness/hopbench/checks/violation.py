"""What the oracle reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    """One broken rule: its name, as listed in docs/checks.md, and the first place that breaks it."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
