"""The `hopbench` command: its subcommands, and the exit status of each way to end."""

import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

import hopbench
from hopbench.cli.bisect import bisect
from hopbench.cli.check import check
from hopbench.cli.compare import compare
from hopbench.cli.compile import compile_kernels
from hopbench.cli.datasets import datasets
from hopbench.cli.doctor import doctor
from hopbench.cli.gate import gate
from hopbench.cli.hazards import hazards
from hopbench.cli.history import history
from hopbench.cli.info import info
from hopbench.cli.init import init
from hopbench.cli.options import BAD_INPUT, INTERRUPTED
from hopbench.cli.partition import partition
from hopbench.cli.peers import peers
from hopbench.cli.profile import profile
from hopbench.cli.report import report
from hopbench.cli.run import run
from hopbench.cli.tune import tune
from hopsampler.errors import HopbenchError, require_linux

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command(context_settings={"allow_interspersed_args": False})(profile)
app.command()(tune)
app.command()(run)
app.command()(check)
app.command()(hazards)
app.command(context_settings={"allow_interspersed_args": False})(doctor)
app.command()(compare)
app.command()(gate)
app.command()(bisect)
app.command()(init)
app.command()(history)
app.command()(report)
app.command()(info)
app.command()(partition)
app.command("compile")(compile_kernels)
app.add_typer(datasets, name="datasets")
app.add_typer(peers, name="peers")


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Time neighbor samplers for graph neural networks, and check what they return."""
    if version or context.invoked_subcommand is None:
        print(f"hopbench {hopbench.__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        require_linux()
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
                signal.signal(number, signal.default_int_handler)
        sys.exit(app(prog_name="hopbench", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (HopbenchError, OSError) as error:
        _refuse(str(error))
    except MemoryError:
        _refuse("out of memory: use a smaller graph")
    except Exception as error:
        # Typer's usage errors are Click's, which has no public name here that holds across versions.
        if not hasattr(error, "format_message"):
            raise
        _refuse(f"{error.format_message()} (see --help)")


def _refuse(message: str) -> NoReturn:
    from hopbench.report.terminal import printable

    print(f"hopbench: {printable(message)}", file=sys.stderr)
    sys.exit(BAD_INPUT)
