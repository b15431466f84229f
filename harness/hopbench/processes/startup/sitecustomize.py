"""Run by every Python process under the supervisor as it starts, so that each can be asked for its stacks.

This folder is on those processes' PYTHONPATH. It is no package, and it imports nothing of hopbench.
"""

import faulthandler
import os
import signal
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _answer_the_supervisor() -> None:
    with suppress(KeyError, OSError):
        stacks = os.open(os.environ["HOPBENCH_STACKS"], os.O_WRONLY | os.O_APPEND)
        faulthandler.register(signal.SIGURG, stacks, all_threads=True)
        faulthandler.enable()


def _run_the_hidden_one() -> None:
    """The interpreter may have a sitecustomize of its own, which this one hides."""
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != os.path.dirname(__file__)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_answer_the_supervisor()
_run_the_hidden_one()
