"""Writing files atomically, so that a reader sees either the old content or the new, and expanding users' paths."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hopkernels.cache import cache_folder, unwritable
from hopsampler.errors import InputError, ResourceError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the block ends without an error."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is a folder or a device; give a file name")
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        message = (
            f"cannot write {path}: {error.strerror}; {'free some space' if is_full else 'choose another location'}"
        )
        if path.is_relative_to(cache_folder()):
            message = unwritable(path.parent, error)
        raise (ResourceError if is_full else InputError)(message) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def user_path(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` expanded. Unlike `Path.expanduser`, this does not raise for a user who does not exist."""
    return Path(os.path.expanduser(path))
