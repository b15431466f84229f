"""The command line, and the time limit of a stage."""

import argparse
import signal
import sys
import time
import warnings
from pathlib import Path
from types import FrameType

from hopbench import Graph, NeighborSampler
from hopsampler.errors import HopbenchError, HopbenchWarning
from hopsampler.sampling.device import is_interpreting
from tools.gpu import stages
from tools.gpu.results_folder import Folder

STAGES = {
    "smoke": stages.smoke,
    "matrix": stages.matrix,
    "check": stages.check,
    "scaling": stages.scaling,
    "tests": stages.tests,
}
# This leaves a stage the time to end its processes within eight minutes.
DEFAULT_LIMIT = 460


class OutOfTime(KeyboardInterrupt):
    """The harness ends its processes and keeps its results on a KeyboardInterrupt."""


def main() -> int:
    """0 if all went well, 1 if a stage failed or was cut short, and 2 if it could not start. An aim fails nothing."""
    parser = argparse.ArgumentParser(prog="python -m tools.gpu", description="Test and time hopbench on this GPU.")
    parser.add_argument("stage", choices=[*STAGES, "all"])
    parser.add_argument("folder", type=Path, help="where the records and log.txt are written")
    parser.add_argument("--limit", type=int, default=DEFAULT_LIMIT, help="seconds per stage (default: %(default)s)")
    arguments = parser.parse_args()
    if not 0 < arguments.limit < 10**6:
        parser.error(f"--limit must be from 1 to 999,999 seconds, not {arguments.limit}")
    names = list(STAGES) if arguments.stage == "all" else [arguments.stage]

    if is_interpreting():
        print("TRITON_INTERPRET is set, so this is a rehearsal on tiny inputs", file=sys.stderr)
        warnings.filterwarnings("ignore", "TRITON_INTERPRET", HopbenchWarning)
    signal.signal(signal.SIGALRM, _out_of_time)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if names != ["scaling"]:
            NeighborSampler(Graph.from_edges([0], [0]), [1], device="cuda")  # one error now, in place of hundreds
        folder = Folder(arguments.folder)
        passed = [_run_stage(name, folder, arguments.limit) for name in names]
    except (HopbenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"Interrupted. The results so far are in {arguments.folder}", file=sys.stderr)
        return 130
    return 0 if all(passed) else 1


def _out_of_time(_signal: int, _frame: FrameType | None) -> None:
    raise OutOfTime


def _run_stage(name: str, folder: Folder, limit: int) -> bool:
    start = time.monotonic()
    folder.log(f"== {name}")
    signal.alarm(limit)
    try:
        outcome = "passed" if STAGES[name](folder) else "FAILED"
    except OutOfTime:
        outcome = "was CUT SHORT by --limit, with its results so far kept,"
    finally:
        signal.alarm(0)
    folder.log(f"== {name} {outcome} after {time.monotonic() - start:.0f} s")
    return outcome == "passed"
