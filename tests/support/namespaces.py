import pytest

from hopbench.supervisor.namespaces import namespace_error


def skip_without_namespace(network=False):
    if reason := namespace_error(network=network):
        pytest.skip(reason)
