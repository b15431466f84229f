"""Looks up the pinned environments that the frameworks declare: which one runs a backend, and whether it is installed.

A peer is a third-party backend that `hopbench peers install` provides, and that hopbench is compared with.
"""

from collections.abc import Collection

from hopbench.backends.framework import Environment
from hopbench.backends.registry import BUILT_IN, FRAMEWORKS, OPTIONAL
from hopsampler.errors import one_of

# CPU builds come before CUDA builds, and optional environments last.
ENVIRONMENTS = tuple(
    sorted(
        (environment for framework in FRAMEWORKS for environment in framework.environments),
        key=lambda environment: (environment.optional, environment.cuda),
    )
)
PEERS = tuple(
    dict.fromkeys(name for environment in ENVIRONMENTS if not environment.optional for name in environment.backends)
)
# The names that select an environment.
ENVIRONMENT_NAMES = tuple(dict.fromkeys([*PEERS, *(environment.name for environment in ENVIRONMENTS)]))


def select_environments(names: list[str], cuda: bool | None) -> list[Environment]:
    """The environments that have these names or hold these backends. With no names, those of all the peers.

    `cuda` chooses between the peers' CPU and CUDA builds. None takes both, and the optional environments too.
    """
    for name in names:
        one_of("peer", name, ENVIRONMENT_NAMES)
    return [environment for environment in ENVIRONMENTS if _is_selected(environment, names, cuda)]


def _is_selected(environment: Environment, names: list[str], cuda: bool | None) -> bool:
    if (environment.cuda or environment.optional) and environment.name in names:
        return True  # its exact name overrides `cuda`
    if cuda is not None and (environment.optional or environment.cuda != cuda):
        return False
    aliases = {environment.name.removesuffix("-cuda"), *environment.backends}
    return not names or not aliases.isdisjoint(names)


def peer_of(backend: str) -> str:
    """The peer that a backend is installed with. For most backends, that is the backend itself."""
    if backend in BUILT_IN:
        return BUILT_IN[backend].installed_with or backend
    return backend


def installed_for(backend: str, cuda: bool = False) -> Environment | None:
    """The installed environment that runs a backend. If both builds are installed, `cuda` chooses."""
    peer = peer_of(backend)
    installed = [environment for environment in ENVIRONMENTS if peer in environment.backends and environment.python]
    return max(installed, key=lambda environment: environment.cuda == cuda, default=None)


def is_peer(backend: str) -> bool:
    """Whether it is a third party's backend that `hopbench peers install` provides, by default or on request."""
    return peer_of(backend) in PEERS or (backend in OPTIONAL and not BUILT_IN[backend].is_drop_in)


def install_command(backend: str) -> str:
    return f"hopbench peers install {peer_of(backend)}"


def left_out(backends: Collection[str]) -> list[str]:
    """A note about the peers that are not among `backends`, or no note if they all are."""
    absent = [name for name in PEERS if name not in backends]
    if not absent:
        return []
    return [f"left out: {', '.join(absent)}. To compare with them: hopbench peers install"]
