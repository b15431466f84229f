"""The native loader, with features, by workers and start method."""

from . import series
from .series import ARXIV, LOADER, START_METHODS


class NoWorkers(series.Speed):
    fixed = ARXIV | LOADER
    axes = {"threads": [1, 2]}


class Workers(series.Speed):
    fixed = ARXIV | LOADER
    axes = {"workers": [1, 2, 4], "start_method": START_METHODS}
