import os
from contextlib import suppress
from pathlib import Path

import pytest

import hopbench as hb
from support import cuda_mode
from support.paths import ROOT
from support.quick_mode import QUICK

USERS_CACHE = os.environ.get("HOPBENCH_CACHE", "")

cuda_mode.select()

with suppress(ImportError):  # the CUDA tests do without it
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=60 if QUICK else 150,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory, pytestconfig):
    """A cache apart from the user's. Only compiled kernels outlive a run, as they are keyed on their sources."""
    own = tmp_path_factory.getbasetemp()
    cache = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    cache.mkdir(exist_ok=True)
    with suppress(FileExistsError, AttributeError):  # another worker was first, or pytest keeps no cache
        (cache / "kernels").symlink_to(pytestconfig.cache.mkdir("kernels"))
    os.environ["HOPBENCH_CACHE"] = str(cache)


@pytest.fixture(scope="module")
def users_cache(_own_cache):
    """For the tests that need the installed peers, or large graphs that should be generated only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOPBENCH_CACHE", USERS_CACHE)
        yield


@pytest.fixture
def keep_the_thread_count():
    import torch

    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tiny():
    return hb.load_graph("tiny")


@pytest.fixture(scope="session")
def typed():
    return hb.load_graph("mag-like", scale=0.001)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("HOPBENCH_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public sample graphs are absent: set HOPBENCH_TEST_DATA to their folder")
    return folder
