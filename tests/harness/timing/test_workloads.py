import shlex

import pytest
import torch
import typer

import hopbench as hb
from hopbench.cli.main import app
from hopbench.schema.identity import identity_of
from hopbench.schema.record import Record, result_from_json
from hopbench.schema.workloads import WORKLOADS
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from hopbench.training_model import Trainer
from hopsampler.graph.arrays import as_tensor
from hopsampler.sampling.blocks import blocks_of
from support.commands import BROKEN
from support.measuring import jobs, measured
from support.results import result

pytestmark = pytest.mark.usefixtures("keep_the_thread_count")


def planned(workloads, graphs=("tiny",), **fields):
    fields = {"backends": ("native",), "workers": (0,), "batch_size": 64, "batches": 4, **fields}
    return Run(Matrix(graphs=graphs, workloads=tuple(workloads), **fields), Record({}))


@pytest.mark.parametrize("workload", WORKLOADS)
def test_every_workload_runs_and_passes_its_checks(workload):
    graphs = ("molhiv-like@0.002",) if workload == "graphs" else ("tiny", "mag-like@0.001")
    graphs = graphs[:1] if workload == "node2vec" else graphs  # p and q need nodes of one type
    run = planned([workload], graphs, fanouts=(4, 3))
    able = jobs(run)
    assert len(able) == len(run.cells) == len(graphs) * (1 if workload == "training" else 2)
    for cell, handle in able:
        found = measured(cell, handle)
        assert (found["violations"], found["batches_checked"], len(found["samples"])) == ([], *[cell["batches"]] * 2)
        assert found["edges_per_batch"] > 100
        assert (found["waited"] < sum(found["samples"])) == (workload == "training")


@pytest.mark.parametrize(
    ("sampler", "workload", "rule"),
    [
        ("LeaksTheSeedLink", "links-excluded", "excluded"),
        ("IgnoresWeights", "weighted", "distribution"),
        ("SwapsTimeRules", "temporal", "distribution"),
        ("ReplaysItsDraws", "weighted", "stream"),
    ],
)
def test_a_verdict_covers_its_workloads_own_rules(sampler, workload, rule):
    run = planned([workload], levels=("sampler",), fanouts=(3, 2), batch_size=256)
    ((cell, handle),) = jobs(run)
    found = measured(cell | {"backend": f"{BROKEN}:{sampler}"}, handle)["violations"]
    assert rule in {each.partition(":")[0] for each in found}


def test_inference_covers_every_node_in_batches_of_any_size():
    for size, batches in ((300, 7), (10**13, 1)):
        ((cell, handle),) = jobs(run := planned(["inference"], levels=("loader",), batch_size=size))
        found = measured(cell, handle)
        assert (cell["batches"], round(found["edges_per_batch"] * batches)) == (batches, run.cells[0].num_edges)


def test_a_workload_is_refused_if_it_fits_no_graph_and_noted_if_it_fits_some(tmp_path):
    (path := tmp_path / "edges.txt").write_text("1 2 5\n2 3 6\n")
    for workload, fix in (("weighted", "--weight"), ("temporal", "--time"), ("graphs", "a TUDataset folder")):
        with pytest.raises(hb.InputError, match=f"workload {workload} cannot run on .*{fix}"):
            planned([workload], (str(path),))
    run = planned(["weighted", "temporal"], (str(path), "tiny"), time="3", levels=("sampler",))
    assert [cell.workload for cell in run.cells] == ["temporal", "weighted", "temporal"]
    assert "weighted is left out" in run.notes[str(path)][-1]
    assert {"--workload=temporal", "--time=3"} < set(shlex.split(run.cells[0].rerun("native", ())))
    with pytest.raises(hb.InputError, match="--fanouts has no effect on inference"):
        Matrix.from_flags(None, {}, {"workloads": ("inference",), "fanouts": (5,)})
    with pytest.raises(hb.InputError, match="add --level loader"):
        planned(["training"], levels=("sampler",))


def test_a_cell_that_names_no_workload_is_of_the_plain_one():
    old = {name: value for name, value in result().to_json().items() if name != "workload"}
    assert identity_of(result_from_json(old)) == identity_of(result()) != identity_of(result(workload="links"))
    assert result_from_json(old).cell.workload == "nodes"


@pytest.mark.parametrize("frontier", ["new", "all"])
def test_the_training_model_learns(tiny, frontier):
    trainer, state = Trainer(tiny, 2), torch.get_rng_state()
    loader = hb.Loader(hb.NeighborSampler(tiny, [3, 3], frontier=frontier), batch_size=100)
    losses = [trainer.step(*blocks_of(batch)) for _ in range(3) for batch in loader]
    assert losses[-1] < losses[0] / 2
    assert torch.equal(state, torch.get_rng_state())


def test_the_help_names_every_workload():
    (flag,) = [
        parameter for parameter in typer.main.get_command(app).commands["run"].params if parameter.name == "workloads"
    ]
    assert f"Choices: {', '.join(WORKLOADS)}." in flag.help


@pytest.mark.parametrize("graph", ["tiny", "mag-like@0.001", "molhiv-like@0.002"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_loader_gathers_features_of_the_dtype_that_was_asked_for(graph, dtype):
    workload = "graphs" if graph.startswith("molhiv") else "training"
    run = planned([workload], (graph,), feature_dtypes=(dtype,), levels=("loader",))
    ((cell, handle),) = jobs(run)
    prepared, original = hb.Graph.from_handle(handle), hb.load_graph(graph)
    node_type = cell["seed_type"]
    expected = torch.tensor(original.features(node_type)).to(getattr(torch, dtype))
    converted = as_tensor(prepared.features(node_type).copy())
    assert (converted.dtype, torch.equal(converted, expected)) == (expected.dtype, True)
    assert measured(cell, handle)["violations"] == []


def test_a_feature_dtype_is_refused_where_it_would_have_no_effect(tmp_path):
    (path := tmp_path / "edges.txt").write_text("1 2\n2 3\n")
    with pytest.raises(hb.InputError, match="has none: add --feature-width"):
        planned(["nodes"], (str(path),), feature_dtypes=("float16",))
    with pytest.raises(hb.InputError, match="no effect on the bare sampler: add --level loader"):
        planned(["nodes"], levels=("sampler",), feature_dtypes=("float16",))
    with pytest.raises(hb.InputError, match="unknown --feature-dtype 'half'"):
        planned(["nodes"], feature_dtypes=("half",))
