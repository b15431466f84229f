"""Batches stay valid while they are held, and slots and descriptors stay bounded."""

import gc
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import hopbench as hb
from hopsampler.loading.workers import shared_slots
from hopsampler.loading.workers.process_worker import MAX_HELD_SLOTS
from hopsampler.system.process_tree import ProcessTree
from support import transforms
from support.graphs import fingerprint, star
from support.processes import python


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def mapped_slots():
    return len(
        {line.split()[4] for line in Path("/proc/self/maps").read_text().splitlines() if "hopbench-slot" in line}
    )


def forked(graph, seeds, batch_size, **options):
    options = {"num_workers": 2, "start_method": "fork", **options}
    return hb.Loader(hb.NeighborSampler(graph, [10, 10]), seeds, batch_size, **options)


@pytest.fixture(autouse=True)
def _no_garbage_from_other_tests(tiny):
    gc.collect()


def test_hundreds_of_held_batches_stay_right_and_cost_no_descriptors(tiny):
    expected = [fingerprint(batch) for batch in forked(tiny, range(2000), 4, num_workers=0)]
    before = descriptors()
    with forked(tiny, range(2000), 4) as loader:
        batches = list(loader)
        assert descriptors() - before < 40
        assert mapped_slots() <= 2 * (2 + MAX_HELD_SLOTS)
    assert [fingerprint(batch) for batch in batches] == expected
    del batches
    assert (descriptors(), mapped_slots()) == (before, 0)


@pytest.mark.parametrize("start_method", ["fork", "thread"])
def test_a_view_holds_its_memory(tiny, start_method):
    with forked(tiny, range(2000), 100, start_method=start_method) as loader:
        held = [(view := batch.edge[1:].numpy()[::2], view.copy()) for _ in range(2) for batch in loader]
    assert all(np.array_equal(view, copy) for view, copy in held)


def test_a_worker_may_keep_its_batches(tiny):
    with forked(tiny, range(2000), 100, worker_transform=transforms.keep_batches) as loader:
        assert all(loader)


def test_changing_a_batch_changes_nothing_else(tiny):
    with forked(tiny, range(200), 20) as loader:
        for batch in loader:
            for tensor in (batch.node, batch.edge, batch.x):
                tensor.fill_(-1)
        assert hb.check_epoch(tiny, loader.sampler.spec, range(200), loader, 20) == []


def test_slots_grow_to_fit():
    sampler, seeds = hb.NeighborSampler(star(300_000), [-1]), [1] * 5 + [0] + [1] * 5 + [0]
    with hb.Loader(sampler, seeds, 1, num_workers=1, start_method="fork") as loader:
        assert hb.check_epoch(sampler.graph, sampler.spec, seeds, loader, 1) == []


def test_200_epochs_use_flat_memory(tiny):
    before, usage = descriptors(), []
    with forked(tiny, range(400), 100) as loader:
        for number in range(200):
            for _batch in loader:
                pass
            if number in (20, 199):
                usage.append(ProcessTree(loader.worker_pids[0]).usage())
                assert mapped_slots() <= 2 * 3
    del _batch
    assert usage[1].descriptors == usage[0].descriptors
    assert usage[1].shared < 1.2 * usage[0].shared
    assert usage[1].private < usage[0].private + 8e6
    assert (descriptors(), mapped_slots()) == (before, 0)


def test_prefetch_is_bounded(tiny):
    made = []
    with forked(tiny, range(2000), 10, start_method="thread", prefetch=3, worker_transform=made.append) as loader:
        for number, _ in enumerate(loader, 1):
            assert len(made) <= number + 2 * 3


def test_a_batch_too_large_for_a_slot_is_an_error():
    sampler = hb.NeighborSampler(star(2), [2**31 - 1], replace=True)
    with pytest.raises(hb.ResourceError, match="smaller fanouts"):
        list(hb.Loader(sampler, [0] * 1000, num_workers=1, start_method="fork"))


def slot_files(loader):
    """Where the slots are that the first worker has mapped. A fork also has those of earlier tests' batches."""
    inodes = {str(os.fstat(slot.file.fileno()).st_ino) for slot in shared_slots._live_slots() if not slot.file.closed}
    lines = Path(f"/proc/{loader.worker_pids[0]}/maps").read_text().splitlines()
    own = [line for line in lines if line.split()[4] in inodes]
    return {"memory" if "memfd" in line else "disk" for line in own if "hopbench-slot" in line or "/#" in line}


@pytest.fixture
def short_of_memory(monkeypatch):
    monkeypatch.setattr("hopsampler.loading.workers.shared_slots.available_memory", lambda: 1_000_000)
    monkeypatch.setattr("hopsampler.loading.workers.shared_slots._UNCHECKED_GROWTH_BYTES", 0)


