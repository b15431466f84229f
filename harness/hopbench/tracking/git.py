"""Reading a git repository. Nothing here writes to its index or to its working tree."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from hopsampler.errors import InputError, quote

_SUBMODULE_MODE = "160000"
# An untracked folder with one of these is a Python environment, and no part of the project.
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def environment_without_git() -> dict[str, str]:
    """Git sets these for hooks and `git bisect run`. They would point every command at the user's own repository."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in local}


def _run(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    if not shutil.which("git"):
        raise InputError("this needs git, which is not on the path: install it")
    command = ["git", "-C", str(folder), "-c", "core.hooksPath=/dev/null", *arguments]
    return subprocess.run(command, env=environment_without_git(), stdin=subprocess.DEVNULL, capture_output=True)


def _output(folder: Path, *arguments: str) -> str:
    process = _run(folder, *arguments)
    if process.returncode:
        raise InputError(f"git {arguments[0]} failed: {_first_line(process.stderr)}")
    return os.fsdecode(process.stdout).removesuffix("\n")


def _first_line(output: bytes) -> str:
    return os.fsdecode(output).strip().partition("\n")[0]


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        process = _run(folder, "rev-parse", "--show-toplevel")
        if process.returncode:
            cause = _first_line(process.stderr).removeprefix("fatal: ")
            raise InputError(f"this needs a git repository ({cause}): run it inside yours, or run `git init`")
        return cls(Path(os.fsdecode(process.stdout).removesuffix("\n")))

    def _ask(self, *arguments: str) -> str:
        return _output(self.root, *arguments)

    @property
    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    def git_path(self, name: str) -> Path:
        """A place inside `.git`."""
        return self.root / self._ask("rev-parse", "--git-path", name)

    def find(self, revision: str) -> str | None:
        """The hash of the commit that a revision names, or None."""
        process = _run(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        commit = process.stdout.decode().strip()
        return commit if revision and commit.isalnum() else None  # `^main` gives a hash after a caret

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        fix = "name a commit, a branch or a tag, or fetch it"
        if self.is_shallow:
            fix = "this is a shallow clone, so run `git fetch --unshallow`, or set fetch-depth: 0 in a workflow"
        raise InputError(f"no commit here is called {quote(revision)}: {fix}")

    def subject(self, commit: str) -> str:
        return self._ask("log", "-1", "--no-show-signature", "--format=%s", commit)

    def has_file(self, commit: str, path: Path) -> bool:
        return not _run(self.root, "cat-file", "-e", f"{commit}:{path.relative_to(self.root)}").returncode

    def is_ancestor(self, older: str, newer: str) -> bool:
        return not _run(self.root, "merge-base", "--is-ancestor", older, newer).returncode

    def suspects(self, bad: str, goods: list[str]) -> list[str]:
        """`bad` and its ancestors that no good commit has. Those that split them most evenly come first.

        A commit that does not descend from the first good one is left out, since it may only lack that one's gains.
        """
        descendants = set(self._ask("rev-list", "--ancestry-path", f"{goods[0]}..{bad}", "--").split())
        lines = self._ask("rev-list", "--bisect-all", bad, "--not", *goods, "--").splitlines()
        return [commit for commit, *_ in map(str.split, lines) if commit in descendants]

    def subjects(self) -> dict[str, str]:
        """The subject of each commit of the checked-out branch by its hash, the oldest first."""
        log = self._ask("log", "-z", "--topo-order", "--reverse", "--no-show-signature", "--format=%H %s")
        entries = [entry.partition(" ") for entry in log.split("\0") if entry]
        return {commit: subject.encode(errors="replace").decode() for commit, _, subject in entries}

    def copy_commit(self, commit: str, folder: Path) -> None:
        """Check a commit out in a new repository. It gets the submodules that are initialized in this one."""
        if not self.find(commit):
            raise InputError(f"the submodule {self.root.name} lacks {commit[:12]}: fetch its whole history")
        self._lend_objects(folder)
        checkout = ("checkout", "--quiet", "--force", "--detach", commit)
        if _run(folder, *checkout).returncode or _output(folder, "ls-files", "--deleted"):
            # A partial clone downloads a file's contents when they are first read.
            _run(self.root, "archive", f"--output={os.devnull}", commit)
            _output(folder, *checkout)
            if _output(folder, "ls-files", "--deleted"):
                raise InputError(
                    f"this partial clone lacks files of {commit[:12]}: run `git fetch --refetch --no-filter`"
                )
        for entry in filter(None, self._ask("ls-tree", "-r", "-z", commit).split("\0")):
            description, _, path = entry.partition("\t")
            mode, _, pinned_commit = description.split()
            if mode == _SUBMODULE_MODE and (self.root / path / ".git").exists():
                Repository(self.root / path).copy_commit(pinned_commit, folder / path)

    def copy_working_tree(self, folder: Path) -> None:
        """Copy every file that git does not ignore, as it is now, into a new repository at the same commit."""
        self._lend_objects(folder)
        if head := self.find("HEAD"):
            _output(folder, "reset", "--quiet", head)
        excluded = [f":(exclude,literal){environment}" for environment in self._untracked_environments()]
        listed = self._ask("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ".", *excluded)
        for path in set(filter(None, listed.split("\0"))):
            source, copy = self.root / path, folder / path
            if source.is_symlink() or source.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, copy, follow_symlinks=False)
            elif (source / ".git").exists():
                Repository(source).copy_working_tree(copy)

    def _untracked_environments(self) -> list[str]:
        untracked = self._ask("ls-files", "-z", "--others", "--exclude-standard", "--directory").split("\0")
        return [
            path
            for path in filter(None, untracked)
            if any((self.root / path / marker).exists() for marker in _ENVIRONMENT_MARKERS)
        ]

    def _lend_objects(self, folder: Path) -> None:
        """Make an empty repository that reads this one's objects. Unlike a worktree, it leaves no trace here."""
        folder.mkdir(parents=True, exist_ok=True)
        _output(folder, "init", "--quiet", f"--object-format={self._ask('rev-parse', '--show-object-format')}")
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.git_path("objects")) + b"\n")
        if self.is_shallow:
            shutil.copy(self.git_path("shallow"), folder / ".git")
        # Builds often take their version from the latest tag.
        tags = self._ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        if tags:
            (folder / ".git/packed-refs").write_bytes(os.fsencode(tags) + b"\n")
