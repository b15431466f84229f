"""Flags that several commands share, and building flags from the table of options."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hopbench.schema.options import Form, Option
from hopsampler.errors import InputError, one_of, quote

BAD_INPUT, INTERRUPTED = 2, 130  # exit statuses
# The exit status of an inconclusive comparison, by the value of --inconclusive. `git bisect run` skips a commit on 125.
_INCONCLUSIVE_STATUSES = {"pass": 0, "fail": 1, "skip": 125}

# The options that were given on the command line, by their keys.
Chosen = dict[str, Any]
Command = Callable[..., None]


def option(name: str, text: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, metavar=metavar, show_default=False)


Scale = Annotated[float | None, option("--scale", "Multiply a built-in graph's nodes and edges by this.", "Graph")]
Out = Annotated[Path | None, option("--out", "The record to write. Default: a new file here.", metavar="FILE")]
AsJson = Annotated[bool, option("--json", "Print JSON.")]
Strict = Annotated[bool, option("--strict", "Exit with 1 unless every verdict is ok or skipped.")]
TrackedBackend = Annotated[
    str | None,
    option("--backend", "A name or file.py:Class. Default: the one in pyproject.toml.", metavar="BACKEND"),
]
Inconclusive = Annotated[
    str,
    option(
        "--inconclusive", "How to exit if the result is inconclusive: pass (0, the default), fail (1) or skip (125)."
    ),
]


def exit_statuses(inconclusive: str) -> dict[str, int]:
    """By the judgement of a comparison."""
    status = _INCONCLUSIVE_STATUSES[one_of("--inconclusive", inconclusive, _INCONCLUSIVE_STATUSES)]
    return {"regression": 1, "inconclusive": status, "no regression": 0}


def takes_options(options: Iterable[Option]) -> Callable[[Command], Command]:
    """Give a command a flag for each option, in place of its argument `chosen`."""
    by_key = {described.key: described for described in options}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            parsed = {key: parse(described, arguments.pop(key)) for key, described in by_key.items()}
            command(chosen={key: value for key, value in parsed.items() if value is not None}, **arguments)

        others = inspect.signature(command).parameters
        parameters = [parameter for name, parameter in others.items() if name != "chosen"]
        parameters += [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_annotation(described))
            for key, described in by_key.items()
        ]
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def _annotation(described: Option) -> Any:
    """What Typer needs to know. Lists are taken as text, since they may hold commas."""
    metavar = None
    if described.form in (Form.ALTERNATIVES, Form.SEQUENCE):
        metavar = "N,N" if described.kind is int else "A,B"
    elif described.form is Form.REPEATED:
        metavar = "NAME"
    kind: Any = described.kind if described.form is Form.ONE else list[str]
    return Annotated[kind | None, option(described.flag, _help(described), described.panel, metavar)]


def _help(described: Option) -> str:
    sentences = [described.help]
    if described.choices:
        sentences.append(f"Choices: {', '.join(described.choices)}.")
    if default := described.default:
        values = default if isinstance(default, tuple) else (default,)
        sentences.append(f"Default: {'all' if values == tuple(described.choices) else ', '.join(map(str, values))}.")
    return " ".join(sentences)


def parse(described: Option, given: Any) -> Any:
    """The value as a matrix holds it, or None if the flag was not given."""
    if described.form is Form.ONE:
        return (given or None) if described.kind is bool else given
    if not given:
        return None
    if described.form is Form.REPEATED:
        return tuple(given)
    values: list[Any] = _split(described.flag, given)
    if described.kind is not str:
        try:
            values = [described.kind(text) for text in values]
        except ValueError:
            numbers = "whole numbers" if described.kind is int else "numbers"
            text = quote(",".join(given))
            raise InputError(f"{described.flag} takes {numbers} and commas, such as 1,2, not {text}") from None
    return tuple(values if described.form is Form.SEQUENCE else dict.fromkeys(values))


def words(flag: str, given: list[str] | None) -> tuple[str, ...] | None:
    """The values of a flag that may be repeated or hold commas, each once. None if it was not given."""
    return tuple(dict.fromkeys(_split(flag, given))) if given else None


def _split(flag: str, given: list[str]) -> list[str]:
    values = [word.strip() for text in given for word in text.split(",")]
    if "" in values:
        raise InputError(f"{flag} has an empty value in {quote(','.join(given))}: give one, or leave the flag out")
    return values
