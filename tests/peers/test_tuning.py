"""The code that `hopbench tune` prints for each peer."""

import pytest

from support.programs import first_hop_of, odd_graph


@pytest.mark.parametrize(
    ("backend", "is_typed", "workers", "method"),
    [
        ("pyg-lib", True, 1, "fork"),
        ("torch-sparse", False, 0, None),
        ("dgl", True, 0, None),
        ("dgl", False, 1, "fork"),
        ("graphbolt", True, 1, "fork"),
    ],
)
def test_it_runs_as_it_stands_with_its_fanouts_in_the_right_order(tmp_path, backend, is_typed, workers, method):
    graph = odd_graph(tmp_path) if is_typed else "tiny"
    batches, edges = first_hop_of(backend, graph, tmp_path, workers=workers, start_method=method, threads=2 - workers)
    assert (batches, 10 < edges <= 20) == (3 if is_typed else 100, True)
