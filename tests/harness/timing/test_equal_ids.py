"""Native writes int32 ids exactly where every peer that it is compared with does."""

import sys

import pytest

import hopbench as hb
from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.base import capabilities_of
from hopbench.backends.registry import backend_class
from hopbench.timing.interleave import plan_waves
from hopbench.timing.matrix import Matrix
from hopbench.timing.planning import plan_cells


def planned(backend_flags, **flags):
    matrix = Matrix(graphs=("tiny",), **{"levels": ("sampler",)} | flags)
    names = {flag: flag.partition("=")[0] for flag in ("native", *backend_flags)}
    backends = [
        BackendInfo(flag, flag, name, sys.executable, capabilities_of(backend_class(name)))
        for flag, name in names.items()
    ]
    return list(plan_cells(matrix, "tiny", matrix.load_graphs()["tiny"], backends))


@pytest.mark.parametrize(
    ("backends", "flags", "frontiers"),
    [
        (["pyg-lib", "dgl", "graphbolt"], {}, {"all"}),
        (["dgl", "graphbolt"], {"threads": (1, 2)}, set()),  # DGL has int64 on two threads
        (["graphbolt"], {"threads": (1, 2)}, {"all"}),
        (["dgl"], {"defaults": True}, set()),
        (["dgl==1.1.3"], {}, set()),
        ([], {}, set()),
        ([], {"int32_ids": True}, {"new"}),
    ],
)
def test_where_native_gets_int32(backends, flags, frontiers):
    cells = planned(backends, **flags)
    expected = [cell for cell in cells if cell.backend == "native" and cell.frontier in frontiers]
    assert [cell for cell in cells if cell.spec.id_dtype == "int32"] == expected
    assert bool(expected) == bool(frontiers)


def test_it_still_takes_turns_with_its_rivals():
    cells = planned(
        ["graphbolt"], levels=("loader",), workers=(1, 2, 3, 4), start_methods=("fork",), frontiers=("all",)
    )
    assert [len(wave) for wave in plan_waves(cells)] == [6, 2]


def test_the_flag_cannot_lighten_native_alone():
    with pytest.raises(hb.InputError, match="less work than pyg-lib"):
        planned(["pyg-lib"], int32_ids=True)
