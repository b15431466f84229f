"""Passes batches and graphs between our own processes, which may have different versions of torch.

These are pickles, so they must only ever be read from a private folder that hopbench made.
"""

import os
import pickle
from pathlib import Path
from typing import Any

from hopsampler.graph.arrays import as_tensor, as_values


class _TensorsAsArrays(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if hasattr(type(value), "is_cuda") and hasattr(value, "untyped_storage"):
            return as_tensor, (as_values(value.detach().cpu(), "a tensor"),)
        return NotImplemented


def write(path: Path, value: Any) -> None:
    """The file appears only when it is whole."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    with partial.open("wb") as file:
        _TensorsAsArrays(file, protocol=5).dump(value)
    partial.rename(path)


def read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
