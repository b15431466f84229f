"""A record: one JSON file with a machine's description and the cells measured on it. See docs/formats.md."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hopbench.errors import InputError
from hopbench.files import atomic_write
from hopbench.records.fields import cell_problem

FORMAT = 1
# What `--strict` does not accept.
BAD_VERDICTS = ("wrong", "refused", "failed", "crashed", "hung")

# A cell's result. It stays a plain dict, so that fields which this version does not know are kept.
Result = dict[str, Any]


@dataclass
class Record:
    machine: dict[str, Any]
    cells: list[Result] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)  # every other top-level field

    @property
    def has_bad_verdict(self) -> bool:
        return any(cell["verdict"] in BAD_VERDICTS for cell in self.cells)

    def save(self, path: Path) -> None:
        """Write the record atomically, one cell a line."""
        head = json.dumps({"format": FORMAT, "machine": self.machine, **self.extra}, indent=1)
        cells = ",".join(f"\n  {json.dumps(cell, allow_nan=False)}" for cell in self.cells)
        with atomic_write(path) as file:
            file.write(f'{head.removesuffix("}").rstrip()},\n "cells": [{cells}\n ]\n}}\n'.encode())

    @classmethod
    def load(cls, path: Path) -> "Record":
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is a folder or a device, not a record: name a JSON file")
            data = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the record {path}: {error.strerror}") from error
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a record, or is damaged ({error}): name another file") from None
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"{path} is in record format {version} and this reads {FORMAT}: upgrade hopbench")
        if version != FORMAT or not isinstance(data.get("machine"), dict) or not isinstance(data.get("cells"), list):
            raise InputError(f"{path} is not a record (it lacks format, machine or cells): name another file")
        for number, cell in enumerate(data["cells"]):
            if problem := cell_problem(cell):
                raise InputError(f"{path} is damaged (cell {number} {problem}): restore it, or name another file")
        extra = {name: value for name, value in data.items() if name not in ("format", "machine", "cells")}
        return cls(data["machine"], data["cells"], extra)
