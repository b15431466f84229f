"""Each folder in `releases` was written by that release, through `support.promises`."""

import json
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def promised(release):
    return json.loads((release / "promises.json").read_text())
