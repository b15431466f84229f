"""The native loader on two local ranks, with the whole graph in each or a part of it."""

from . import series
from .series import ARXIV, LOADER


class Loader(series.Speed):
    fixed, axes = ARXIV | LOADER | {"ranks": 2, "threads": 1}, {"partition": ["replicated", "range", "hash"]}
