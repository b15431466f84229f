"""The peers, on the native suites' workloads, each under its own frontier rule. One that is absent is skipped."""

from . import correctness, placements, series, workloads
from .series import ARXIV, LOADER, MAG, PROCESSES, SAMPLER

_PEERS = {"backend": ["pyg-lib", "torch-sparse", "dgl", "graphbolt"]}


class Sampler(series.Speed):
    fixed, axes = ARXIV | SAMPLER, _PEERS


class NoWorkers(series.Speed):
    fixed, axes = ARXIV | LOADER | {"threads": 2}, _PEERS


class Workers(series.Speed):
    fixed, axes = ARXIV | LOADER | {"workers": 2}, _PEERS | {"start_method": PROCESSES}


class TypedSampler(series.Speed):
    fixed, axes = MAG | SAMPLER, _PEERS


class TypedLoader(series.Speed):
    fixed, axes = MAG | LOADER | {"workers": 2, "start_method": "fork"}, _PEERS


class Checks(series.Checks):
    fixed, axes, checks = dict[str, str](), _PEERS, correctness.ALL


class Hazards(series.Checks):
    fixed, axes, kind, checks = dict[str, str](), _PEERS, "hazard", correctness.Hazards.checks


class Workloads(series.Speed):
    """A peer that lacks a workload is skipped."""

    fixed, axes = ARXIV | SAMPLER, _PEERS | workloads.Sampler.axes


class Inference(series.Speed):
    fixed, axes = workloads.Inference.fixed, _PEERS


class SmallGraphs(series.Speed):
    fixed, axes = workloads.SmallGraphs.fixed, _PEERS


class Training(series.Training):
    fixed, axes = workloads.Training.fixed, _PEERS


class Placements(series.Speed):
    """A peer that lacks a placement is skipped."""

    fixed, axes = placements.Loader.fixed, _PEERS | {"placement": ["cpu-to-cuda", *placements.ON_A_GPU]}
