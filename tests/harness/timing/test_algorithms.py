"""Verdicts, work and accuracy curves of algorithms other than neighbor sampling."""

import numpy as np
import pytest

import hopbench as hb
from hopbench.schema.record import Record
from hopbench.schema.results import LearningCurve
from hopbench.timing.labels import find_labels
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from hopbench.timing.time_to_accuracy import common_target, reached
from hopsampler.readers.load import LoadedGraph
from support import broken_algorithms
from support.measuring import jobs, measured
from support.results import result

pytestmark = pytest.mark.usefixtures("keep_the_thread_count")


def rules_broken_by(sampler, workload):
    matrix = Matrix(
        graphs=("tiny" if workload == "labor" else "tiny@0.2",),
        workloads=(workload,),
        backends=("native",),
        levels=("sampler",),
        fanouts=(3, 2),
        batches=16,
    )
    cell, handle = jobs(Run(matrix, Record({})))[0]
    found = measured(cell | {"backend": f"{broken_algorithms.__file__}:{sampler}"}, handle)
    return {violation.partition(":")[0] for violation in found["violations"]}


@pytest.mark.parametrize(
    ("sampler", "workload", "rules"),
    [
        ("SoundLabor", "labor", set()),
        ("ValuePerEdge", "labor", {"shared-draws"}),
        ("DegreeOffByOne", "labor", {"distribution"}),
        ("SoundWalks", "node2vec", set()),
        ("FavorsLowIds", "walks", {"distribution"}),
        ("FlattensWalkWeights", "walks-weighted", {"distribution"}),
        ("SwapsPAndQ", "node2vec", {"distribution"}),
    ],
)
def test_a_timings_verdict_applies_its_algorithms_rules(sampler, workload, rules):
    assert rules_broken_by(sampler, workload) == rules


def test_time_to_accuracy_is_read_between_evaluations_at_a_target_that_every_run_reaches():
    fast, slow = (
        LearningCurve(batches=[0, 10, 20], accuracy=accuracy, wait_seconds=[0, 1, 2], model_seconds=[0, 5, 10])
        for accuracy in ([0.1, 0.9, 0.95], [0.1, 0.3, 0.51])
    )
    target = common_target([result(curves=[fast]), result(curves=[slow])])
    assert target == pytest.approx(0.5)
    assert reached(fast, target) == pytest.approx((5, 0.5, 2.5))


def test_no_validation_node_is_trained_on():
    nodes = np.arange(10)
    attributes = {"y": nodes % 2, "train_mask": nodes < 6, "val_mask": nodes >= 4}
    graph = hb.Graph.from_edges(nodes, nodes, node_attrs=attributes)
    labels, note = find_labels(LoadedGraph(graph, []), graph.node_types[0], None)
    assert (labels.train.tolist(), labels.validation.tolist()) == ([0, 1, 2, 3], [4, 5, 6, 7, 8, 9])
    assert "without its 2 validation nodes" in note


def test_a_workload_that_lacks_the_chosen_algorithm_says_so():
    matrix = Matrix(graphs=("tiny",), workloads=("nodes", "weighted"), algorithms=("labor",), backends=("native",))
    assert Run(matrix, Record({})).notes["--algorithm"] == [
        "weighted takes none of those, and runs by its usual algorithm"
    ]
