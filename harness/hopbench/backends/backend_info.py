"""A backend as the parent process knows it: its names, its capabilities, and the interpreter that runs it.

The parent never imports a framework or a user's backend, which may crash. A child process describes those.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hopbench.backends.base import capabilities_of
from hopbench.backends.environments import PEERS, install_command, installed_for, is_peer, peer_of
from hopbench.backends.interpreters import default_python, interpreter
from hopbench.backends.registry import BUILT_IN, OPTIONAL, backend_class, locate
from hopbench.backends.releases import find_release, is_pinned, release_install_command, release_python, releases_of
from hopbench.schema.capabilities import Capabilities, Requirements, missing_capability
from hopbench.schema.messages import DescribeBackend, ListModules, TryBackend
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, ask_new_child
from hopbench.supervisor.namespaces import namespace_error
from hopsampler.distributed.group import Group
from hopsampler.errors import InputError, quote
from hopsampler.sampling.placement import PLACEMENTS

# NAME[@LABEL][==VERSION or =PYTHON]. A file's path may hold either sign, so its class is looked for first.
_FLAG = re.compile(r"(?P<name>.*?\.py:\w+|[^@=]*)(@(?P<label>[^=]+))?(==(?P<version>.*)|=(?P<python>.+))?", re.DOTALL)
# A peer allocates every batch anew, and can spend half its time on page faults. With these, glibc asks for huge pages,
# and keeps what is freed.
_ALLOCATOR = f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"
_CHILD = "hopbench.backends.child"


@dataclass(frozen=True)
class BackendInfo:
    label: str  # its name in tables and records
    flag: str  # how `--backend` names it
    name: str  # how `get_backend` names it
    python: str
    capabilities: Capabilities
    absent: str | None = None  # why it cannot run at all, with the fix

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    def variables(self, tuned: bool) -> dict[str, str]:
        """The environment variables that tune a peer. The user's own settings come last, and so win."""
        if not tuned or not is_peer(self.name):
            return {}
        return {"GLIBC_TUNABLES": ":".join(filter(None, (_ALLOCATOR, os.environ.get("GLIBC_TUNABLES"))))}

    def require_present(self) -> None:
        if self.absent:
            raise InputError(self.absent)

    def lacks(self, needs: Requirements) -> str | None:
        """Why it cannot do this work on this machine, or None."""
        if self.absent:
            return self.absent
        if missing := missing_capability(self.capabilities, needs):
            return f"{self.label} {missing}"
        if not self.capabilities.private_network:
            return None
        if Group.current().size > 1:
            return f"{self.label} runs only on a private network"
        return namespace_error(network=True)


def resolve_all(flags: Sequence[str], timeouts: Timeouts, placements: Sequence[str] = ()) -> dict[str, BackendInfo]:
    """The backends that the values of `--backend` name, by label. Namesakes are labelled by their environments.

    If one of `placements` has a GPU, a peer's CUDA build is taken where it is installed.
    """
    cuda = any(PLACEMENTS[name].uses_gpu for name in placements)
    resolved = [_resolve(flag, timeouts, cuda) for flag in flags]
    label_counts = Counter(backend.label for backend in resolved)
    by_label = {}
    for backend in resolved:
        if label_counts[backend.label] > 1 and "@" not in backend.label and backend.flag != backend.name:
            backend = _labelled_by_environment(backend)
        if backend.label in by_label:
            example = f"{backend.name}@old=PYTHON"
            raise InputError(f"two backends are called {quote(backend.label)}: label each, as in {example}")
        by_label[backend.label] = backend
    return by_label


def _labelled_by_environment(backend: BackendInfo) -> BackendInfo:
    suffix = f"@{Path(backend.python).parent.parent.name.replace('=', '-')}"
    return replace(
        backend, label=backend.label + suffix, flag=backend.name + suffix + backend.flag[len(backend.name) :]
    )


