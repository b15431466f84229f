"""The native loader on two local ranks, with the graph replicated or partitioned."""

from . import common
from .common import ARXIV, LOADER


class Loader(common.Speed):
    fixed = ARXIV | LOADER | {"ranks": 2, "threads": 1}
    axes = {"partition": ["replicated", "range", "hash"]}
