"""The drop-in loaders, each under its framework's frontier rule. One whose framework is absent is skipped."""

from hopbench import asv

from .common import ARXIV, LOADER, MAG

_DROP_INS = {"backend": ["hopbench.pyg", "hopbench.dgl"]}


class Loader(asv.Speed):
    optional = True
    fixed = ARXIV | LOADER
    axes = _DROP_INS | {"batch_size": [32, 1024]}


class ThreadWorkers(asv.Speed):
    optional = True
    fixed = ARXIV | LOADER | {"workers": 2, "start_method": "thread"}
    axes = _DROP_INS


class HeterogeneousLoader(asv.Speed):
    optional = True
    fixed = MAG | LOADER
    axes = _DROP_INS


class Checks(asv.Checks):
    optional = True
    axes = _DROP_INS


class Hazards(asv.Checks):
    optional = True
    axes = _DROP_INS
    kind = "hazard"
