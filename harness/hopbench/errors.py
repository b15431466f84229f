"""Every error that hopbench raises on purpose, and the helpers that word them."""

import math
from collections.abc import Iterable
from numbers import Integral


class HopbenchError(Exception):
    """Base of every error raised on purpose. The message names the cause and the fix."""


class InputError(HopbenchError, ValueError):
    """An argument or a file cannot be used."""


class MissingPeerError(InputError):
    """A backend's framework cannot be imported by this interpreter."""


class NoDeviceError(InputError):
    """A GPU was asked for, and this machine or this interpreter cannot use one."""


class ResourceError(HopbenchError):
    """The machine lacks the memory, disk space or descriptors for the request."""


class WorkerError(HopbenchError, RuntimeError):
    """A loader's worker raised, died or stalled."""


class RankError(HopbenchError, RuntimeError):
    """Another rank of the process group has died, stalled or failed."""


class HopbenchWarning(UserWarning):
    """The request is valid, but is unlikely to be what was meant."""


def quote(value: object, limit: int = 80) -> str:
    """A user's value for a message: one short line, with control characters escaped."""
    text = " ".join(part.strip() for part in repr(value).splitlines())
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def listing(values: Iterable[object], limit: int = 8) -> str:
    """The first few of `values`, quoted, with a count of the rest."""
    values = list(values)
    rest = f" and {len(values) - limit} more" if len(values) > limit else ""
    return ", ".join(quote(value) for value in values[:limit]) + rest


def counted(count: int, noun: str, ending: str = "s") -> str:
    """`3 nodes`, `1 node`."""
    return f"{count:,} {noun}" + ("" if count == 1 else ending)


def whole_number(name: str, value: object, lowest: int, highest: int | None = None) -> int:
    """`value` as an int, or an error that gives the allowed range."""
    number = value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value
    if isinstance(number, Integral) and not isinstance(number, bool):
        whole = int(number)
        if lowest <= whole and (highest is None or whole <= highest):
            return whole
    allowed = f"of {lowest} or more" if highest is None else f"from {lowest} to {highest}"
    raise InputError(f"{name} must be a whole number {allowed}, not {quote(value)}")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """`value` if it is among `choices`, or an error that lists them."""
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"unknown {name} {quote(value)}: use one of {listing(choices, len(choices))}")


def flag(name: str, value: object) -> bool:
    """`value` as a bool. Text is refused, since "False" would count as true."""
    if isinstance(value, Integral | bool) or type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {quote(value)}")


def check_seconds(name: str, value: object) -> float:
    if isinstance(value, int | float) and 0 < value < math.inf:
        return float(value)
    raise InputError(f"{name} must be a number of seconds above 0, not {quote(value)}")
