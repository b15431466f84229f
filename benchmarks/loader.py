"""The native loader, with features, by workers and start method."""

from . import common
from .common import ARXIV, LOADER, START_METHODS


class NoWorkers(common.Speed):
    fixed = ARXIV | LOADER
    axes = {"threads": [1, 2]}


class Workers(common.Speed):
    fixed = ARXIV | LOADER
    axes = {"workers": [1, 2, 4], "start_method": START_METHODS}
