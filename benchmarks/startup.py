"""How long the native loader takes to give its first batch, with the kernels compiled already."""

from hopbench import asv

from . import common
from .common import ARXIV, LOADER, START_METHODS


class FirstBatch(asv.FirstBatch):
    reference = common.REFERENCE
    fixed = ARXIV | LOADER | {"workers": 2, "batches": 8}
    axes = {"start_method": START_METHODS}
