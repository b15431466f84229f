"""A record: a JSON file with a machine's description and the results measured on it. See docs/reference/formats.md."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hopbench.schema.results import CheckResult, HazardResult, Result, TimingResult, UnknownResult
from hopsampler.errors import InputError
from hopsampler.system.files import atomic_write

FORMAT = 1
# The field that tells each kind of result apart in JSON.
_KINDS = {"graph": TimingResult, "seconds_per_batch": TimingResult, "check": CheckResult, "hazard": HazardResult}


class InvalidResultError(ValueError):
    """The message says which field is wrong."""


@dataclass
class Record:
    machine: dict[str, Any]
    results: list[Result] = field(default_factory=list)  # `cells` in the file
    # Every other top-level field: `started`, `complete`, the `matrix` of a run, and any that a later release adds.
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def timings(self) -> list[TimingResult]:
        return [result for result in self.results if isinstance(result, TimingResult)]

    @property
    def checks(self) -> list[CheckResult]:
        return [result for result in self.results if isinstance(result, CheckResult)]

    @property
    def hazards(self) -> list[HazardResult]:
        return [result for result in self.results if isinstance(result, HazardResult)]

    @property
    def has_bad_verdict(self) -> bool:
        return any(result.is_bad for result in self.results)

    def save(self, path: Path) -> None:
        """Write the record atomically, with one result per line."""
        head = json.dumps({"format": FORMAT, "machine": self.machine, **self.extra}, indent=1)
        lines = ",".join(f"\n  {json.dumps(result.to_json(), allow_nan=False)}" for result in self.results)
        with atomic_write(path) as file:
            file.write(f'{head.removesuffix("}").rstrip()},\n "cells": [{lines}\n ]\n}}\n'.encode())

    @classmethod
    def load(cls, path: Path) -> "Record":
        data = _read_json(path)
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"{path} is in record format {version} and this reads {FORMAT}: upgrade hopbench")
        if version != FORMAT or not isinstance(data.get("machine"), dict) or not isinstance(data.get("cells"), list):
            raise InputError(f"{path} is not a record (it lacks format, machine or cells): name another file")
        results = []
        for number, stored in enumerate(data["cells"]):
            try:
                results.append(result_from_json(stored))
            except InvalidResultError as error:
                raise InputError(
                    f"{path} is damaged (cell {number}: {error}): restore it, or name another file"
                ) from None
        extra = {name: value for name, value in data.items() if name not in ("format", "machine", "cells")}
        return cls(data["machine"], results, extra)


def result_from_json(stored: object) -> Result:
    """A validated result. Raises InvalidResultError."""
    from pydantic import ValidationError

    if not isinstance(stored, dict):
        raise InvalidResultError("it is not an object")
    kind = next((kind for name, kind in _KINDS.items() if name in stored), UnknownResult)
    try:
        result: Result = _validator(kind).validate_python(stored)
    except ValidationError as error:
        names = [part for part in error.errors()[0]["loc"] if isinstance(part, str) and part != "cell"]
        raise InvalidResultError(f"field {'.'.join(names)} is missing or invalid") from None
    if problem := result.inconsistency():
        raise InvalidResultError(problem)
    return result


@cache
def _validator(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _read_json(path: Path) -> Any:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device, not a record: name a JSON file")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the record {path}: {error.strerror}") from error
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a record, or is damaged ({error}): name another file") from None
