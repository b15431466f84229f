"""Downloads a dataset once into the cache.

The publishers give no checksums, so an archive is verified by its own. It is unpacked in a temporary folder, which
gets the dataset's name only when all is well.
"""

import gzip
import logging
import os
import shutil
import sys
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from hopkernels.cache import CACHE_VARIABLE, unwritable
from hopsampler.errors import InputError, ResourceError, quote
from hopsampler.readers.datasets import Dataset
from hopsampler.readers.progress import report_status
from hopsampler.system.limits import format_bytes

LARGE_MEGABYTES = 500
_STALL_SECONDS = 30
_CHUNK_BYTES = 1 << 18
_log = logging.getLogger("hopbench")


def fetch(dataset: Dataset, is_confirmed: bool = False) -> Path:
    """Return the path to read the graph from. If several processes ask at once, only one downloads it."""
    from filelock import FileLock

    parent = dataset.folder.parent
    try:
        if not dataset.folder.is_dir():
            parent.mkdir(parents=True, exist_ok=True)
            with FileLock(parent / f".{dataset.name}.lock"):
                if not dataset.folder.is_dir():
                    _install(dataset, is_confirmed)
    except OSError as error:
        raise InputError(unwritable(parent, error)) from error
    compressed_edges = dataset.folder / dataset.file_name
    return compressed_edges if compressed_edges.exists() else dataset.folder


def _install(dataset: Dataset, is_confirmed: bool) -> None:
    parent, prefix = dataset.folder.parent, f".{dataset.name}.partial-"
    for abandoned in parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned)
    own_copy = parent / dataset.file_name
    with TemporaryDirectory(prefix=prefix, dir=parent) as scratch:
        if own_copy.is_file():
            archive, source, fix = own_copy, str(own_copy), "replace or delete it"
        else:
            if dataset.megabytes > LARGE_MEGABYTES and not is_confirmed:
                _confirm(dataset)
            archive, source, fix = _download(dataset, Path(scratch), own_copy), dataset.url, "try again"
        report_status(f"unpacking {dataset.name}")
        unpacked = Path(scratch, "unpacked")
        try:
            unpack = _unzip if archive.suffix == ".zip" else _verify_and_copy
            unpack(archive, unpacked).rename(dataset.folder)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise InputError(f"the archive from {source} is damaged ({str(error)[:200]}): {fix}") from None


def _confirm(dataset: Dataset) -> None:
    size = f"{dataset.name} is a download of about {format_bytes(dataset.megabytes * 10**6)}"
    if not (os.isatty(0) and os.isatty(2)):
        raise InputError(f"{size}: run `hopbench datasets get {dataset.name} --yes` to accept that")
    print(f"\r{size} (terms: {dataset.terms}). Download it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError(f"{dataset.name} was not downloaded: choose a smaller graph from `hopbench datasets list`")


class _Progress:
    """What pooch expects of a progress bar."""

    def __init__(self, name: str) -> None:
        self.total = 0
        self._name = name
        self._received = 0

    def update(self, num_bytes: int) -> None:
        self._received += num_bytes
        of_total = f" of {format_bytes(self.total)}" if self.total else ""
        report_status(f"downloading {self._name}: {format_bytes(min(self._received, self.total or 2**63))}{of_total}")

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        pass


def _download(dataset: Dataset, folder: Path, own_copy: Path) -> Path:
    import pooch
    import requests

    _log.info("downloading %s from %s (terms: %s); it is kept for next time", dataset.name, dataset.url, dataset.terms)
    archive = folder / dataset.file_name
    download = pooch.HTTPDownloader(_Progress(dataset.name), _CHUNK_BYTES, timeout=_STALL_SECONDS)
    try:
        download(dataset.url, str(archive), None)
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise InputError(
            f"cannot download {dataset.url} ({cause}): try again, or fetch it elsewhere and put it at {own_copy}"
        ) from None
    return archive


def _unzip(archive: Path, folder: Path) -> Path:
    """Return the folder with the archive's contents: its only top-level one, if it has such a folder."""
    with zipfile.ZipFile(archive) as zipped:
        for name in zipped.namelist():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise zipfile.BadZipFile(f"{quote(name)} would be written outside its folder")
        size = sum(member.file_size for member in zipped.infolist())
        if size > shutil.disk_usage(folder.parent).free:
            raise ResourceError(f"{archive.name} unpacks to {format_bytes(size)}: free space, or set {CACHE_VARIABLE}")
        zipped.extractall(folder)  # it checks each file's CRC, and never makes a symbolic link
    raw_folders = [*folder.glob("raw"), *folder.glob("*/raw")]
    if len(raw_folders) != 1:
        raise zipfile.BadZipFile("it has no folder named raw")
    return raw_folders[0].parent


def _verify_and_copy(archive: Path, folder: Path) -> Path:
    """An edge list is read as it is, compressed."""
    with gzip.open(archive) as text, open(os.devnull, "wb") as nowhere:
        if not text.read(1):
            raise EOFError("it is empty")
        shutil.copyfileobj(text, nowhere)
    folder.mkdir()
    shutil.copyfile(archive, folder / archive.name)
    return folder
