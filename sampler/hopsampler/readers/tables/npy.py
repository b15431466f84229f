"""Opens NumPy's .npy and .npz files, without ever unpickling anything."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from hopsampler.errors import HopbenchError, InputError, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.progress import OUT_OF_MEMORY_FIX
from hopsampler.readers.tables.columnar import ColumnarTable, array_table
from hopsampler.readers.tables.text_lines import first_bytes
from hopsampler.system.limits import require_memory

NPY_MAGIC = b"\x93NUMPY"
ZIP_MAGIC = b"PK\x03\x04"
_MAX_COLUMNS = 4096


def pickle_error(description: object) -> InputError:
    return InputError(
        f"{description} contains pickled Python objects, which hopbench never opens: save plain arrays with "
        "numpy.save, or load the file yourself and use Graph.from_pyg or Graph.from_dgl"
    )


@contextmanager
def _as_input_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except HopbenchError:
        raise
    except (OSError, ValueError, EOFError, OverflowError, MemoryError, RuntimeError, TypeError, SyntaxError) as error:
        if isinstance(error, ValueError) and "object" in str(error).lower():  # NumPy refused an object array
            raise pickle_error(path) from None
        raise InputError(f"cannot read {path} ({str(error)[:200]}): copy or save it again") from error
    except (zipfile.BadZipFile, zlib.error, TokenError) as error:
        raise InputError(f"{path} is damaged ({str(error)[:200]}): copy or save it again") from error


def read_npy(path: Path) -> Array:
    """Memory-map an array, so that a shape too large for the file causes an error instead of an allocation."""
    if not first_bytes(path).startswith(NPY_MAGIC):
        raise InputError(f"{path} is not a NumPy array: save it with numpy.save")
    with _as_input_errors(path):
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def read_npz(path: Path, is_wanted: Callable[[str], object] = bool) -> dict[str, Array]:
    """`is_wanted` takes an array's name. The others are not read, so they may be pickles."""
    with _as_input_errors(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(member.filename.endswith(".pkl") for member in members):  # written by torch.save
            raise pickle_error(path)
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError(f"{path} is a zip archive or a spreadsheet: unzip it, or export it as a CSV")
        unzipped_bytes = sum(member.file_size for member in members)
        require_memory(unzipped_bytes, f"{path}, once it is unzipped,", OUT_OF_MEMORY_FIX)
        return {
            member.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(member), allow_pickle=False)
            for member in members
            if is_wanted(member.filename.removesuffix(".npy"))
        }


def npy_table(path: Path, layout: str | None) -> ColumnarTable:
    """Open one array as an edge table. The edges lie along its longer axis, unless `layout` says they are its rows."""
    array = read_npy(path)
    field_names = array.dtype.names
    if array.ndim == 1 and field_names and all(array[name].ndim == 1 for name in field_names):
        return array_table(path, list(field_names), [array[name] for name in field_names], "a NumPy structured array")
    if array.ndim != 2 or field_names or not array.size or min(array.shape) > _MAX_COLUMNS:
        raise _shape_error(path, array)

    num_rows, num_columns = array.shape
    if layout is None and num_rows == num_columns > 2:
        raise InputError(
            f"{path} is square. If it is an adjacency matrix, save it with scipy.sparse.save_npz. If each row is an "
            "edge, use --layout edges"
        )
    rows_could_be_edges = num_columns <= _MAX_COLUMNS
    is_wide = 2 <= num_rows < num_columns
    defaults_to_columns = layout is None and (is_wide or num_rows == 2)
    columns_are_edges = defaults_to_columns or (is_wide and not rows_could_be_edges)

    note = f"a NumPy array of shape {array.shape}"
    if columns_are_edges:
        note += ", with one edge per column"
        if rows_could_be_edges:
            note += " (if each row is an edge, use --layout edges)"
        return array_table(path, [], list(array), note)
    if not rows_could_be_edges:
        raise _shape_error(path, array)
    return array_table(path, [], list(array.T), f"{note}, with one edge per row")


def _shape_error(path: Path, array: Array) -> InputError:
    return InputError(f"{path} has shape {quote(array.shape)}: save edges with shape (2, num_edges) or (num_edges, 2)")