@pytest.mark.usefixtures("short_of_memory")
def test_short_of_memory_it_goes_on_through_files_and_says_so_once(tiny):
    plain = forked(tiny, range(2000), 200, num_workers=0)
    with forked(tiny, range(2000), 200) as loader, pytest.warns(hb.HopbenchWarning) as warned:  # noqa: PT031
        for _ in range(2):
            assert list(map(fingerprint, loader)) == list(map(fingerprint, plain))
        assert slot_files(loader) == {"disk"}
    (notice,) = [str(each.message) for each in warned if each.category is hb.HopbenchWarning]
    assert "1.0 MB is available), so this loader now prefetches one batch per worker, and passes" in notice


@pytest.mark.usefixtures("short_of_memory")
@pytest.mark.parametrize(
    ("lacking", "message"),
    [("runner.disk_folder", "1.0 MB is available"), ("workers.shared_slots.has_room", "so is the disk")],
)
def test_short_of_disk_too_it_is_an_error(tiny, monkeypatch, lacking, message):
    monkeypatch.setattr(f"hopsampler.loading.{lacking}", lambda *_: None)
    with pytest.warns(hb.HopbenchWarning), pytest.raises(hb.ResourceError, match=f"{message}.*fewer workers"):
        list(forked(tiny, range(2000), 200))


def test_a_worker_that_is_killed_for_memory_makes_the_loader_use_less(tiny, monkeypatch):
    with forked(tiny, range(2000), 100) as loader:
        list(loader)
        assert slot_files(loader) == {"memory"}
        monkeypatch.setattr("hopsampler.system.exit_status.out_of_memory_kills", lambda: 2**62)
        os.kill(loader.worker_pids[0], signal.SIGKILL)
        with pytest.warns(hb.HopbenchWarning, match="ran out of memory.*prefetches one batch"):
            assert hb.check_epoch(tiny, loader.sampler.spec, range(2000), loader, 100) == []
        assert slot_files(loader) == {"disk"}


def test_a_graph_with_no_room_for_a_shared_copy_goes_to_a_file(monkeypatch):
    graph = star(1000)
    monkeypatch.setattr("hopsampler.system.limits._ALWAYS_GRANTED", 0)
    monkeypatch.setattr("hopsampler.system.limits.available_memory", lambda: 100)
    with pytest.warns(hb.HopbenchWarning, match="map this graph from an unnamed file"):
        handle = graph.handle()
    assert "memfd" not in os.readlink(f"/proc/self/fd/{handle.descriptor}")
    assert hb.Graph.from_handle(handle).num_edges == 1000


def test_shortages_of_space_and_descriptors_are_errors(tmp_path):
    code = """
        import os, resource, psutil
        import hopbench as hb
        sampler = hb.NeighborSampler(hb.load_graph("tiny"), [-1, -1])
        sampler.sample([0])
        for name, limit in ((resource.RLIMIT_FSIZE, 50_000), *((resource.RLIMIT_NOFILE, n) for n in range(8, 30))):
            old = resource.getrlimit(name)
            resource.setrlimit(name, (limit, old[1]))
            try:
                print(len(list(hb.Loader(sampler, range(2000), 200, num_workers=2, start_method="fork"))))
            except hb.HopbenchError as error:
                print(type(error).__name__)
            resource.setrlimit(name, old)
        print(len(psutil.Process().children()))
    """
    done = python(tmp_path, code)
    assert done.stdout.split() == ["ResourceError"] * 23 + ["0"], done.stderr


def test_a_batch_stays_valid_in_a_child_that_the_user_forked(tiny):
    with forked(tiny, range(2000), 100) as loader:
        batches = iter(loader)
        batch = next(batches)
        expected, (reading, writing) = fingerprint(batch), os.pipe()
        if not (pid := os.fork()):
            try:
                os.read(reading, 1)
                os._exit(int(fingerprint(batch) != expected))
            finally:
                os._exit(2)  # the child must never return into pytest
        try:
            del batch
            for first, later in zip(range(100, 2000, 100), batches, strict=True):
                assert hb.check_batch(tiny, loader.sampler.spec, range(first, first + 100), later) == []
        finally:
            os.write(writing, b"!")
            status = os.waitpid(pid, 0)[1]
            os.close(reading)
            os.close(writing)
        assert status == 0


def test_batches_of_closed_loaders_cost_no_descriptors(tiny):
    before, batches = descriptors(), []
    for _ in range(3):
        with forked(tiny, range(8), 4) as loader:
            batches += loader
    assert (descriptors(), len(batches)) == (before, 6)


def test_workers_need_no_memfd_create_which_conda_pythons_lack(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with forked(star(3), [0, 1], 1) as loader:
        assert [len(batch.edge) for batch in loader] == [3, 0]
