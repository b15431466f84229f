import pytest


@pytest.fixture(scope="session", autouse=True)
def _own_cache():
    """The user's cache has the graphs, so that they are generated once."""
