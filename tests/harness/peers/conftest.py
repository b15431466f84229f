"""Tests of the real peers. `make test-peers` installs them first, and here a missing one is a failure."""

import pytest

from hopbench.backends.environments import PEERS
from hopbench.backends.interpreters import default_python


@pytest.fixture(scope="module", autouse=True)
def _require_peers(users_cache):
    missing = [name for name in PEERS if not default_python(name)]
    assert not missing, f"{missing} not installed: run `make test-peers`"
