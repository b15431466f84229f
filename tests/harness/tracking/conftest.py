import pytest

from support.toy_project import ToyProject


@pytest.fixture
def toy(tmp_path):
    return ToyProject(tmp_path / "my project")
