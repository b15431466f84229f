"""The kernels and the loader under pytest-benchmark. A wrong batch fails a test, and no timing does.

Each test is a cell of the asv suites, in a supervised child. The benchmark's clock moves only by the time
a batch that the child measures, so the table shows that, and nothing of the supervision.
"""

from contextlib import closing
from statistics import mean

import pytest

from benchmarks import kernels, loader, typed
from hopbench.running.trial import TrialEndedError
from hopbench.tracking import trials_of

ROUNDS = 10


class Clock:
    seconds = 0.0


def batch_clock():
    return Clock.seconds


def time_and_check(benchmark, cell):
    def one_round():
        trial.time(0.05)
        Clock.seconds += mean(trial.samples[-1])

    (trial,) = trials_of([cell], lambda *_: None)
    with closing(trial):
        try:
            trial.launch()
            trial.await_imports()
            trial.start()
            benchmark.pedantic(one_round, rounds=ROUNDS)
            trial.begin_check()
            result = trial.finish()
        except TrialEndedError as ended:
            result = ended.result
    benchmark.extra_info |= {name: result.get(name) for name in ("verdict", "edges_per_batch", "yardsticks", "rerun")}
    assert (result["verdict"], result["reason"]) == ("ok", "")
    assert result["batches_checked"] == cell["batches"]


@pytest.mark.benchmark(group="kernels: time a batch", timer=batch_clock)
@pytest.mark.parametrize(
    "cell",
    [
        pytest.param(kernels.Uniform().cell(1, "new"), id="one-thread"),
        pytest.param(kernels.Uniform().cell(2, "all"), id="two-threads-frontier-all"),
        pytest.param(kernels.Replace().cell(), id="replace"),
        pytest.param(typed.Sampler().cell(1), id="typed"),
    ],
)
def test_kernels(benchmark, cell):
    time_and_check(benchmark, cell)


@pytest.mark.benchmark(group="loader: time a batch", timer=batch_clock)
@pytest.mark.parametrize(
    "cell",
    [
        pytest.param(loader.NoWorkers().cell(1), id="no-workers"),
        *(pytest.param(loader.Workers().cell(2, method), id=method) for method in loader.START_METHODS),
    ],
)
def test_loader(benchmark, cell):
    time_and_check(benchmark, cell)
