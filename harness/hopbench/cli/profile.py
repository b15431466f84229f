"""`hopbench profile`."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from hopbench.cli.options import option
from hopsampler.errors import InputError, whole_number

_REPORT_FORMAT = 1


def profile(
    command: Annotated[
        list[str] | None, typer.Argument(help="The command to run.", metavar="-- COMMAND", show_default=False)
    ] = None,
    max_batches: Annotated[
        int | None, option("--max-batches", "Stop the script after this many batches.", metavar="N")
    ] = None,
    out: Annotated[Path | None, option("--out", "Also write the report as JSON.", metavar="FILE")] = None,
) -> None:
    """Run your training script unchanged, and report whether its loaders are correct and what they cost.

    Example: hopbench profile --max-batches 200 -- python train.py
    """
    if not command:
        raise InputError("there is no command to run: give one, as in `hopbench profile -- python train.py`")
    if max_batches is not None:
        whole_number("--max-batches", max_batches, 1)
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise InputError(f"--out must be a file in a folder that exists, not {out}")

    from hopbench.profiling.script_runner import run_script
    from hopbench.supervisor.child_environment import packages_folder

    # On disk, since the graph is saved there and /tmp may be in memory.
    with TemporaryDirectory(prefix="profile-", dir=packages_folder().parent, ignore_cleanup_errors=True) as folder:
        run = run_script(command, Path(folder), max_batches)

        from hopbench.profiling.analysis import analyze, read_profiles
        from hopbench.report.profile import show_profile
        from hopbench.report.progress import progress
        from hopbench.report.terminal import console
        from hopsampler.system.files import atomic_write

        stderr = console(stderr=True)
        profiles = read_profiles(Path(folder))
        with suppress(KeyboardInterrupt), progress(stderr) as status:  # what is known by then is still reported
            analyze(profiles, status)
    with suppress(OSError):  # even if the report cannot be written, we must exit with the command's status
        show_profile(stderr, run, profiles)
    if out:
        report = {"format": _REPORT_FORMAT, "seconds": run.seconds, "loaders": [each.to_json() for each in profiles]}
        with atomic_write(out) as file:
            file.write(json.dumps(report, indent=1).encode())
    if run.code == -signal.SIGINT and not run.reached_limit:  # a shell goes on unless we die of the same signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise typer.Exit(run.code if run.code >= 0 else 128 - run.code)
