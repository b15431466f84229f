"""With HOPBENCH_TEST_QUICK set, as `.ci/run` has it, the longest tests take a part of their cases.

The scheduled workflow runs `.ci/run --long`, which leaves it unset.
"""

import os

import pytest

QUICK = bool(os.environ.get("HOPBENCH_TEST_QUICK"))
thorough = pytest.mark.skipif(QUICK, reason="HOPBENCH_TEST_QUICK is set")
