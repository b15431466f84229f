"""What the names given to `hopbench peers install` and `hopbench peers remove` stand for."""

import re
from collections.abc import Sequence

from hopbench.backends.environments import ENVIRONMENT_NAMES, select_environments
from hopbench.backends.framework import Installation
from hopbench.backends.registry import OPTIONAL
from hopbench.backends.releases import OVERLAYS, find_release, is_pinned
from hopbench.backends.valgrind import VALGRIND
from hopsampler.errors import InputError, one_of, quote


def to_install(names: list[str], cuda: bool) -> list[Installation]:
    """With no names, the pinned environments of all the peers."""
    return _named(names, cuda) if names else [*select_environments([], cuda)]


def to_remove(names: list[str], only_cuda: bool) -> list[Installation]:
    """With no names, everything. Unless `only_cuda` is set, a peer stands for both of its builds.

    An overlay cannot run without its base, so it is removed with it.
    """
    cuda = only_cuda or None
    targets: list[Installation] = _named(names, cuda) if names else [*select_environments([], cuda)]
    if not (names or only_cuda):
        targets.append(VALGRIND)
    dependents = [overlay for overlay in OVERLAYS if overlay.base in targets]
    return list(dict.fromkeys([*dependents, *targets]))


def _named(names: list[str], cuda: bool | None) -> list[Installation]:
    return list(dict.fromkeys(target for name in names for target in _targets_of(name, cuda)))


def _targets_of(given: str, cuda: bool | None) -> Sequence[Installation]:
    name, has_version, version = given.partition("==")
    if has_version:
        release = find_release(name, version)
        if is_pinned(release):
            return select_environments([release.environment.name], cuda)
        if cuda:
            raise InputError(f"{given} has no CUDA build: leave out --cuda")
        return [release.environment]
    if re.search(r"[=@<>]", name):
        raise InputError(f"cannot read {quote(name)}: write a release as NAME==VERSION, as `hopbench peers list` does")
    one_of("peer", name, [*ENVIRONMENT_NAMES, *OPTIONAL, VALGRIND.name])
    if name in OPTIONAL:
        if cuda:
            raise InputError(f"{name} has no CUDA build: leave out --cuda, or install its framework beside hopbench")
        return [OPTIONAL[name]]
    return [VALGRIND] if name == VALGRIND.name else select_environments([name], cuda)
