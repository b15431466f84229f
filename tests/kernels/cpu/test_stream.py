import numpy as np
import pytest
from scipy import stats

from hopkernels import random_stream
from hopkernels.cpu import jit, simd
from hopkernels.cpu import random_stream as cpu_stream


def test_fork_is_splitmix64():
    # The first outputs of SplitMix64 from state 0.
    assert [random_stream.fork(0, n) for n in range(3)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@pytest.mark.parametrize("bound", [3, 2**32 + 2**31, 3 * 2**61])
def test_draws_are_even_under_any_bound(bound):
    thirds = [3 * random_stream.draw(random_stream.fork(1, row), row % 5, bound) // bound for row in range(9_000)]
    assert stats.chisquare(np.bincount(thirds)).pvalue > 1e-4


def test_one_rows_draws_are_independent():
    rows = [random_stream.fork(2, row) for row in range(20_000)]
    pairs = [8 * random_stream.draw(row, 0, 8) + random_stream.draw(row, 1, 8) for row in rows]
    assert stats.chisquare(np.bincount(pairs)).pvalue > 1e-4


def test_lanes_draw_what_the_definition_does():
    @jit.kernel
    def draw_all(state, places, bounds, out):
        for at in range(0, len(out), simd.WIDTH):
            rows = cpu_stream.fork_lanes(state, simd.load(places, at))
            simd.store(out, at, cpu_stream.draw_lanes(rows, at, simd.load(bounds, at)))

    random, state = np.random.RandomState(0), 2**64 - 5
    places, out = random.randint(2**62, size=4000), np.empty(4000, np.int64)
    bounds = np.append([1, 2, cpu_stream.LANE_BOUND - 1], 1 + (random.randint(2**32 - 1, size=3997) >> places[3:] % 32))
    draw_all(np.uint64(state), places, bounds, out)
    cases = enumerate(zip(places.tolist(), bounds.tolist(), strict=True))
    assert out.tolist() == [
        random_stream.draw(random_stream.fork(state, place), i // 8 * 8, bound) for i, (place, bound) in cases
    ]
