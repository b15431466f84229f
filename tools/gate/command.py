"""Judges the working tree against a base commit, measuring the two in turns. See docs/comparing.md.

Exits with 1 on a slowdown or a new violation, and with 2 if there is nothing to compare with.
"""

# hopbench is imported late, since the working tree's copy may be what is broken.
import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("harness", "kernels")
SUMMARY = "summary.md"


class BadInputError(Exception):
    """The base or a flag cannot be used."""


class BrokenTreeError(Exception):
    """The working tree cannot be measured."""


def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=False)


def resolve(base: str) -> str:
    found = git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
    if not base or found.returncode:
        raise BadInputError(f"no commit here is called {base!r}: name one, as in `make gate BASE=main`, or fetch it")
    commit = found.stdout.decode().strip()
    if git("cat-file", "-e", f"{commit}:harness/hopbench/tracking.py").returncode:
        raise BadInputError(f"{base!r} is older than the entry point that the gate calls: name a later commit")
    return commit


def unpack(commit: str) -> Path:
    """The commit's sources, in a folder that git ignores. The working tree and the index are not touched."""
    tree = ROOT / "build" / "bases" / commit
    tree.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", tree], input=git("archive", commit, *SOURCES).stdout, check=True)
    return tree


def gate(base: str, out: Path, threshold: float | None) -> int:
    commit = resolve(base)
    out.mkdir(parents=True, exist_ok=True)
    for name in (SUMMARY, "base.json", "head.json"):  # so that an earlier run's are not taken for this one's
        (out / name).unlink(missing_ok=True)
    try:
        try:
            from tools.gate.judge import judge
        except Exception as error:
            raise BrokenTreeError(f"{type(error).__name__}: {error}") from error
        return judge(unpack(commit), commit, out, threshold)
    except BrokenTreeError as error:
        cause = _one_line(error).replace(f"{ROOT}/", "")
        print(f"Regression: the working tree cannot be measured: {cause}")
        (out / SUMMARY).write_text(f"## Regression: the working tree cannot be measured.\n\n    {cause}\n")
        return 1


def _one_line(error: Exception) -> str:
    return "".join(each if each.isprintable() else " " for each in str(error))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gate", description=__doc__)
    parser.add_argument("base", metavar="BASE", help="a commit, branch or tag")
    parser.add_argument("--out", type=Path, default=Path("build/gate"), help="for summary.md and the two records")
    parser.add_argument("--threshold", type=float, help="the least slowdown that counts; by default 0.1")
    arguments = parser.parse_args()
    try:
        return gate(arguments.base, arguments.out, arguments.threshold)
    except (BadInputError, OSError) as error:
        print(f"gate: {_one_line(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
