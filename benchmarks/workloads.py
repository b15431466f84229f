"""The native backend on every workload beyond uniform sampling from nodes."""

from hopbench import asv

from . import common
from .common import ARXIV, LOADER, MAG, SAMPLER


class Sampler(common.Speed):
    fixed = ARXIV | SAMPLER
    axes = {
        "workload": [
            "links",
            "links-binary",
            "links-strict",
            "links-excluded",
            "weighted",
            "temporal",
            "temporal-last",
            "temporal-tree",
            "disjoint",
            "induced",
            "bidirectional",
        ]
    }


class Typed(common.Speed):
    fixed = MAG | SAMPLER
    axes = {"workload": ["links-excluded", "weighted", "temporal"]}


class Inference(common.Speed):
    fixed = ARXIV | LOADER | {"workload": "inference", "batch_size": 4096}


class SmallGraphs(common.Speed):
    fixed = ARXIV | LOADER | {"workload": "graphs", "graph": "molhiv-like"}


class Training(asv.Training):
    reference = common.REFERENCE
    fixed = ARXIV | LOADER | {"workload": "training"}
