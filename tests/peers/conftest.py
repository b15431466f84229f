"""Tests of the real peers. `make test-peers` installs them first, and here a missing one is a failure."""

import pytest

from hopbench.backends.environments import PEERS
from hopbench.running.interpreters import default_python


@pytest.fixture(scope="session", autouse=True)
def _own_cache():
    """Unlike other tests, these use the user's cache folder, where the peers are."""
    missing = [name for name in PEERS if not default_python(name)]
    assert not missing, f"{missing} not installed: run `make test-peers`"
