"""Chooses the statistical tests of a spec's algorithm."""

from hopbench.oracle.labor_audit import LaborAudit
from hopbench.oracle.statistical_audit import StatisticalAudit
from hopbench.oracle.walk_audit import WalkAudit
from hopsampler.graph.graph import Graph
from hopsampler.sampling.algorithms import LaborSpec, WalkSpec
from hopsampler.sampling.seeds import Seeds
from hopsampler.sampling.spec import Spec

Audit = StatisticalAudit | LaborAudit | WalkAudit


def audit_of(graph: Graph, spec: Spec, like: Seeds | None = None) -> Audit:
    """A backend's own algorithm gets the tests of neighbor sampling, which it may waive."""
    if isinstance(spec, LaborSpec):
        return LaborAudit(graph, spec, like)
    if isinstance(spec, WalkSpec):
        return WalkAudit(graph, spec, like)
    return StatisticalAudit(graph, spec, like)
