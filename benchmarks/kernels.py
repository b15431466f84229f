"""The bare native sampler on homogeneous graphs."""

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
