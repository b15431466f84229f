"""Choosing the file that a run writes to, without losing what is there."""

import logging
import time
from collections.abc import Generator
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from hopbench.errors import InputError
from hopbench.records.machine import describe_machine, differences
from hopbench.records.record import Record, Result

_log = logging.getLogger(__name__)


def new_record(kind: str, out: Path | None) -> tuple[Record, Path]:
    """An empty record and its place: `out`, or a new file in the working folder."""
    if out is None:
        stem = time.strftime(f"hopbench-{kind}-%Y%m%d-%H%M%S")
        names = (Path(f"{stem}{f'_{number}' if number else ''}.json") for number in count())
        out = next(name for name in names if not name.exists())
    elif _has_content(out):
        try:
            Record.load(out)
        except InputError:
            raise InputError(f"--out {out} exists and is not a record, so it is left alone: name another") from None
    return Record(describe_machine(), extra={"started": datetime.now(UTC).isoformat(timespec="seconds")}), out


def set_aside(out: Path) -> None:
    """Keep the record that a new one is about to replace."""
    if _has_content(out):
        previous = out.with_name(f"{out.name}.previous")
        Record.load(out).save(previous)
        _log.info("the record that was in %s is kept as %s", out, previous)


def recorded(
    results: Generator[Result, None, None], record: Record, path: Path | None
) -> Generator[Result, None, None]:
    """Each of `results` is in the record, at `path` if there is one, by the time it is yielded."""

    def save(complete: bool) -> None:
        record.extra["complete"] = complete
        if path:
            record.save(path)

    save(complete=False)
    with closing(results):
        for result in results:
            record.cells.append(result)
            save(complete=False)
            yield result
    save(complete=True)


def resumed_record(out: Path | None) -> tuple[Record, Path]:
    """The record to go on with: `out`, or the latest in the working folder."""
    out = out or max(Path().glob("hopbench-run-*.json"), default=None)
    if out is None:
        raise InputError("--resume found no record in this folder: name one with --out")
    record = Record.load(out)
    if not isinstance(record.extra.get("matrix"), dict):
        raise InputError(f"{out} is not the record of a run, so it cannot be resumed: name another")
    if changed := differences(record.machine, describe_machine()):
        raise InputError(f"{out} is from another machine ({'; '.join(changed)}): start a new record")
    return record, out


def _has_content(path: Path) -> bool:
    try:
        return path.exists() and (not path.is_file() or path.stat().st_size > 0)
    except OSError as error:
        raise InputError(f"cannot use --out {path}: {error.strerror}") from error
