"""What the page says of each backend: what it is, and what tuning changes."""

from collections.abc import Sequence
from typing import Any

from hopbench.backends.environments import is_peer
from hopbench.backends.registry import BUILT_IN, FRAMEWORKS, OURS
from hopbench.report.terminal import printable

_FRAMEWORK_TITLES = {
    backend.name: "hopbench" if backend.is_drop_in else framework.title
    for framework in FRAMEWORKS
    for backend in framework.backends
}


def tuning_text(label: str) -> str | None:
    """What a tuned run of this backend changes, or None if that is nothing or is unknown."""
    name = label.partition("@")[0]
    changes = [BUILT_IN[name].tuning] if name in BUILT_IN else []
    if is_peer(name):
        changes.append("glibc's allocator keeps freed memory and uses huge pages")
    return "; ".join(filter(None, changes)) or None


def backend_data(labels: Sequence[str]) -> list[dict[str, Any]]:
    """Built-in backends come first. A label such as `dgl@1.1.3` is a variant in the family `dgl`."""
    present = dict.fromkeys(label.partition("@")[0] for label in labels)
    families = [family for family in dict.fromkeys([*BUILT_IN, *present]) if family in present]
    backends = []
    for label in sorted(labels, key=lambda label: ("@" in label, families.index(label.partition("@")[0]))):
        family = label.partition("@")[0]
        backends.append(
            {
                "name": printable(label),
                "family": printable(family),
                "color": families.index(family),
                "framework": _FRAMEWORK_TITLES.get(family, "Other"),
                "summary": BUILT_IN[family].summary if family in BUILT_IN else "A backend from outside hopbench",
                "ours": family in OURS,
                "tuning": tuning_text(label),
            }
        )
    return backends
