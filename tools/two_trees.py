"""Measuring the working tree beside an earlier commit, with a process for each that answers requests in turn."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "7597b76"


@contextmanager
def checked_out(revision: str) -> Iterator[Path]:
    archive = subprocess.run(["git", "archive", "--end-of-options", revision], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"cannot read {revision}: name a commit of this repository")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "--extract", "--directory", folder], input=archive.stdout, check=True)
        yield Path(folder)


def environment_of(tree: Path) -> dict[str, str]:
    """Under these variables, Python imports hopbench from `tree`."""
    sources = [*(str(tree / part) for part in ("harness", "sampler", "kernels")), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sources)), "PYTHONSAFEPATH": "1"}


class Side:
    """A process that reads lines of JSON, and prints one in reply to each."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def ask(self, request: object = None) -> Any:
        assert self._process.stdin
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self.read()

    def read(self) -> Any:
        assert self._process.stdout
        return json.loads(self._process.stdout.readline() or sys.exit("one side failed, with the error above"))


@contextmanager
def side_of(tree: Path, *arguments: str, **variables: str) -> Iterator[Side]:
    """Run Python with these arguments, on the hopbench of `tree`."""
    command, pipe = [sys.executable, *arguments], subprocess.PIPE
    with subprocess.Popen(command, env=environment_of(tree) | variables, stdin=pipe, stdout=pipe, text=True) as process:
        yield Side(process)
