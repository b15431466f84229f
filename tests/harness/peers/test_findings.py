"""What `hopbench check` finds in the pinned peers, which is what docs/reference/peers.md lists."""

import re

import pytest

from hopbench.conformance.suite import CHECKS
from support.commands import side_by_side
from support.paths import ROOT
from support.quick_mode import QUICK

pytestmark = pytest.mark.peers

BAD_IDS = {"huge-id", "id-past-end", "negative-id"}
DEFECTS = {
    "native": set(),
    "pyg-lib": {
        "repeated-seeds",
        "hubs",
        "hubs-replace",
        "joint",
        "joint-replace",
        "wide-fanouts",
        "threaded-typed",
        "zero-weights",
        "time-bound",
        "walk-bad-id",
        *BAD_IDS,
    },
    "torch-sparse": {
        "neighbours",
        "subsets",
        "later-hops",
        "typed-draws",
        "threaded-draws",
        "threaded-typed",
        "late-rows",
        "deep-hops",
        *BAD_IDS,
    },
    "dgl": {
        "workers-fork",
        "epochs-fork",
        "source-types",
        "int32-ids",
        "excluded-fanout",
        "labor-workers",
        "labor-bad-id",
        "walk-zero-weights",
        "walk-workers",
        *BAD_IDS,
    },
    "graphbolt": {"workers-fork", "no-edges", "sink-types", "excluded-fanout"},
    "torch-cluster": {"node2vec-draws", "walk-workers", "walk-bad-id"},
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    # A peer's spawned workers take seconds to start, and each start method is run in test_adapters.py.
    # Native gets just those checks, since `make test` runs all its others.
    slow = [check.name for check in CHECKS if check.name.endswith(("-spawn", "-forkserver"))]
    quick = [check.name for check in CHECKS if check.name not in slow]
    chosen = {name: slow if name == "native" else quick for name in reversed(DEFECTS)}
    if QUICK:
        others = {"repeated-seeds", "worker-counts", "neighbours"}
        chosen = {name: sorted(DEFECTS[name] | others) if DEFECTS[name] else slow[:2] for name in chosen}
    commands = [["check", f"--backend={name}", f"--check={','.join(own)}"] for name, own in chosen.items()]
    return {(cell["backend"], cell["check"]): cell for cell in side_by_side(commands, tmp_path_factory.mktemp("check"))}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("backend", DEFECTS)
def test_exactly_the_known_defects_are_found(found, backend):
    defects = {check for (name, check), cell in found.items() if name == backend and cell["finding"] == "defect"}
    # It is a matter of luck whether reading next to an array ends in an error, and whether two threads race.
    luck = {"id-past-end", "negative-id", *["threaded-typed"] * (backend == "pyg-lib")}
    assert defects - luck == DEFECTS[backend] - luck


def test_native_passes_with_spawned_workers(found):
    assert {cell["verdict"] for (name, _), cell in found.items() if name == "native"} == {"ok"}


@pytest.mark.parametrize(
    ("backend", "check", "shown"),
    [
        ("torch-sparse", "neighbours", r"3 in-edges; fanouts 1 \| neighbor 3 of 3 .* \| 0% \(0 of"),
        ("pyg-lib", "hubs", r"40,000 in-edges.* \| the first half .* \| 6[01](\.\d+)?%"),
        ("pyg-lib", "repeated-seeds", r"seeds 0 0.* \| edge 0>0 is not in the graph"),
        ("pyg-lib", "zero-weights", r"weights 0;.* \| no edge of weight 0 \| edge 1>0"),
        ("dgl", "int32-ids", r"int32 ids; 2 threads \| every id in range"),
        ("dgl", "excluded-fanout", "1 edges, not 2"),
        ("dgl", "workers-fork", "share 10 of their 10 edges"),
        ("dgl", "epochs-fork", "share 10 of their 10 edges"),
        ("graphbolt", "workers-fork", "share 10 of their 10 edges"),
        ("dgl", "walk-zero-weights", "which is not in the graph"),
        ("torch-cluster", "node2vec-draws", r"p=4; q=0.25 \| node 0 in 4.762% of the steps after 0>1 \| 3\d"),
        *((name, "huge-id", "seeds 1000000000.*SIGSEGV") for name in ("pyg-lib", "torch-sparse", "dgl")),
    ],
)
def test_a_finding_shows_its_input_and_what_came(found, backend, check, shown):
    assert re.search(shown, " | ".join(found[backend, check][field] for field in ("input", "expected", "got")))


def test_every_defect_has_a_known_cause(found):
    causes = {key: cell["diagnosis"]["cause"] for key, cell in found.items() if cell["finding"] == "defect"}
    assert (causes["dgl", "workers-fork"], causes["pyg-lib", "hubs"]) == ("shared-stream", "biased-draws")
    assert causes["pyg-lib", "huge-id"] == "unchecked-ids"
    assert causes["torch-cluster", "walk-workers"] == "shared-stream"
    assert causes["pyg-lib", "walk-bad-id"] == "unchecked-ids"
    assert "unknown" not in {cause for key, cause in causes.items() if found[key]["verdict"] == "wrong"}


def test_what_was_never_promised_is_no_defect(found):
    assert found["dgl", "repeated-seeds"]["finding"] == "difference"
    assert {found[name, "worker-counts"]["finding"] for name in ("pyg-lib", "torch-sparse", "dgl", "graphbolt")} == {
        "unpromised"
    }


def test_the_docs_give_a_command_for_each_defect():
    page = (ROOT / "docs" / "reference" / "peers.md").read_text()
    listed = {name: set() for name in DEFECTS}
    for name, checks in re.findall(r"hopbench check --backend (?!dgf)([\w-]+) --check ([\w,-]+)", page):
        listed[name] |= BAD_IDS if checks == "bad-ids" else set(checks.split(","))
    assert listed == DEFECTS
