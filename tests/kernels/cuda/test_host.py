"""What the host code promises beside right batches."""

import gc
import pickle
import weakref
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import hopbench as hb
from hopkernels.cuda import gather, hop_launches, jit, output, workspace
from hopkernels.cuda.device import Device
from hopsampler.sampling import gpu_graph
from support.graphs import plain, star
from support.processes import python
from support.torch_modes import assert_trainable, in_each_mode

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")]


def noting(function, events, name):
    def noted(*arguments, **keywords):
        events.append(name)
        return function(*arguments, **keywords)

    return noted


class Reads(TorchFunctionMode):
    """Counts the calls that wait for a GPU. The interpreter's own, within a launch, are left out."""

    WAITS = ("tolist", "item", "cpu", "nonzero", "__bool__", "__int__", "__index__", "bincount", "unique")

    def __init__(self, patch):
        super().__init__()
        self._waits = []
        event = (torch.cuda if torch.cuda.is_available() else torch.cpu).Event
        patch.setattr(event, "synchronize", noting(event.synchronize, self._waits, "synchronize"))

    @property
    def count(self):
        return len(self._waits)

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        is_masked = function.__name__ == "__getitem__" and getattr(arguments[1], "dtype", None) == torch.bool
        if function.__name__ in self.WAITS or is_masked:
            self._waits.append(function.__name__)
        return function(*arguments, **(keywords or {}))


@pytest.mark.parametrize(("max_uncounted", "reads"), [(hop_launches.MAX_UNCOUNTED_EDGES, 1), (0, 3)])
def test_sizes_are_read_at_most_once_a_hop(tiny, monkeypatch, max_uncounted, reads):
    monkeypatch.setattr(hop_launches, "MAX_UNCOUNTED_EDGES", max_uncounted)
    sampler = hb.NeighborSampler(tiny, [2, -1, 2], exclude="reverse", negatives=1, device="cuda")
    with Reads(monkeypatch) as seen:
        batch = sampler.sample(hb.Links(*(ids[:2] for ids in tiny.edges())))
    assert seen.count == reads
    assert all(batch.num_sampled_edges)


def test_the_gather_is_queued_before_the_sizes_are_read(tiny, monkeypatch):
    sampler, events = hb.NeighborSampler(tiny, [3, 2], device="cuda"), []
    sampler.sample(range(40))
    for owner, name in ((gather.gather_words, "bind"), (hop_launches.HopLaunches, "read_counts")):
        monkeypatch.setattr(owner, name, noting(getattr(owner, name), events, name))
    batch = sampler.sample(range(40, 80))
    assert events == ["bind", "read_counts"]
    assert plain(batch) == plain(sampler.to("cpu").sample(range(40, 80)))


def test_a_batch_holds_little_more_memory_than_it_needs(tiny):
    sampler = hb.NeighborSampler(tiny, [3], device="cuda")
    for num_seeds in (300, 300, 2, 100):
        batch = sampler.sample(range(num_seeds))
        assert batch.x.is_contiguous()
        assert batch.x.untyped_storage().nbytes() <= 2 * (batch.x.nbytes + output.SPARE_ROWS * batch.x[0].nbytes)


def test_scratch_memory_is_kept_and_no_batch_is_made_of_it(tiny, monkeypatch):
    sampler = hb.NeighborSampler(tiny, [3, 2], disjoint=True, device="cuda")
    first = sampler.sample([1, 2, 3])
    before = plain(first)
    monkeypatch.setattr(workspace.Workspace, "_allocate", lambda *_: pytest.fail("scratch memory was allocated again"))
    sampler.sample([4, 5, 6], key=1)
    assert plain(first) == before


def test_requests_of_one_size_are_not_planned_again(tiny, monkeypatch):
    sampler = hb.NeighborSampler(tiny, [3, 2], device="cuda")
    for key in range(2):  # the first one's launches are dropped, as its scratch memory grew between them
        sampler.sample([1, 2, 3], key)
    monkeypatch.setattr(hop_launches.HopLaunches, "__init__", lambda *_: pytest.fail("the launches were planned again"))
    assert plain(sampler.sample([7, 8, 9], 5)) == plain(sampler.to("cpu").sample([7, 8, 9], 5))


@in_each_mode
@pytest.mark.parametrize("rules", [{}, {"subgraph": "induced", "disjoint": True, "weighted": True}], ids=str)
def test_what_is_kept_between_batches_does_not_depend_on_the_callers_mode(first, second, rules):
    rows = np.arange(20, dtype=np.float16).reshape(10, 2)
    graph = star(9).with_attributes(weight=np.ones(9), features=rows, edge_attrs={"w": rows[1:]})
    expected = plain(hb.NeighborSampler(graph, [2], **rules).sample([0, 1]))
    with first():
        sampler = hb.NeighborSampler(graph, [2], device="cuda", **rules)
    for mode in (first, first, second):  # the last one repeats launches that the other mode recorded
        with mode():
            batch = sampler.sample([0, 1])
        assert plain(batch) == expected
        assert batch.x.dtype == torch.float16
        if mode is nullcontext:
            assert_trainable(batch.x)


def test_uniform_work_follows_the_fanout_and_not_the_degree(sanitizer):
    if sanitizer is None:
        pytest.skip("only the interpreter counts accesses")

    def accesses(degree):
        before = sanitizer.accesses
        hb.NeighborSampler(star(degree), [10], device="cuda").sample([0])
        return sanitizer.accesses - before

    assert accesses(100_000) == accesses(1_000) > 0


