"""A contender: a backend as the parent knows it, with the interpreter that runs it."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hopbench.backends.base import lacking, lacking_at
from hopbench.backends.environments import PEERS, home_of, install_command
from hopbench.backends.registry import BUILT_IN, backend_class, locate
from hopbench.errors import InputError, listing, quote
from hopbench.processes.namespaces import no_namespace
from hopbench.processes.supervisor import Patience
from hopbench.ranks.group import Group
from hopbench.records.identity import REPLICATED
from hopbench.running.child import describe
from hopbench.running.environment import ask_child
from hopbench.running.interpreters import default_python, interpreter
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.spec import ABILITIES, NOT_ACROSS_PARTS

# NAME[@LABEL][=PYTHON]. A file's path may hold either sign, so its class is looked for first.
_FLAG = re.compile(r"(?P<name>.*?\.py:\w+|[^@=]*)(@(?P<label>[^=]+))?(=(?P<python>.+))?", re.DOTALL)
# A peer allocates every batch anew, and can spend half its time on page faults. With these, glibc asks for huge pages,
# and keeps what is freed.
_ALLOCATOR = f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"


@dataclass(frozen=True)
class Contender:
    label: str  # its name in tables and records
    flag: str  # how `--backend` names it
    name: str  # how `get_backend` names it
    python: str
    frontiers: list[str]
    start_methods: list[str]
    typed: bool
    abilities: list[str]
    placements: list[str]
    gpu_abilities: list[str]
    partitions: list[str]
    private_network: bool
    our_loader: bool
    excuses: dict[str, tuple[str, str]]  # by check: the kind of finding that a failure is, and why
    absent: str | None = None  # why it cannot run at all, with the remedy

    def variables(self, tuned: bool) -> dict[str, str]:
        """The remedies that its process must start with. The user's own settings come last, and so win."""
        if not tuned or home_of(self.name) not in PEERS:
            return {}
        return {"GLIBC_TUNABLES": ":".join(filter(None, (_ALLOCATOR, os.environ.get("GLIBC_TUNABLES"))))}

    def lacks(
        self,
        *,
        frontier: str | None = None,
        start_method: str | None = None,
        typed: bool = False,
        needs: Collection[str] = (),
        placement: str = "cpu",
        partition: str = REPLICATED,
    ) -> str | None:
        """What it cannot do of this, or None. A frontier rule of None stands for any."""
        if self.absent:
            return self.absent
        if partition not in self.partitions:
            only = "only whole graphs" if self.partitions == [REPLICATED] else f"only --partition {self.partitions[0]}"
            return f"{self.label} takes {only}"
        if self.private_network:
            is_spread = Group.current().size > 1
            if reason := f"{self.label} runs only on a private network" if is_spread else no_namespace(network=True):
                return reason
        if reason := self._lacks_across_parts(start_method, needs, placement) if partition != REPLICATED else None:
            return reason
        if ability := lacking_at(self, placement, needs):
            return f"{self.label} has no {ability}"
        if frontier and frontier not in self.frontiers:
            return f"{self.label} has no frontier rule {quote(frontier)}, only {listing(self.frontiers)}"
        if start_method and start_method not in self.start_methods:
            return f"{self.label} has no start method {quote(start_method)}"
        return f"{self.label} has no typed graphs" if typed and not self.typed else None

    def _lacks_across_parts(self, start_method: str | None, needs: Collection[str], placement: str) -> str | None:
        if self.private_network:  # it has parts and workers of its own
            return None
        if ability := lacking(set(ABILITIES) - set(NOT_ACROSS_PARTS), needs):
            return f"{self.label} has no {ability} across parts"
        if PLACEMENTS[placement].samples_on_gpu:
            return "parts are sampled on the CPU"
        return f"{self.label}'s workers are threads across parts" if start_method not in (None, "thread") else None


def resolve_all(flags: Sequence[str], patience: Patience, placements: Sequence[str] = ()) -> dict[str, Contender]:
    """The contenders for the values of `--backend`, by label. Namesakes are told apart by their environments.

    If one of `placements` has a GPU, a peer's CUDA build is taken where it is installed.
    """
    cuda = any(PLACEMENTS[name].uses_gpu for name in placements)
    found = [_resolve(flag, patience, cuda) for flag in flags]
    namesakes = Counter(each.label for each in found)
    contenders = {}
    for each in found:
        if namesakes[each.label] > 1 and "@" not in each.label and each.flag != each.name:
            label = f"@{Path(each.python).parent.parent.name.replace('=', '-')}"
            each = replace(each, label=each.label + label, flag=each.name + label + each.flag[len(each.name) :])
        if each.label in contenders:
            raise InputError(f"two backends are called {quote(each.label)}: label each, as in {each.name}@old=PYTHON")
        contenders[each.label] = each
    return contenders


def _resolve(flag: str, patience: Patience, cuda: bool) -> Contender:
    if not (parts := _FLAG.fullmatch(flag)):
        raise InputError(f"cannot read --backend {quote(flag)}: write NAME, NAME=PYTHON or NAME@LABEL=PYTHON")
    name, given = parts["name"], parts["python"]
    place, class_name = locate(name)
    label = (class_name if isinstance(place, Path) else name) + (f"@{parts['label']}" if parts["label"] else "")
    python = interpreter(given) if given else default_python(name, cuda)
    if name in BUILT_IN and not given:
        absent = None if python else f"{name} is not installed: run `{install_command(name)}`"
        return Contender(label, flag, name, python or "", absent=absent, **describe(backend_class(name)))
    assert python
    # A user's file may crash as it is imported, and an interpreter may be none, so a child is asked.
    reply = ask_child(python, {"do": "describe", "backend": name}, patience)
    if "error" not in reply:
        return Contender(label, flag, name, python, **reply["described"])
    if home_of(name) in PEERS and "No module named" in reply["error"]:
        absent = f"{given} lacks {name} ({reply['error']}): name another interpreter, or run `{install_command(name)}`"
        return Contender(label, flag, name, python, absent=absent, **describe(backend_class(name)))
    needs = f". {given} must be Python 3.10 or later, with NumPy and torch" if given else ""
    raise InputError(f"cannot load backend {quote(name)}: {reply['error']}{needs}")
