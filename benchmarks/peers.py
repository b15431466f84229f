"""The peer frameworks on the native suites' workloads, each with its own frontier rule. Absent ones are skipped."""

from hopbench import asv

from . import placements, workloads
from .common import ARXIV, LOADER, MAG, PROCESSES, SAMPLER

_PEERS = {"backend": ["pyg-lib", "torch-sparse", "dgl", "graphbolt"]}


class _Speed(asv.Speed):
    """The peers are pinned, so they have no reference, and one process is enough."""

    optional = True
    copies = 1
    rounds = 5


class Counts(asv.Counts):
    optional = True
    fixed = ARXIV | SAMPLER | {"batches": 2}
    axes = _PEERS


class Sampler(_Speed):
    fixed = ARXIV | SAMPLER
    axes = _PEERS


class NoWorkers(_Speed):
    fixed = ARXIV | LOADER | {"threads": 2}
    axes = _PEERS


class Workers(_Speed):
    fixed = ARXIV | LOADER | {"workers": 2}
    axes = _PEERS | {"start_method": PROCESSES}


class TypedSampler(_Speed):
    fixed = MAG | SAMPLER
    axes = _PEERS


class TypedLoader(_Speed):
    fixed = MAG | LOADER | {"workers": 2, "start_method": "fork"}
    axes = _PEERS


class Checks(asv.Checks):
    optional = True
    axes = _PEERS


class Hazards(asv.Checks):
    optional = True
    axes = _PEERS
    kind = "hazard"


class Workloads(_Speed):
    """A peer that lacks a workload is skipped."""

    fixed = ARXIV | SAMPLER
    axes = _PEERS | workloads.Sampler.axes


class Algorithms(_Speed):
    fixed = ARXIV | SAMPLER
    axes = {"backend": ["pyg-lib", "dgl", "graphbolt", "torch-cluster"], "workload": ["labor", "walks", "node2vec"]}


class Inference(_Speed):
    fixed = workloads.Inference.fixed
    axes = _PEERS


class SmallGraphs(_Speed):
    fixed = workloads.SmallGraphs.fixed
    axes = _PEERS


class Training(asv.Training):
    optional = True
    fixed = workloads.Training.fixed
    axes = _PEERS


class Placements(_Speed):
    """A peer that lacks a placement is skipped."""

    fixed = placements.Loader.fixed
    axes = _PEERS | {"placement": ["cpu-to-cuda", *placements.ON_A_GPU]}
