"""The native backend's LABOR and random walks."""

from hopbench import asv

from .common import ARXIV, SAMPLER


class Labor(asv.Speed):
    """The reference commit has neither algorithm, so these series have no ratio to it."""

    fixed = ARXIV | SAMPLER | {"workload": "labor"}
    axes = {"algorithm": ["labor", "labor-exact"]}


class Walks(asv.Speed):
    fixed = ARXIV | SAMPLER | {"batch_size": 1024}
    axes = {"workload": ["walks", "walks-weighted", "node2vec"]}
