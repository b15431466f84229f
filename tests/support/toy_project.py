"""A git repository with a toy sampler, as a maintainer would have it. The sampler is the manual's example."""

import re
import subprocess
from pathlib import Path

from support.paths import ROOT

SAMPLER = re.search(r"```python\n(# mine.py.*?)```", (ROOT / "docs/how-to/add-a-backend.md").read_text(), re.DOTALL)[1]
_DRAW = "        return random.choice(edges, fanout, replace=self.spec.replace)\n"
assert _DRAW in SAMPLER
# It draws everything twice.
SLOWER = SAMPLER.replace(_DRAW, _DRAW.replace("return", "_ =") * 2 + _DRAW)
# It never picks a node's last edge, if there is a choice.
BIASED = SAMPLER.replace("random.choice(edges,", "random.choice(edges[: max(1, len(edges) - 1)],")
CRASHING = SAMPLER.replace(_DRAW, "        return __import__('ctypes').string_at(0)\n")

PACKAGE = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "mine"
version = "1.0"

[project.entry-points."hopbench.backends"]
mine = "mine:Mine"
"""


def small_settings(backend="mine.py:Mine", checks=("neighbours",), cells=False, more=""):
    """Settings that make every command quick. With no cell, nothing depends on a timing."""
    cell = 'small = { graph = "tiny", fanouts = [3, 2], batch_size = 32, batches = 4 }' if cells else ""
    return f'[tool.hopbench]\nbackend = "{backend}"\nchecks = {list(checks)}\n{more}\n[tool.hopbench.cells]\n{cell}\n'


class ToyProject:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", "-c", "commit.gpgsign=false"]
        command += ["-c", "protocol.file.allow=always", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files):
        """A text of None deletes the file."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)

    def commit(self, subject, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every file, with git's own, apart from the folder that hopbench reports to."""
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not path.is_relative_to(self.folder / ".git/hopbench")}
