"""The checks and the hazards on the native backend. A new check or hazard gets its series by itself."""

from hopbench import asv

from .common import START_METHODS


class Structure(asv.Checks):
    names = ["structure"]


class Distribution(asv.Checks):
    names = ["distribution"]


class Streams(asv.Checks):
    names = ["seeds", "threaded-seeds", "hops", "edge-types", "batches", "epochs"]


class WorkerStreams(asv.Checks):
    names = [f"{name}-{method}" for method in START_METHODS for name in ("workers", "epochs")]


class Repeatability(asv.Checks):
    names = ["repeatability"]


class Weights(asv.Checks):
    names = ["weights"]


class Time(asv.Checks):
    names = ["time"]


class Links(asv.Checks):
    names = ["links"]


class Subgraphs(asv.Checks):
    names = ["subgraphs"]


class Size(asv.Checks):
    names = ["size"]


class Labor(asv.Checks):
    names = ["labor"]


class Walks(asv.Checks):
    names = ["walks"]


class BadIds(asv.Checks):
    names = ["bad-ids"]


class Hazards(asv.Checks):
    kind = "hazard"
