"""Runs the user's command with the recorder in each of its Python processes."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hopbench.doctor.signal_forwarding import forwarding_signals
from hopbench.profiling import recorder
from hopbench.supervisor.child_environment import packages_folder
from hopbench.supervisor.process_group import STARTUP_FOLDER
from hopsampler.errors import InputError, quote
from hopsampler.system.exit_status import describe_exit
from hopsampler.system.limits import out_of_memory_kills


@dataclass(frozen=True)
class ScriptRun:
    code: int  # as `Popen.returncode`
    seconds: float
    reached_limit: bool
    ending: str  # completes "the command ..."


def run_script(command: Sequence[str], folder: Path, max_batches: int | None) -> ScriptRun:
    """The command keeps our process group, streams and descriptors, as if the shell had started it."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [STARTUP_FOLDER, os.environ.get("PYTHONPATH")])),
        "HOPBENCH_PROFILE_RECORDER": recorder.__file__,
        recorder.FOLDER_VARIABLE: str(folder),
        recorder.PACKAGES_VARIABLE: str(packages_folder()),
        recorder.LIMIT_VARIABLE: str(max_batches or ""),
    }
    memory_kills = out_of_memory_kills()
    start = time.perf_counter()
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        fix = "give a program and its arguments, as in `hopbench profile -- python train.py`"
        raise InputError(f"cannot run {quote(command[0])} ({error.strerror}): {fix}") from error
    with forwarding_signals(process):
        code = process.wait()
    seconds = time.perf_counter() - start
    reached_limit = (folder / "limit-reached").exists()
    ending = "was stopped at --max-batches" if reached_limit else describe_exit(code, memory_kills)
    return ScriptRun(code, seconds, reached_limit, ending)
