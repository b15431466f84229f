"""Cells of the asv suites under pytest-benchmark. A wrong batch fails a test, and no timing does."""

import pytest

from benchmarks import kernels, loader, typed
from benchmarks.common import START_METHODS

pytestmark = [pytest.mark.perf, pytest.mark.usefixtures("users_cache")]

KERNELS = {
    "one-thread": kernels.Uniform().cell(1, "new"),
    "two-threads-frontier-all": kernels.Uniform().cell(2, "all"),
    "replace": kernels.Replace().cell(),
    "typed": typed.Sampler().cell(1),
}
LOADERS = {
    "no-workers": loader.NoWorkers().cell(1),
    **{method: loader.Workers().cell(2, method) for method in START_METHODS},
}


@pytest.mark.benchmark(group="kernels: time per batch")
@pytest.mark.parametrize("name", KERNELS)
def test_kernels(hopbench_cell, name):
    assert hopbench_cell(**KERNELS[name])["batches_checked"] == KERNELS[name]["batches"]


@pytest.mark.benchmark(group="loader: time per batch")
@pytest.mark.parametrize("name", LOADERS)
def test_loader(hopbench_cell, name):
    assert hopbench_cell(**LOADERS[name])["batches_checked"] == LOADERS[name]["batches"]
