import pytest

from hopbench.processes.namespaces import no_namespace


def skip_without_namespace(network=False):
    if reason := no_namespace(network=network):
        pytest.skip(reason)
