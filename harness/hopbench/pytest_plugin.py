"""The pytest plugin. pytest loads it in every project, so it imports the rest only when a test asks for a fixture."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hopbench.tracking.pytest_session import Session


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """pytest-benchmark takes a test's clock from its marker."""
    if "hopbench_cell" in getattr(item, "fixturenames", ()):
        from hopbench.tracking.pytest_session import batch_clock

        if not item.config.pluginmanager.hasplugin("benchmark"):
            pytest.fail("hopbench_cell needs pytest-benchmark: install hopbench with its pytest extra", pytrace=False)
        marker = item.get_closest_marker("benchmark")
        options = {**(marker.kwargs if marker else {}), "timer": batch_clock}
        item.add_marker(pytest.mark.benchmark(**options), append=False)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "hopbench_check" in metafunc.fixturenames:
        from hopbench.tracking.pytest_session import check_names

        metafunc.parametrize("hopbench_check", check_names(metafunc.config.rootpath), indirect=True)


@pytest.fixture(scope="session")
def _hopbench_session(pytestconfig: pytest.Config) -> Iterator["Session"]:
    from hopbench.tracking.pytest_session import Session

    with Session(pytestconfig.rootpath) as session:
        yield session


@pytest.fixture
def hopbench_cell(benchmark: Any, _hopbench_session: "Session") -> Callable[..., dict[str, Any]]:
    """`hopbench_cell(backend=None, **settings)` times a cell per batch, and fails on wrong or biased batches."""
    return lambda backend=None, **settings: _hopbench_session.time_cell(benchmark, backend, **settings)


@pytest.fixture
def hopbench_check(request: pytest.FixtureRequest, _hopbench_session: "Session") -> Callable[..., None]:
    """The test runs once per conformance check. `hopbench_check(backend=None)` runs that check."""
    return lambda backend=None: _hopbench_session.require_check(request.param, backend)
