import threading
from collections import namedtuple

import numpy as np
import pytest
import torch

import hopbench as hb
from hopkernels.cuda.device import Device, dense_parts
from hopsampler.sampling.batch import map_tensors
from support.graphs import plain
from support.processes import eventually

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::hopbench.HopbenchWarning")]

WHERE = "cuda" if torch.cuda.is_available() else "cpu"
Pair = namedtuple("Pair", "ids rest")


def epoch(loader):
    return [(plain(batch), batch.input_id.tolist()) for batch in loader]


def devices(value):
    device_types = set()
    map_tensors(value, lambda tensor: device_types.add(tensor.device.type))
    return device_types


@pytest.mark.parametrize(
    ("placement", "workers", "start_method"),
    [
        ("cpu-to-cuda", 0, "spawn"),
        *(("cpu-to-cuda", 2, method) for method in ("thread", "fork", "spawn")),
        ("pinned", 0, "spawn"),
        ("cuda-graph", 1, "thread"),
        ("cuda", 2, "thread"),
    ],
)
def test_every_placement_gives_the_cpus_epochs_and_resumes_them(tiny, placement, workers, start_method):
    sampler = hb.NeighborSampler(tiny, [3], negatives=1)
    links = hb.Links(*(ids[:10] for ids in tiny.edges()), label=np.arange(10.0))
    plainly = hb.Loader(sampler, links, 4, True)
    with hb.Loader(sampler, links, 4, True, 0, workers, start_method, placement=placement) as loader:
        assert (loader.placement, epoch(loader)) == (placement, epoch(plainly))
        assert devices(next(iter(loader))) == {WHERE}
        next(iter(plainly))
        loader.load_state_dict(state := plainly.state_dict())
        plainly.load_state_dict(state)
        assert epoch(loader) == epoch(plainly)
    assert eventually(lambda: not [thread for thread in threading.enumerate() if thread.name.startswith("hopbench-")])


def test_a_loader_follows_its_sampler_unless_it_is_told(tiny):
    on_cpu = hb.NeighborSampler(tiny, [2])
    on_gpu = on_cpu.to(placement="pinned")
    assert hb.Loader(on_gpu).sampler is hb.Loader(on_gpu, device="cuda").sampler is on_gpu
    assert hb.Loader(on_gpu, placement="cuda").sampler.placement == "cuda"
    assert (hb.Loader(on_cpu, device="cuda").placement, on_cpu.placement) == ("cpu-to-cuda", "cpu")
    with pytest.raises(hb.InputError, match=r"pass sampler.to\('cpu'\)"):
        hb.Loader(on_gpu, placement="cpu")


def test_the_next_batch_is_copied_by_another_thread_while_the_consumer_works(tiny, monkeypatch):
    copiers, send = [], Device.send

    def watched(device, tensor):
        is_side_stream = not device.is_gpu or device.stream() != torch.cuda.default_stream()
        copiers.extend([(threading.current_thread(), is_side_stream)] * tensor.is_floating_point())
        return send(device, tensor)

    monkeypatch.setattr(Device, "send", watched)
    with hb.Loader(hb.NeighborSampler(tiny, [2]), range(12), 4, placement="cpu-to-cuda") as loader:
        next(iter(loader))
        assert eventually(lambda: len(copiers) == 2)
    assert all(thread is not threading.current_thread() and is_side_stream for thread, is_side_stream in copiers)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_error_ahead_comes_at_its_own_batch_and_loses_none(tiny, workers):
    failures = [RuntimeError("once")]

    def fail_once(batch):
        if batch.node[0] == 2 and failures:
            raise failures.pop()
        return batch

    sampler = hb.NeighborSampler(tiny, [2])
    with hb.Loader(sampler, range(4), 1, False, 0, workers, "thread", None, fail_once, device="cuda") as loader:
        batches = iter(loader)
        assert [int(next(batches).node[0]) for _ in range(2)] == [0, 1]
        with pytest.raises(RuntimeError, match="once"):
            next(batches)
        assert [int(batch.node[0]) for batch in batches] == [2, 3]


def test_what_a_worker_transform_makes_is_copied_or_refused(tiny):
    def loader(worker_transform):
        return hb.Loader(hb.NeighborSampler(tiny, [0]), [7], worker_transform=worker_transform, placement="cpu-to-cuda")

    (pair,) = loader(lambda batch: Pair(batch.node, {"x": [batch.x], "name": "text"}))
    assert (pair.ids.tolist(), pair.rest["name"], devices(pair)) == ([7], "text", {WHERE})
    with pytest.raises(hb.InputError, match="no tensor that can be found"):
        list(loader(lambda batch: batch.node.numpy()))


def test_small_graphs_are_copied_too():
    graphs = hb.load_graph("molhiv-like", scale=0.001)
    assert epoch(hb.Loader(graphs, batch_size=16, device="cuda")) == epoch(hb.Loader(graphs, batch_size=16))


@pytest.mark.usefixtures("card")
@pytest.mark.parametrize(("placement", "start_method"), [("cpu-to-cuda", "fork"), ("cuda", "thread")])
def test_a_batch_that_is_dropped_stays_right_for_the_work_queued_on_it(placement, start_method):
    sampler = hb.NeighborSampler(hb.load_graph("arxiv-like"), [10, 5])
    expected = [int(batch.row.sum()) for batch in hb.Loader(sampler, range(20_000), 500)]
    sums = []
    with hb.Loader(sampler, range(20_000), 500, False, 0, 2, start_method, placement=placement) as loader:
        for batch in loader:
            torch.cuda._sleep(20_000_000)  # the consumer's stream falls far behind the others
            sums.append(batch.row.sum())
    assert torch.stack(sums).tolist() == expected


@pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_all_of_a_tensors_memory_is_lent_through_dense_tensors(layout):
    tensor = torch.eye(3, device=WHERE)
    tensor = tensor if layout == torch.strided else tensor.to_sparse(layout=layout)
    parts = dense_parts(tensor)
    assert [part.layout for part in parts] == [torch.strided] * {torch.strided: 1, torch.sparse_coo: 2}.get(layout, 3)
    parts[-1].mul_(2)
    assert tensor.to_dense().sum() == 6
    assert Device(tensor.device).lend(tensor) is tensor


@pytest.mark.parametrize(("placement", "workers"), [("cpu-to-cuda", 2), ("cuda-graph", 0), ("cuda", 1)])
def test_pygs_drop_in_gives_the_cpus_batches_on_every_placement(placement, workers):
    pytest.importorskip("torch_geometric")  # the GPU stages install nothing
    from torch_geometric.data import Data

    from hopbench.pyg import NeighborLoader

    data = Data(x=torch.randn(12, 3), edge_index=torch.randint(12, (2, 60)))

    def batches(**options):
        torch.manual_seed(0)
        return list(NeighborLoader(data, [2, 2], batch_size=6, shuffle=True, **options))

    for ours, expected in zip(batches(placement=placement, num_workers=workers), batches(), strict=True):
        for name in ("x", "edge_index", "n_id", "e_id", "input_id"):
            assert (ours[name].device.type, ours[name].tolist()) == (WHERE, expected[name].tolist())