def _resolve(flag: str, timeouts: Timeouts, cuda: bool) -> BackendInfo:
    if not (parts := _FLAG.fullmatch(flag)):
        raise InputError(
            f"cannot read --backend {quote(flag)}: write NAME, NAME=PYTHON, NAME@LABEL=PYTHON or NAME==VERSION"
        )
    name, given_python = parts["name"], parts["python"]
    source, class_name = locate(name)
    if parts["version"] is not None:
        return _at_release(flag, name, parts["version"], parts["label"], cuda)
    if parts["label"] and not given_python:
        _refuse_misleading_label(name, parts["label"])
    label = class_name if isinstance(source, Path) else name
    if parts["label"]:
        label += f"@{parts['label']}"
    python = interpreter(given_python) if given_python else default_python(name, cuda)
    if name in BUILT_IN and not given_python:
        absent = None if python else f"{name} is not installed: run `{install_command(name)}`"
        return BackendInfo(label, flag, name, python or "", capabilities_of(backend_class(name)), absent)
    assert python
    try:
        return BackendInfo(label, flag, name, python, ask_new_child(python, _CHILD, DescribeBackend(name), timeouts))
    except ChildFailedError as error:
        cause = _cause_of(error)
    if (peer_of(name) in PEERS or name in OPTIONAL) and "No module named" in cause:
        absent = f"{given_python} lacks {name} ({cause}): name another interpreter, or run `{install_command(name)}`"
        return BackendInfo(label, flag, name, python, capabilities_of(backend_class(name)), absent)
    requirement = f". {given_python} must be Python 3.10 or later, with NumPy and torch" if given_python else ""
    raise InputError(f"cannot load backend {quote(name)}: {cause}{requirement}")


def _at_release(flag: str, name: str, version: str, label: str | None, cuda: bool) -> BackendInfo:
    release = find_release(name, version)
    python = release_python(name, release, cuda)
    absent = None if python else f"{name}=={version} is not installed: run `{release_install_command(name, release)}`"
    capabilities = capabilities_of(backend_class(name))
    return BackendInfo(f"{name}@{label or version}", flag, name, python or "", capabilities, absent)


def _refuse_misleading_label(name: str, label: str) -> None:
    """Tables show a release as `dgl@1.1.3`. Typed as a flag, that would put its name on the pinned release."""
    release = releases_of(name).get(label)
    if release and not is_pinned(release) and installed_for(name):
        raise InputError(f"--backend {name}@{label} would only relabel the pinned release: write {name}=={label}")


def why_it_fails(name: str, python: str) -> str | None:
    """What goes wrong when a backend draws one batch under this interpreter, or None."""
    try:
        ask_new_child(python, _CHILD, TryBackend(name), Timeouts())
    except ChildFailedError as error:
        return _cause_of(error)
    return None


def name_in(flag: str) -> str:
    """A value of `--backend` without its label, its version and its interpreter."""
    parts = _FLAG.fullmatch(flag)
    return parts["name"] if parts else flag


def python_of(flag: str) -> str:
    """The interpreter that a value of `--backend` runs under. A user's own backend need not exist yet."""
    parts = _FLAG.fullmatch(flag)
    if parts and parts["python"]:
        return interpreter(parts["python"])
    if parts and parts["name"] not in BUILT_IN:
        return sys.executable
    return _resolve(flag, Timeouts(), cuda=False).python or sys.executable


def files_imported_by(flag: str, timeouts: Timeouts) -> list[str]:
    """The file of every module in a process that has loaded this backend. Raises InputError if it cannot load."""
    backend = _resolve(flag, timeouts, cuda=False)
    backend.require_present()
    with suppress(ChildFailedError):  # a backend that loads and cannot draw gets its verdict from the checks
        return ask_new_child(backend.python, _CHILD, ListModules(backend.name, draws=True), timeouts).files
    try:
        return ask_new_child(backend.python, _CHILD, ListModules(backend.name, draws=False), timeouts).files
    except ChildFailedError as error:
        raise InputError(f"cannot load backend {quote(backend.name)}: {_cause_of(error)}") from None


def _cause_of(error: ChildFailedError) -> str:
    """An interpreter that exits before it can reply says why in its last line of output."""
    outcome = error.outcome
    if error.child_is_lost and outcome.output and outcome.verdict == "failed":
        return outcome.output.splitlines()[-1][:300]
    return outcome.reason
