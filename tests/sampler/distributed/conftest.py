import pytest

from support.ranks import Ranks


@pytest.fixture(scope="session", params=[2, 4])
def ranks(request, tmp_path_factory):
    with Ranks(request.param, tmp_path_factory.mktemp("ranks")) as ranks:
        yield ranks
