import pytest

from hopbench.backends.native import Native
from hopbench.conformance import weights
from hopbench.conformance.subject import Subject
from hopkernels.cuda import jit


@pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")
@pytest.mark.parametrize("replace", [False, True])
def test_weighted_draws_pass_the_distribution_checks(replace, monkeypatch):
    if jit.INTERPRETED:  # as many samples, in fewer launches
        monkeypatch.setattr(weights, "_SEEDS", weights._SEEDS * weights._BATCHES)
        monkeypatch.setattr(weights, "_BATCHES", 1)
    weights.draws(subject := Subject(Native(), placement="cuda"), replace)
    assert subject.comparisons > 20
