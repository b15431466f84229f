"""What a loader delivers."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
import torch

import hopbench as hb
from support import transforms
from support.graphs import fingerprint, star

METHODS = ["thread", "fork", "spawn", "forkserver"]


def epoch(loader):
    return [fingerprint(batch) for batch in loader]


def shuffled(graph, **options):
    return hb.Loader(hb.NeighborSampler(graph, [3, 3]), range(100), 16, **{"shuffle": True, "seed": 5, **options})


@pytest.mark.parametrize("start_method", METHODS)
def test_every_setting_gives_the_same_batches(typed, start_method):
    seeds = {"paper": np.arange(700), "author": np.arange(150)}
    plain = hb.Loader(hb.NeighborSampler(typed, [6, 4]), seeds, 100, shuffle=True, seed=3)
    expected = [epoch(plain), epoch(plain)]
    assert expected[0] != expected[1]
    sampler = hb.NeighborSampler(typed, [6, 4], threads=2)
    with hb.Loader(sampler, seeds, 100, True, 3, num_workers=2, start_method=start_method, prefetch=3) as loader:
        assert epoch(loader) == expected[0]
        pids = loader.worker_pids
        assert epoch(loader) == expected[1]
        assert hb.check_epoch(typed, sampler.spec, seeds, loader, 100, shuffle=True, ordered=True) == []
        assert loader.worker_pids == pids
        assert len(pids) == (0 if start_method == "thread" else 2)


@pytest.mark.parametrize("num_workers", [0, 4])
def test_seeds_keep_their_order(tiny, num_workers):
    with hb.Loader(hb.NeighborSampler(tiny, [2]), range(64), 4, num_workers=num_workers, start_method="fork") as loader:
        assert [seed for batch in loader for seed in batch.node[:4].tolist()] == list(range(64))


def test_workers_and_epochs_do_not_share_a_stream():
    with hb.Loader(hb.NeighborSampler(star(1000), [10]), [0] * 8, 1, num_workers=4, start_method="fork") as loader:
        assert len({frozenset(batch.edge.tolist()) for _ in range(2) for batch in loader}) == 16


@pytest.mark.parametrize(
    ("count", "batch_size", "drop_last", "sizes"),
    [(10, 4, False, [4, 4, 2]), (10, 4, True, [4, 4]), (8, 4, True, [4, 4]), (3, 4, True, []), (0, 4, False, []),
     (10, 10**13, False, [10]), (10, 10**30, False, [10])],
)  # fmt: skip
@pytest.mark.parametrize("num_workers", [0, 2])
def test_batch_sizes(tiny, count, batch_size, drop_last, sizes, num_workers):
    options = {"drop_last": drop_last, "num_workers": num_workers, "start_method": "fork"}
    with hb.Loader(hb.NeighborSampler(tiny, [2]), range(count), batch_size, True, **options) as loader:
        assert [batch.num_sampled_nodes[0] for batch in loader] == sizes
        assert len(loader) == len(sizes)


def test_the_seed_and_the_epoch_choose_the_batches(tiny):
    loader = shuffled(tiny)
    first, second = epoch(loader), epoch(loader)
    loader.set_epoch(1)
    assert epoch(loader) == second
    loader.set_epoch(0)
    assert epoch(loader) == first != epoch(shuffled(tiny, seed=6))


def test_seeds_are_a_snapshot(tiny):
    seeds = torch.arange(4)
    loader = hb.Loader(hb.NeighborSampler(tiny, [0]), seeds)
    seeds[0] = 10**9
    assert next(iter(loader)).node.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("delivered", [0, 3, 7])
def test_a_state_resumes_mid_epoch_under_other_workers(tiny, delivered):
    whole = shuffled(tiny)
    expected = [epoch(whole) for _ in range(3)]
    with shuffled(tiny, num_workers=2, start_method="fork") as first:
        epoch(first)
        assert (first.state_dict()["epoch"], first.state_dict()["batch"]) == (1, 0)
        list(islice(first, delivered))
        state = json.loads(json.dumps(first.state_dict()))
    with shuffled(tiny, seed=99, num_workers=3, start_method="thread") as second:
        second.load_state_dict(state)
        second.set_epoch(1)  # as a training loop would
        assert epoch(second) == expected[1][delivered:]
        assert epoch(second) == expected[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"batch_size": 8}, "batch_size 8"), ({"stream": 0}, "stream 0"), ({"seeds": "x"}, "seeds"),
     ({"fanouts": [[3]]}, "fanouts"), ({"format": 2}, "upgrade"), ({"batch": 8}, "batch must be")],
)  # fmt: skip
def test_a_state_that_does_not_fit_is_refused(tiny, change, message):
    loader = shuffled(tiny)
    with pytest.raises(hb.HopbenchError, match=message):
        loader.load_state_dict(loader.state_dict() | change)


def test_a_state_of_another_graph_of_the_same_size_is_refused(tiny):
    other = hb.Graph.from_edges(*reversed(tiny.edges()), tiny.num_nodes)
    with pytest.raises(hb.HopbenchError, match="saved with graph '"):
        shuffled(other).load_state_dict(shuffled(tiny).state_dict())


@pytest.mark.parametrize("start_method", ["thread", "fork"])
def test_leaving_early_overlapping_loops_and_closing_change_nothing(tiny, start_method):
    whole = shuffled(tiny)
    expected = [epoch(whole) for _ in range(5)]
    with shuffled(tiny, num_workers=2, start_method=start_method) as loader:
        next(iter(loader))
        assert epoch(loader) == expected[1]
        pairs = [(fingerprint(a), fingerprint(b)) for a, b in zip(loader, loader, strict=True)]
        assert pairs == list(zip(expected[2], expected[3], strict=True))
        batches = iter(loader)
        first = next(batches)
        loader.close()
        assert epoch([first, *batches]) == expected[4]


def test_a_started_loader_pickles(tiny):
    with shuffled(tiny, num_workers=1, start_method="fork") as loader:
        epoch(loader)
        with pickle.loads(pickle.dumps(loader)) as copy:
            assert epoch(copy) == epoch(loader)


@pytest.mark.parametrize(("num_workers", "start_method"), [(0, "fork"), (1, "thread"), (1, "spawn")])
def test_each_transform_runs_in_its_place(tiny, num_workers, start_method):
    options = {"transform": lambda batch: (batch.x + 1, batch.pid), "worker_transform": transforms.double_features}
    with shuffled(tiny, num_workers=num_workers, start_method=start_method, **options) as loader:
        for (x, pid), batch in zip(loader, shuffled(tiny), strict=True):
            assert torch.equal(x, batch.x * 2 + 1)
            assert (pid in loader.worker_pids) == (start_method == "spawn")


def test_a_worker_transform_may_return_anything_that_pickles(tiny):
    with shuffled(tiny, num_workers=1, start_method="fork", worker_transform=transforms.odd_values) as loader:
        got, expected = next(iter(loader)), transforms.odd_values(next(iter(shuffled(tiny))))
    assert got.pop("text") == expected.pop("text")
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


def test_global_generators_in_workers_follow_the_batch(tiny):
    def draws(num_workers):
        with shuffled(
            tiny, num_workers=num_workers, start_method="fork", worker_transform=transforms.global_draws
        ) as own:
            return list(own)

    state = torch.get_rng_state()
    assert draws(0) == draws(1) == draws(3)
    assert torch.equal(torch.get_rng_state(), state)
    assert len({value for triple in draws(3) for value in triple}) > 2 * 7


def test_a_sampler_that_overrides_sample_is_obeyed(tiny):
    with hb.Loader(transforms.Reversed(tiny, [0]), range(4), 2, num_workers=1, start_method="fork") as loader:
        assert [batch.node.tolist() for batch in loader] == [[1, 0], [3, 2]]


def test_stop_iteration_in_a_transform_does_not_end_the_epoch_in_silence(tiny):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(shuffled(tiny, transform=lambda batch: next(iter(()))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [2000]}, "seed 2000 is out of range"),
        ({"sampler": None}, "expected a sampler"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"num_workers": -1}, "num_workers must be"),
        ({"start_method": "spoon"}, "unknown start_method 'spoon'.*'forkserver'"),
        ({"prefetch": 0}, "prefetch must be"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"seed": None}, "seed must be"),
        ({"transform": 3}, "must be a function"),
        ({"worker_transform": lambda batch: batch, "num_workers": 1}, "cannot be pickled.*`transform`"),
    ],
)
def test_bad_arguments_are_refused_at_construction(tiny, options, message):
    with pytest.raises(hb.HopbenchError, match=message):
        hb.Loader(**{"sampler": hb.NeighborSampler(tiny, [1]), "seeds": [0], **options})


def twenty_batches(graph, **options):
    return hb.Loader(hb.NeighborSampler(graph, [5]), batch_size=100, shuffle=True, start_method="thread", **options)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loop_inside_another_leaves_the_outer_loops_position(tiny, workers):
    loader, resumed = twenty_batches(tiny, num_workers=workers), twenty_batches(tiny)
    keys = []
    for step, batch in enumerate(loader):
        keys.append(batch.key)
        if step == 4:
            assert len(list(loader)) == 20
            resumed.load_state_dict(loader.state_dict())
    iter(resumed)  # an iterator that is never used
    assert ([batch.key for batch in resumed], len(set(keys))) == (keys[5:], 20)
    assert next(iter(resumed)).key == next(iter(loader)).key


@pytest.mark.parametrize("workers", [0, 2])
def test_threads_can_share_an_iterator(tiny, workers):
    loop = iter(twenty_batches(tiny, num_workers=workers))
    with ThreadPoolExecutor(3) as pool:
        shares = list(pool.map(list, [loop] * 3))
    assert sorted(seed for share in shares for batch in share for seed in batch.input_id.tolist()) == list(range(2000))
