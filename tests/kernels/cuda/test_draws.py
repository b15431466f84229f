import pytest

from hopbench.backends.native import Native
from hopbench.conformance.checks import weights
from hopbench.conformance.context import CheckContext
from hopkernels.cuda import jit

pytestmark = pytest.mark.cuda


@pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
@pytest.mark.parametrize("replace", [False, True])
def test_weighted_draws_pass_the_distribution_checks(replace, monkeypatch):
    if jit.INTERPRETED:  # as many samples, in fewer launches
        monkeypatch.setattr(weights, "_SEEDS", weights._SEEDS * weights._BATCHES)
        monkeypatch.setattr(weights, "_BATCHES", 1)
    weights.draws(context := CheckContext(Native(), placement="cuda"), replace)
    assert context.comparisons > 20
