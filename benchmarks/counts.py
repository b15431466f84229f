"""The native backend's instructions per batch, on one thread."""

from typing import Any

from hopbench import asv

from .common import ARXIV, LOADER, MAG, SAMPLER

# Counts have no noise to average away.
_SHORT = {"batches": 4}


class _Native(asv.Counts):
    def counted_together(self, cell: dict[str, Any]) -> list[dict[str, Any]]:
        return [other for suite in _Native.__subclasses__() for other in suite().cells()]


class Sampler(_Native):
    fixed = ARXIV | SAMPLER | _SHORT
    axes = {"frontier": ["new", "all"]}


class SmallBatches(_Native):
    """Most of the work of a small batch is Python."""

    fixed = ARXIV | {"batch_size": 32}
    axes = {"level": ["sampler", "loader"]}


class Heterogeneous(_Native):
    fixed = MAG | SAMPLER | _SHORT


class Algorithms(_Native):
    fixed = ARXIV | SAMPLER | _SHORT
    axes = {"workload": ["labor", "walks", "node2vec"]}


class Loader(_Native):
    fixed = ARXIV | LOADER | _SHORT
