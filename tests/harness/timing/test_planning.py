import shlex
from dataclasses import replace

import numpy as np
import pytest

import hopbench as hb
from hopbench.backends import gpu
from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.base import capabilities_of
from hopbench.conformance.known_defects import recall, remember
from hopbench.conformance.suite import CHECKS
from hopbench.schema.record import Record
from hopbench.schema.results import TimingResult
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing import interleave
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.timing.interleave import plan_waves, run_wave
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run
from hopsampler.system.resource_usage import Usage
from support.commands import FAULTY
from support.results import CELL


def planned(**fields):
    return Run(Matrix(**{"graphs": ("tiny",), "backends": ("native",), **fields}), Record({}))


def test_start_methods_multiply_only_cells_with_workers():
    cells = planned(workers=(0, 1, 2), start_methods=("fork", "spawn")).cells
    assert [(cell.level, cell.workers, cell.start_method) for cell in cells] == [
        ("sampler", 0, None),
        ("loader", 0, None),
        *(("loader", workers, method) for workers in (1, 2) for method in ("fork", "spawn")),
    ]


def test_the_default_matrix_has_a_homogeneous_and_a_typed_graph():
    assert {loaded.graph.typed for loaded in Matrix.from_flags(None, {}, {"scale": 0.001}).load_graphs().values()} == {
        False,
        True,
    }


def test_what_a_backend_lacks_is_skipped_with_the_reason(tmp_path):
    run = planned(graphs=("mag-like@0.001",), backends=(f"{FAULTY}:ForkOnly",), start_methods=("spawn",), workers=(1,))
    results = list(run.results(tmp_path / "record.json", print))
    assert [(result.verdict, result.reason) for result in results] == [
        ("skipped", "ForkOnly has no heterogeneous graphs"),
        ("skipped", "ForkOnly has no start method 'spawn'"),
    ]


def test_with_no_gpu_its_cells_are_skipped_and_none_runs_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "has_driver", lambda: False)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    names = ("cpu-to-cuda", "pinned", "cuda-graph", "cuda")
    results = list(planned(placements=names).results(tmp_path / "record.json", print))
    assert {(result.verdict, result.reason) for result in results} == {("skipped", "no CUDA device")}
    assert {result.cell.placement for result in results} == set(names)
    assert all(f"--placement={result.cell.placement}" in shlex.split(result.rerun) for result in results)


@pytest.mark.parametrize(
    ("placement", "fields", "setups"),
    [
        ("cuda", {}, [(0, None), (2, "thread")]),
        ("cuda", {"workers": (2,), "start_methods": ("fork",)}, [(2, "fork")]),
        ("cpu-to-cuda", {"start_methods": ("fork", "thread")}, [(0, None), (2, "fork"), (2, "thread")]),
    ],
)
def test_a_gpu_samples_with_processes_only_where_nothing_else_is_asked(monkeypatch, placement, fields, setups):
    monkeypatch.setattr(gpu, "has_driver", lambda: True)
    cells = planned(placements=(placement,), levels=("loader",), **fields).cells
    assert [(cell.workers, cell.start_method) for cell in cells] == setups


def test_the_baseline_joins_where_a_gpu_samples_and_no_backend_is_named():
    def has_baseline(**flags):
        return "plain-torch" in Matrix.from_flags(None, {}, flags).backends

    assert has_baseline(placements=("cuda",))
    assert not has_baseline(placements=("cpu-to-cuda",))
    assert not has_baseline(placements=("cuda",), backends=("native",))


def test_an_absent_peer_costs_one_cell_a_graph():
    cells = planned(backends=Matrix().backends).cells
    assert [cell.backend for cell in cells if cell.backend != "native"] == list(Matrix().backends[1:])
    assert {cell.frontier for cell in cells if cell.backend == "native"} == {"new"}


def test_flags_override_a_preset():
    matrix = Matrix.from_flags("quick", {}, {"rounds": 9})
    assert (matrix.start_methods, matrix.rounds) == (("fork",), 9)


@pytest.mark.parametrize(("given", "used"), [((None, 5), (5, 5)), ((900, None), (900, 900)), ((2, 7), (2, 7))])
def test_a_limit_or_a_deadline_that_was_given_holds(given, used):
    assert Timeouts.of(*given) == Timeouts(*used)


@pytest.mark.parametrize(
    "damage", [{"graphs": 3}, {"graphs": []}, {"workers": []}, {"backends": [1]}, {"scale": "x"}, {"fanouts": "a"}]
)
def test_a_damaged_matrix_is_bad_input(damage):
    with pytest.raises(hb.InputError):
        Run(Matrix.from_json({"graphs": ["tiny"], **damage}), Record({}))


