"""The code that `hopbench tune` prints for each peer."""

import pytest

import hopbench as hb
from hopbench.tuning.loader_program import loader_code
from hopbench.tuning.problem import Problem
from support.half_precision import with_feature_dtype
from support.programs import first_hop_of, odd_graph, output_of
from support.quick_mode import thorough

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(
    ("backend", "is_typed", "workers", "method"),
    [
        ("pyg-lib", True, 1, "fork"),
        ("torch-sparse", False, 0, None),
        ("dgl", True, 0, None),
        ("dgl", False, 1, "fork"),
        ("graphbolt", True, 1, "fork"),
        ("hopbench.pyg", False, 2, "thread"),
        ("hopbench.dgl", True, 1, "fork"),
    ],
)
def test_it_runs_as_it_stands_with_its_fanouts_in_the_right_order(tmp_path, backend, is_typed, workers, method):
    graph = odd_graph(tmp_path) if is_typed else "tiny"
    batches, edges = first_hop_of(
        backend, graph, tmp_path, workers=workers, start_method=method, threads=max(1, 2 - workers)
    )
    assert (batches, 10 < edges <= 20) == (3 if is_typed else 100, True)


@thorough
@pytest.mark.parametrize("backend", ["pyg-lib", "dgl", "graphbolt"])
def test_it_runs_on_features_of_a_dtype_that_numpy_lacks(tmp_path, backend):
    path = tmp_path / "bfloat16.hopgraph"
    with_feature_dtype(hb.load_graph("tiny"), "bfloat16").save(path)
    batches, _ = first_hop_of(backend, str(path), tmp_path, workers=0, start_method=None, threads=1)
    assert batches == 100


@pytest.mark.parametrize(
    ("backend", "graph", "workload"),
    [
        pytest.param("pyg-lib", "tiny", "links-binary", marks=thorough),
        pytest.param("pyg-lib", "tiny", "temporal-last", marks=thorough),
        ("pyg-lib", "mag-like@0.001", "temporal"),
        ("dgl", "mag-like@0.001", "links"),
        ("graphbolt", "mag-like@0.001", "links"),
        pytest.param("graphbolt", "tiny", "links", marks=thorough),
        ("hopbench.pyg", "mag-like@0.001", "temporal"),
        pytest.param("hopbench.dgl", "tiny", "links", marks=thorough),
    ],
)
def test_it_runs_for_links_and_times_on_the_users_seeds(tmp_path, backend, graph, workload):
    (tmp_path / "seeds.txt").write_text("\n".join(map(str, range(30))))
    flags = {"graphs": (graph,), "backends": (backend,), "workloads": (workload,), "fanouts": (2, 2)}
    problem = Problem(flags | {"seeds": str(tmp_path / "seeds.txt")})
    (resolved,) = problem.backends
    assert (
        output_of(loader_code(problem, problem.cell_of(resolved), resolved), resolved.python, tmp_path) == "1 batches\n"
    )


def test_a_framework_brings_its_drop_in_and_its_own_backends():
    problem = Problem({"graphs": ("tiny",)}, framework="dgl")
    assert [backend.name for backend in problem.backends] == ["hopbench.dgl", "dgl", "graphbolt"]
    with pytest.raises(hb.InputError, match="unknown --framework 'jax'"):
        Problem({"graphs": ("tiny",)}, framework="jax")
