"""The bare native sampler on homogeneous graphs."""

from operator import truediv

from . import series
from .series import ARXIV, SAMPLER


class Uniform(series.Speed):
    fixed = ARXIV | SAMPLER
    axes = {"threads": [1, 2], "frontier": ["new", "all"]}
    rounds, seconds = 30, 2.0  # the quick subset's only times, which get the narrowest intervals


class Replace(series.Speed):
    fixed = ARXIV | SAMPLER | {"replace": True}


class AllNeighbours(series.Speed):
    fixed = ARXIV | SAMPLER | {"fanouts": [-1], "batch_size": 8192}


class Large(series.Speed):
    """A graph whose index is far larger than any cache."""

    fixed = ARXIV | SAMPLER | {"graph": "products-like", "scale": 0.25}
    axes = {"threads": [1, 2]}


class Floor(series.Cells):
    """Its time over that of reading the same neighbour ids, and doing nothing else."""

    fixed = Large.fixed | {"batch_size": 1024, "floor": True}
    rounds, seconds = 3, 0.01

    @series.unit("floors")
    def track_floors(self) -> series.Figure:
        return self.figure((), lambda result: list(map(truediv, result["rounds_beside_floor"], result["floor_rounds"])))
