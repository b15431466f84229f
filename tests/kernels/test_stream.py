import numpy as np
import pytest
from scipy import stats

from hopkernels import stream


def test_fork_is_splitmix64():
    # The first outputs of SplitMix64 from state 0.
    assert [stream.fork(0, n) for n in range(3)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@pytest.mark.parametrize("bound", [3, 2**32 + 2**31, 3 * 2**61])
def test_draws_are_even_under_any_bound(bound):
    thirds = [3 * stream.draw(stream.fork(1, row), row % 5, bound) // bound for row in range(9_000)]
    assert stats.chisquare(np.bincount(thirds)).pvalue > 1e-4


def test_one_rows_draws_are_independent():
    rows = [stream.fork(2, row) for row in range(20_000)]
    pairs = [8 * stream.draw(row, 0, 8) + stream.draw(row, 1, 8) for row in rows]
    assert stats.chisquare(np.bincount(pairs)).pvalue > 1e-4
