"""Choosing the file that a run writes to, without losing what is there."""

import hashlib
import logging
import os
import socket
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TypeVar

from hopbench.schema.machine import describe_machine, differences
from hopbench.schema.record import Record
from hopbench.schema.results import Result
from hopsampler.errors import InputError

_log = logging.getLogger(__name__)

# The settings of a run that can name files.
INPUT_KEYS = ("graphs", "backends", "seeds")

AnyResult = TypeVar("AnyResult", bound=Result)


@contextmanager
def new_record(kind: str, out: Path | None) -> Iterator[tuple[Record, Path]]:
    """An empty record and its place: `out`, or a new file in the working folder. No other run can have that place."""
    if out is not None and _has_content(out):
        try:
            Record.load(out)
        except InputError:
            raise InputError(f"--out {out} exists and is not a record, so it is left alone: name another") from None
    record = Record(describe_machine(), extra={"started": datetime.now(UTC).isoformat(timespec="seconds")})
    path = out or _create_unused_file(time.strftime(f"hopbench-{kind}-%Y%m%d-%H%M%S"))
    try:
        with _claimed(path):
            yield record, path
    finally:
        if out is None and not _has_content(path):
            path.unlink(missing_ok=True)


def _create_unused_file(stem: str) -> Path:
    """Creating it decides between runs that start in the same second, even on several machines."""
    for number in count():
        path = Path(f"{stem}_{number}.json" if number else f"{stem}.json")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"cannot write a record in this folder ({error.strerror}): name one with --out") from error
        break
    return path


@contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """An abstract socket serves as the lock, since it leaves no file behind however the run ends."""
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0hopbench-record-{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()}")
        except OSError:
            raise InputError(f"another hopbench is writing {path}: wait for it, or name another --out") from None
        yield


def set_aside(out: Path) -> None:
    """Keep the record that a new one is about to replace."""
    if _has_content(out):
        previous = out.with_name(f"{out.name}.previous")
        Record.load(out).save(previous)
        _log.info("the record that was in %s is kept as %s", out, previous)


def recorded(
    results: Generator[AnyResult, None, None], record: Record, path: Path | None
) -> Generator[AnyResult, None, None]:
    """Each of `results` is in the record, saved at `path` if there is one, by the time it is yielded."""

    def save(complete: bool) -> None:
        record.extra["complete"] = complete
        if path:
            record.save(path)

    save(complete=False)
    with closing(results):
        for result in results:
            record.results.append(result)
            save(complete=False)
            yield result
    save(complete=True)


@contextmanager
def resumed_record(out: Path | None) -> Iterator[tuple[Record, Path]]:
    """The record to resume: `out`, or the latest in the working folder."""
    out = out or max(filter(_has_content, Path().glob("hopbench-run-*.json")), default=None)
    if out is None:
        raise InputError("--resume found no record in this folder: name one with --out")
    with _claimed(out):
        record = Record.load(out)
        if not isinstance(record.extra.get("matrix"), dict):
            raise InputError(f"{out} is not the record of a run, so it cannot be resumed: name another")
        if changed := differences(record.machine, describe_machine()):
            raise InputError(f"{out} is from another machine ({'; '.join(changed)}): start a new record")
        yield record, out


def note_working_folder(record: Record, path: Path) -> None:
    """For `folder_of_inputs`. It is kept relative to the record, and only if the run names files in it."""
    if _names_files_in(record, Path()):
        record.extra["working_folder"] = os.path.relpath(".", os.path.realpath(path.parent))


def folder_of_inputs(record: Record, path: Path) -> Path | None:
    """The folder from which a run named its graphs, seeds and backends, if they are still there."""
    folder = Path(os.path.realpath(path.parent), str(record.extra.get("working_folder", ".")))
    return folder if _names_files_in(record, folder) else None


def _names_files_in(record: Record, folder: Path) -> bool:
    matrix = record.extra["matrix"]
    values = [matrix.get(key) for key in INPUT_KEYS]
    names = [name for value in values for name in (value if isinstance(value, list | tuple) else [value]) if name]
    # A backend is written as FILE:CLASS or NAME=PYTHON.
    paths = {part for name in map(str, names) for part in (name, name.rpartition(":")[0], name.partition("=")[2])}
    return any(part and not os.path.isabs(part) and os.path.exists(folder / part) for part in paths)


def _has_content(path: Path) -> bool:
    try:
        return path.exists() and (not path.is_file() or path.stat().st_size > 0)
    except OSError as error:
        raise InputError(f"cannot use --out {path}: {error.strerror}") from error
