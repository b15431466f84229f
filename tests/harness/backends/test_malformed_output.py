"""Code that converts a framework's output reports bad ids as violations. It neither fails on them nor repairs them."""

import pytest
import torch

from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.completion import infer_batch_vector
from hopbench.oracle.conversion.layers import Layer, join_layers

EDGE_TYPE = ("n", "r", "n")


def joined(row, col):
    """One hop from the seed 5 to the node 7."""
    edges = {EDGE_TYPE: (torch.tensor([row], dtype=torch.int32), torch.tensor([col]), torch.tensor([0]))}
    return join_layers([Layer({"n": torch.tensor([5, 7])}, {"n": torch.tensor([5])}, edges, {})], {})


@pytest.mark.parametrize(("row", "col", "message"), [(2, 0, "row .* 2"), (-1, 0, "row .* -1"), (1, 1, "col .* 1")])
def test_a_layer_with_an_edge_out_of_range_breaks_a_rule(row, col, message):
    with pytest.raises(MalformedError, match=message) as raised:
        joined(row, col)
    assert raised.value.violation.rule == "range"


@pytest.mark.parametrize(("row", "rule"), [([2], "range"), ([-1], "range"), ([1, 1], "form")])
def test_subgraphs_are_not_inferred_from_malformed_edges(row, rule):
    batch = joined(1, 0)
    batch.row[EDGE_TYPE] = torch.tensor(row)
    with pytest.raises(MalformedError) as raised:
        infer_batch_vector(batch)
    assert raised.value.violation.rule == rule