def test_a_changed_graph_is_not_resumed(tmp_path):
    (path := tmp_path / "edges").write_text("1 2\n2 3\n")
    matrix = Matrix(graphs=(str(path),), backends=("native",))
    record = Record({}, [TimingResult(cell=Run(matrix, Record({})).cells[0], verdict="ok", reason="")])
    assert len(Run(matrix, record).remaining) == 5
    path.write_text("1 2\n3 2\n")
    with pytest.raises(hb.InputError, match="has changed"):
        Run(matrix, record)


@pytest.mark.parametrize(("batch_size", "shape", "shared"), [(100, (8, 100), 8), (900, (8, 900), 8), (4, (8, 4), 0),
                                                             (10**13, (8, 2000), 8)])  # fmt: skip
def test_an_epoch_has_full_batches_of_distinct_seeds(tiny, batch_size, shape, shared):
    epoch = epoch_seeds(tiny, replace(CELL, batch_size=batch_size))
    rows = np.stack([seeds.lists[0] for seeds in epoch.batches()])
    assert (rows.shape, epoch.shared) == (shape, shared)
    assert {len(set(row)) for row in rows.tolist()} == {shape[1]}
    assert (rows[:, :shared] == rows[0, :shared]).all()
    assert len(set(rows[:, shared])) > 1


def test_native_runs_under_each_frontier_rule_that_a_backend_has():
    cells = planned(backends=("native", f"{FAULTY}:ForkOnly"), levels=("sampler",)).cells
    assert [(cell.frontier, cell.backend) for cell in cells] == [
        ("new", "native"),
        ("all", "native"),
        ("all", "ForkOnly"),
    ]


def test_rivals_share_a_wave():
    cells = [replace(CELL, workers=workers, backend=name) for workers in range(3) for name in "abc"]
    assert [len(wave) for wave in plan_waves([*cells, replace(CELL, graph="other")])] == [6, 3, 1]


class Logged:
    """Stands in for a cell's runner, to show the order of its steps."""

    interpreted = with_floor = False

    def __init__(self, name, log):
        self.cell, self.samples, self.usage, self._log = replace(CELL, backend=name), [], Usage(), log

    def launch(self):
        pass

    await_imports = begin_check = launch

    def start(self):
        self.usage = Usage(private=10**9)
        self._log.append(f"+{self.cell.backend}")

    def time(self, seconds):
        self._log.append(self.cell.backend)

    def finish(self):
        return TimingResult(cell=self.cell, verdict="ok", reason="")

    def close(self):
        pass


@pytest.mark.parametrize(
    ("memory", "order", "names"),
    [(10**11, "+A+BABBAABBA", 1), (10**9, "+AAAAA+BBBBB", 2), (3 * 10**9, "+AAAAA+BBBBB", 2)],
)
def test_rounds_interleave_as_memory_allows(monkeypatch, memory, order, names):
    monkeypatch.setattr(interleave, "available_memory", lambda: memory)
    log = []
    results = [result for _, result in run_wave([Logged("A", log), Logged("B", log)], 4, 1.0, lambda *_: None)]
    assert ("".join(log), len({result.wave for result in results})) == (order, names)


def test_a_rerun_command_quotes_users_text():
    command = replace(CELL, graph="-a b;$(x).csv", fanouts=(-1, 2)).rerun("native", ())
    assert {"--graph=-a b;$(x).csv", "--fanouts=-1,2"} <= set(shlex.split(command))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
        ("1 +", "SyntaxError"),
        ("Mine = 3", "not a subclass"),
        ("import hopbench\nclass Mine(hopbench.Backend): unpromised = {'hub': ''}", "'hub', which is no check"),
    ],
)
def test_a_backend_file_that_cannot_load_is_bad_input(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(hb.InputError, match=message):
        planned(backends=(f"{tmp_path}/mine.py:Mine",))


def test_a_label_is_not_resumed_with_another_interpreter():
    earlier = TimingResult(cell=planned().cells[0], verdict="ok", reason="", backend_flag="native=old/bin/python")
    with pytest.raises(hb.InputError, match="give native another label"):
        Run(Matrix(graphs=("tiny",), backends=("native",)), Record({}, [earlier]))


def test_only_a_whole_check_of_the_same_file_counts_as_clean(tmp_path):
    (path := tmp_path / "mine.py").write_text("one")
    mine = BackendInfo("Mine", "", f"{path}:Mine", "python", capabilities_of(hb.Backend))
    for check in CHECKS:
        assert recall(mine, {}) is None
        remember(mine, {}, check.name, defect=False)
    assert recall(mine, {}) == []
    remember(mine, {}, "hubs", defect=True)
    assert recall(mine, {}) == ["hubs"]
    path.write_text("two")
    assert recall(mine, {}) is None
