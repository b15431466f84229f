"""Hypothesis strategies for the random workloads."""

from hypothesis import strategies as st

from support.workloads import special_workload, workload


@st.composite
def workloads(draw):
    return workload(draw(st.randoms(use_true_random=False)))


@st.composite
def special_workloads(draw):
    return special_workload(draw(st.randoms(use_true_random=False)))
