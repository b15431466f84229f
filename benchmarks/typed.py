"""The native sampler and loader on a typed graph."""

from . import series
from .series import LOADER, MAG, SAMPLER, START_METHODS


class Sampler(series.Speed):
    fixed = MAG | SAMPLER
    axes = {"threads": [1, 2]}


class Loader(series.Speed):
    fixed = MAG | LOADER | {"workers": 2}
    axes = {"start_method": START_METHODS}
