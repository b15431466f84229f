"""hopbench's exception classes, with helpers that format messages and validate arguments."""

import math
import sys
from collections.abc import Iterable
from numbers import Integral


class HopbenchError(Exception):
    """The base class of every error that hopbench raises deliberately. The message names the cause and the fix."""


class InputError(HopbenchError, ValueError):
    """An argument or a file cannot be used."""


class MissingPeerError(InputError):
    """A backend's framework cannot be imported by this interpreter."""


class NoDeviceError(InputError):
    """A GPU was requested, and this machine or this interpreter cannot use one."""


class ResourceError(HopbenchError):
    """The machine lacks the memory, disk space or file descriptors for the request."""


class WorkerError(HopbenchError, RuntimeError):
    """A loader's worker raised an exception, died or stalled."""


class RankError(HopbenchError, RuntimeError):
    """Another rank of the process group has died, stalled or failed."""


class HopbenchWarning(UserWarning):
    """The request is valid, but is probably not what was intended."""


def quote(value: object, limit: int = 80) -> str:
    """Format a user's value for a message, as one short line with control characters escaped."""
    text = " ".join(line.strip() for line in repr(value).splitlines())
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def listing(values: Iterable[object], limit: int = 8) -> str:
    """The first few of `values`, quoted, with a count of the rest."""
    values = list(values)
    rest = f" and {len(values) - limit} more" if len(values) > limit else ""
    return ", ".join(quote(value) for value in values[:limit]) + rest


def counted(count: int, noun: str, ending: str = "s") -> str:
    """A count with its noun, as in `3 nodes` or `1 node`. `ending` is the plural suffix."""
    return f"{count:,} {noun}" + ("" if count == 1 else ending)


def whole_number(name: str, value: object, lowest: int, highest: int | None = None) -> int:
    """Return `value` as an int, or raise an error that gives the allowed range. Both bounds are inclusive."""
    # Unwrap NumPy scalars and zero-dimensional tensors.
    number = value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value
    if isinstance(number, Integral) and not isinstance(number, bool):
        integer = int(number)
        if lowest <= integer and (highest is None or integer <= highest):
            return integer
    allowed = f"of {lowest} or more" if highest is None else f"from {lowest} to {highest}"
    raise InputError(f"{name} must be a whole number {allowed}, not {quote(value)}")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value` if it is among `choices`, or raise an error that lists them."""
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"unknown {name} {quote(value)}: use one of {listing(choices, len(choices))}")


def flag(name: str, value: object) -> bool:
    """Return `value` as a bool. Strings are rejected, because "False" would count as true."""
    if isinstance(value, Integral | bool) or type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {quote(value)}")


def check_seconds(name: str, value: object) -> float:
    """Return `value` as a float, or raise unless it is a positive, finite number of seconds."""
    if isinstance(value, int | float) and 0 < value < math.inf:
        return float(value)
    raise InputError(f"{name} must be a number of seconds above 0, not {quote(value)}")


def require_linux() -> None:
    if sys.platform != "linux":
        raise HopbenchError(f"hopbench needs Linux, and this is {sys.platform}: use Linux, WSL or a Linux container")
