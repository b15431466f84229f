"""Measures the overhead of `hopbench profile`, and how well it predicts an epoch after the switch.

It runs examples/plain_pyg.py in three ways: as it is, under `profile`, and with its import changed. The three
processes take their epochs in turn, so that a change in the machine's speed affects them alike.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from hopbench.backends.interpreters import interpreter
from hopbench.supervisor.child_environment import packages_folder

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "plain_pyg.py"
# The number of epochs, and the script's other flags.
_CASES = {"loader-bound": (60, []), "model-bound": (10, ["--features=64", "--hidden=256"])}
_EPOCH_START = "        start = time.perf_counter()\n"


def _epochs_in_turn(commands: Sequence[Sequence[str | Path]], num_epochs: int) -> list[list[float]]:
    """The seconds of each command's epochs. A script prints a line when it is ready, and waits for one in return."""
    environment = os.environ | {"PYTHONPATH": str(packages_folder()), "PYTHONUNBUFFERED": "1"}
    seconds: list[list[float]] = [[] for _ in commands]
    with ExitStack() as running:
        pipes = []
        for command in commands:
            process = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            running.enter_context(process)
            assert process.stdin
            assert process.stdout
            process.stdout.readline()
            pipes.append((process.stdin, process.stdout))
        for _ in range(num_epochs):
            for (stdin, stdout), of_command in zip(pipes, seconds, strict=True):
                os.write(stdin.fileno(), b"\n")
                of_command.append(float(stdout.readline().split()[-2]))
                stdout.readline()
    return seconds


def main() -> None:
    python = interpreter("hopbench.pyg")
    source = EXAMPLE.read_text().replace(_EPOCH_START, f"        input('ready\\n')\n{_EPOCH_START}")
    with TemporaryDirectory() as folder:
        script, switched, report = Path(folder, "script.py"), Path(folder, "switched.py"), Path(folder, "report.json")
        script.write_text(source)
        switched.write_text(source.replace("torch_geometric.loader", "hopbench.pyg"))
        profile = [sys.executable, "-m", "hopbench", "profile", f"--out={report}", "--"]
        for name, (num_epochs, flags) in _CASES.items():
            # The last one ends last, so that `profile` times hopbench's loader on an idle machine.
            commands: list[list[str | Path]] = [[python, script], [python, switched], [*profile, python, script]]
            plain, after, profiled = _epochs_in_turn(
                [[*command, f"--epochs={num_epochs}", *flags] for command in commands], num_epochs
            )
            predicted = json.loads(report.read_text())["loaders"][0]["hopbench"]["epoch_seconds"]
            before, measured = statistics.fmean(plain[1:]), statistics.fmean(after[1:])
            print(f"{name}: {before:.3f} s per epoch, predicted {predicted:.3f} s, measured {measured:.3f} s")
            print(f"  all epochs take {sum(profiled) / sum(plain):.3f} times as long under profile", flush=True)


if __name__ == "__main__":
    main()
