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
KERNELS = {
    "one-thread": kernels.Uniform().cell(1, "new"),
    "two-threads-frontier-all": kernels.Uniform().cell(2, "all"),
    "replace": kernels.Replace().cell(),
    "typed": typed.Sampler().cell(1),
}
LOADERS = {
    "no-workers": loader.NoWorkers().cell(1),
    **{method: loader.Workers().cell(2, method) for method in loader.START_METHODS},
}


class Clock:
    seconds = 0.0


def batch_clock():
    return Clock.seconds


@pytest.fixture(scope="module")
def trials():
    cells = KERNELS | LOADERS
    return dict(zip(cells, trials_of(list(cells.values()), lambda *_: None), strict=True))


def time_and_check(benchmark, trial):
    def one_round():
        trial.time(0.05)
        Clock.seconds += mean(trial.samples[-1])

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
    assert result["batches_checked"] == trial.cell.batches


@pytest.mark.benchmark(group="kernels: time a batch", timer=batch_clock)
@pytest.mark.parametrize("name", KERNELS)
def test_kernels(benchmark, trials, name):
    time_and_check(benchmark, trials[name])


@pytest.mark.benchmark(group="loader: time a batch", timer=batch_clock)
@pytest.mark.parametrize("name", LOADERS)
def test_loader(benchmark, trials, name):
    time_and_check(benchmark, trials[name])
