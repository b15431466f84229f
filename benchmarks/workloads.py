"""The native backend on every workload beyond uniform sampling from nodes."""

from . import series
from .series import ARXIV, LOADER, MAG, SAMPLER


class Sampler(series.Speed):
    fixed = ARXIV | SAMPLER
    axes = {
        "workload": [
            *("links", "links-binary", "links-strict", "links-excluded", "weighted"),
            *("temporal", "temporal-last", "temporal-tree", "disjoint", "induced", "bidirectional"),
        ]
    }


class Typed(series.Speed):
    fixed = MAG | SAMPLER
    axes = {"workload": ["links-excluded", "weighted", "temporal"]}


class Inference(series.Speed):
    fixed = ARXIV | LOADER | {"workload": "inference", "batch_size": 4096}


class SmallGraphs(series.Speed):
    fixed = ARXIV | LOADER | {"workload": "graphs", "graph": "molhiv-like"}


class Training(series.Training):
    fixed = ARXIV | LOADER | {"workload": "training"}