def test_samplers_of_one_graph_share_its_copies_and_the_last_frees_them(tiny):
    graph = tiny.with_attributes()
    copies = lambda: [copy for key, copy in gpu_graph._copies.items() if key[0] == graph.contents.identity]  # noqa: E731
    samplers = [hb.NeighborSampler(graph, fanouts, device="cuda") for fanouts in ([2], [3, 3])]
    assert len(copies()) == 2
    samplers.append(samplers[0].to(placement="cuda-graph"))
    assert len(copies()) == 3
    features = [weakref.ref(copy.value) for copy in copies() if torch.is_tensor(copy.value)]
    samplers.clear()
    gc.collect()
    assert (copies(), [reference() for reference in features]) == ([], [None, None])


def test_a_sampler_that_is_given_only_a_card_keeps_its_placement(tiny):
    assert hb.NeighborSampler(tiny, [1], placement="pinned").to("cuda").placement == "pinned"
    assert hb.NeighborSampler(tiny, [1]).to("cuda").placement == "cuda"


def test_a_sampler_pickles_small_and_places_itself_again(tiny):
    sampler = hb.NeighborSampler(tiny, [2], placement="pinned")
    again = pickle.loads(data := pickle.dumps(sampler))
    assert (len(data) < 2000, again.placement, again.device) == (True, "pinned", "cuda:0")
    assert plain(again.sample([5])) == plain(sampler.to("cpu").sample([5]))


def test_a_graph_too_large_for_the_card_is_refused_before_anything_is_copied(tiny, monkeypatch):
    graph, copied = tiny.with_attributes(), []
    store = Device.store
    monkeypatch.setattr(
        Device, "store", lambda *arguments, **keywords: copied.append(1) or store(*arguments, **keywords)
    )
    for free, placement, fix in ((9 * tiny.num_edges, "cuda", "cuda-graph"), (1000, "cuda-graph", "pinned")):
        monkeypatch.setattr(Device, "free_bytes", lambda _, free=free: free)
        with pytest.raises(hb.InputError, match=f"needs .* free: use placement '{fix}'"):
            hb.NeighborSampler(graph, [2], placement=placement)
        assert not copied
        assert hb.NeighborSampler(graph, [2], placement=fix).placement == fix
        copied.clear()
        gc.collect()


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [("offsets", None, 10**6), ("offsets", None, -1), ("in_edges", "source", 5), ("in_edges", "edge", -1)],
)
def test_a_damaged_index_never_reaches_the_device(name, field, value):
    damaged = star(4).contents.arrays[name].copy()
    (damaged[field] if field else damaged)[1] = value
    with pytest.raises(hb.InputError, match="damaged"):
        hb.NeighborSampler(star(4).with_arrays({name: damaged}), [2], device="cuda")


def test_bad_requests_leave_the_sampler_working():
    sampler = hb.NeighborSampler(star(4), [2**31 - 1], replace=True, device="cuda")
    with pytest.raises(hb.InputError, match="seed 5 is out of range"):
        sampler.sample([5])
    for copies in (100, 10_000):
        with pytest.raises(hb.ResourceError, match="fewer seeds"):
            sampler.sample([0] * copies)
    assert sampler.sample([3]).node.tolist() == [3]
    with pytest.raises(hb.InputError, match="there is no cuda:99"):
        sampler.to("cuda:99")


def test_the_interpreter_is_announced_and_cannot_be_switched_midway(tiny, monkeypatch):
    if jit.INTERPRETED:
        with pytest.warns(hb.HopbenchWarning, match="interpreted.*no time here is a GPU's"):
            hb.NeighborSampler(tiny, [2], device="cuda")
    monkeypatch.setattr(jit, "INTERPRETED", not jit.INTERPRETED)
    with pytest.raises(hb.InputError, match="before Python starts"):
        hb.NeighborSampler(tiny, [2], device="cuda")


@pytest.mark.usefixtures("card")
def test_seeds_may_be_on_the_gpu_and_work_follows_the_current_stream(tiny):
    sampler, expected = hb.NeighborSampler(tiny, [5, 5], device="cuda"), hb.NeighborSampler(tiny, [5, 5])
    streams, seeds = [torch.cuda.Stream() for _ in range(3)], np.arange(200)
    batches = []
    for key in range(30):
        with torch.cuda.stream(streams[key % 3]):
            batches.append(sampler.sample(torch.from_numpy(seeds).cuda(), key).to("cpu"))
    assert [*map(plain, batches)] == [plain(expected.sample(seeds, key)) for key in range(30)]
    assert hb.check_batch(tiny, sampler.spec, ids := torch.arange(9).cuda(), sampler.sample(ids)) == []


@pytest.mark.usefixtures("card")
def test_pinned_placements_keep_their_part_off_the_card():
    graph, used = hb.load_graph("arxiv-like"), {}
    for placement in ("pinned", "cuda-graph", "cuda"):
        gc.collect()
        before = torch.cuda.memory_allocated()
        sampler = hb.NeighborSampler(graph.with_attributes(), [2], placement=placement)
        used[placement] = torch.cuda.memory_allocated() - before
        del sampler
    assert used["pinned"] < 10**6 < used["cuda-graph"] < graph.features().nbytes < used["cuda"]


@pytest.mark.usefixtures("card")
def test_a_fork_of_a_process_that_uses_cuda_is_refused(tmp_path):
    code = """
        import os, hopbench as hb
        sampler = hb.NeighborSampler(hb.load_graph("tiny"), [2], device="cuda")
        if os.fork():
            os.wait()
        else:
            try:
                sampler.sample([0])
            except hb.InputError as error:
                print(error, flush=True)
            os._exit(0)
    """
    assert "was forked after CUDA had started" in python(tmp_path, code).stdout
