"""`Option`: one flag of `hopbench run`. The command line, the matrix and the tracking protocol are built from these."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from hopsampler.errors import InputError, check_seconds, flag, one_of, quote, whole_number


class Form(Enum):
    """How many values a flag takes."""

    ONE = auto()
    ALTERNATIVES = auto()  # separated by commas, or repeated. Each makes cells of its own
    REPEATED = auto()  # alternatives that may contain commas, such as paths
    SEQUENCE = auto()  # one value that is itself a list, such as the fanouts


@dataclass(frozen=True)
class Option:
    flag: str
    key: str  # its name in a `Matrix`, and in the matrix that a record stores
    kind: type  # of a single value: str, int, float or bool
    help: str
    form: Form = Form.ONE
    default: Any = None  # None or an empty tuple leaves the choice to the run
    choices: Collection[str] = ()
    lowest: int | None = None
    highest: int | None = None
    is_seconds: bool = False
    panel: str | None = None  # its heading in --help

    @property
    def has_alternatives(self) -> bool:
        return self.form in (Form.ALTERNATIVES, Form.REPEATED)

    def validate(self, given: Any) -> None:
        """Raise InputError unless a matrix may hold this."""
        if given is None and self.default is None:
            return
        for value in [given] if self.form is Form.ONE else given:
            if self.choices:
                one_of(self.flag, value, self.choices)
            elif self.kind is bool:
                flag(self.flag, value)
            elif self.kind is int and self.lowest is not None:
                whole_number(self.flag, value, self.lowest, self.highest)
            elif self.is_seconds:
                check_seconds(self.flag, value)
            elif self.kind is float and self.lowest is not None and self.highest is not None:
                if not (isinstance(value, int | float) and self.lowest <= value <= self.highest):
                    raise InputError(f"{self.flag} must be from {self.lowest} to {self.highest:,}, not {quote(value)}")
            elif self.kind is str and not isinstance(value, str):
                raise InputError(f"{self.flag} must be text, not {quote(value)}")

    def spelled(self, value: Any) -> str:
        """One value as a word of a command line."""
        if self.kind is bool:
            return self.flag
        if self.form is Form.SEQUENCE:
            return f"{self.flag}={','.join(map(str, value))}"
        return f"{self.flag}={value:g}" if self.kind is float else f"{self.flag}={value}"
