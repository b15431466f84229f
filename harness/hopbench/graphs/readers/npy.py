"""Opening NumPy's files. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from hopbench.errors import HopbenchError, InputError, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.readers.columnar import ColumnarTable, array_table
from hopbench.graphs.readers.lines import first_bytes
from hopbench.graphs.readers.meter import SMALLER
from hopbench.processes.limits import require_memory

NPY, ZIP = b"\x93NUMPY", b"PK\x03\x04"
_MOST_COLUMNS = 4096


def never_unpickled(what: object) -> InputError:
    return InputError(
        f"{what} holds pickled Python objects, which hopbench never opens: save plain arrays with numpy.save, "
        "or load it yourself and use Graph.from_pyg or Graph.from_dgl"
    )


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except HopbenchError:
        raise
    except (OSError, ValueError, EOFError, OverflowError, MemoryError, RuntimeError, TypeError, SyntaxError) as error:
        if "object" in str(error).lower() and isinstance(error, ValueError):
            raise never_unpickled(path) from None
        raise InputError(f"cannot read {path} ({str(error)[:200]}): copy it or save it again") from error
    except (zipfile.BadZipFile, zlib.error, TokenError) as error:
        raise InputError(f"{path} is damaged ({str(error)[:200]}): copy it or save it again") from error


def read_npy(path: Path) -> Array:
    """It is mapped, so a shape that the file cannot hold is an error and not an allocation."""
    if not first_bytes(path).startswith(NPY):
        raise InputError(f"{path} is not a NumPy array: save it with numpy.save")
    with _refusing(path):
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def read_npz(path: Path) -> dict[str, Array]:
    with _refusing(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(own.filename.endswith(".pkl") for own in members):  # as torch.save writes
            raise never_unpickled(path)
        if not all(own.filename.endswith(".npy") for own in members):
            raise InputError(f"{path} is a zip archive or a workbook: unpack it, or export it as a CSV")
        require_memory(sum(own.file_size for own in members), f"{path}, once it is unpacked,", SMALLER)
        return {
            own.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(own), allow_pickle=False)
            for own in members
        }


def npy_table(path: Path, layout: str | None) -> ColumnarTable:
    """Edges lie along an array's longer side, unless a layout says that they are its rows."""
    array = read_npy(path)
    if array.ndim == 1 and (names := array.dtype.names) and all(array[name].ndim == 1 for name in names):
        return array_table(path, list(names), [array[name] for name in names], "a NumPy array of records")
    if array.ndim != 2 or array.dtype.names or not array.size or array.shape[1] > _MOST_COLUMNS < len(array):
        raise InputError(f"{path} has shape {quote(array.shape)}: save edges with shape (2, edges) or (edges, 2)")
    if layout is None and len(array) == array.shape[1] > 2:
        raise InputError(
            f"{path} is square. If it is an adjacency matrix, save it with scipy.sparse.save_npz. If each row is an "
            "edge, give --layout edges"
        )
    note = f"a NumPy array of shape {array.shape}"
    if (layout is None and len(array) == 2) or 2 <= len(array) < array.shape[1] > (_MOST_COLUMNS if layout else 0):
        doubt = " (--layout edges takes each row as an edge)" * (array.shape[1] <= _MOST_COLUMNS)
        return array_table(path, [], list(array), f"{note}, whose rows are taken as columns{doubt}")
    if array.shape[1] > _MOST_COLUMNS:
        raise InputError(f"{path} has shape {quote(array.shape)}: save edges with shape (2, edges) or (edges, 2)")
    return array_table(path, [], list(array.T), f"{note}, with one edge a row")
