"""The bare native sampler on homogeneous graphs."""

from operator import truediv

from hopbench import asv
from hopbench.asv import Figure

from . import common
from .common import ARXIV, SAMPLER


class Uniform(common.Speed):
    fixed = ARXIV | SAMPLER
    axes = {"threads": [1, 2], "frontier": ["new", "all"]}


class Replace(common.Speed):
    fixed = ARXIV | SAMPLER | {"replace": True}


class AllNeighbours(common.Speed):
    fixed = ARXIV | SAMPLER | {"fanouts": [-1], "batch_size": 8192}


class Large(common.Speed):
    """A graph whose index is far larger than any cache."""

    fixed = ARXIV | SAMPLER | {"graph": "products-like", "scale": 0.25}
    axes = {"threads": [1, 2]}


class Floor(asv.Cells):
    """The sampler's time over the memory floor: the time to read the same neighbor ids and do nothing else."""

    fixed = Large.fixed | {"batch_size": 1024, "floor": True}
    rounds = 3
    seconds = 0.01

    @asv.unit("floors")
    def track_floors(self) -> Figure:
        return self.figure((), lambda result: list(map(truediv, result["rounds_beside_floor"], result["floor_rounds"])))
