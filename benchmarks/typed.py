"""The native sampler and loader on a heterogeneous graph."""

from . import common
from .common import LOADER, MAG, SAMPLER, START_METHODS


class Sampler(common.Speed):
    fixed = MAG | SAMPLER
    axes = {"threads": [1, 2]}


class Loader(common.Speed):
    fixed = MAG | LOADER | {"workers": 2}
    axes = {"start_method": START_METHODS}
