"""How long the native loader takes to give its first batch, with the kernels compiled already."""

from . import series
from .series import ARXIV, LOADER, START_METHODS


class FirstBatch(series.FirstBatch):
    fixed = ARXIV | LOADER | {"workers": 2, "batches": 8}
    axes = {"start_method": START_METHODS}
