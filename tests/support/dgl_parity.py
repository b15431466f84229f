"""Run under DGL: checks `hopbench.dgl`, against DGL's own loader wherever a case has no randomness.

Each function whose name starts with `check_` is one case. It prints, as JSON, the traceback of each or null.
"""

import contextlib
import gc
import json
import os
import tempfile
import threading
import traceback
import warnings

import dgl
import dgl.dataloading
import torch

import hopbench as hb
import hopbench.dgl as ours

BUYS, BOUGHT, KNOWS = ("user", "buys", "item"), ("item", "bought", "user"), ("user", "knows", "user")


def graph(idtype=torch.int64):
    """Edge `i + 60` is the reverse of edge `i`, and edges 0 and 1 are parallel."""
    torch.manual_seed(0)
    src, dst = torch.randint(40, (2, 60))
    src[1], dst[1] = src[0], dst[0]
    g = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=40, idtype=idtype)
    g.ndata.update({"feat": torch.randn(40, 3), "label": torch.arange(40)})
    g.edata.update({"w": torch.arange(120.0) % 3, "keep": torch.arange(120) % 2 == 0})
    return g


def shop():
    torch.manual_seed(1)
    users, items = torch.randint(20, (50,)), torch.randint(15, (50,))
    edges = {BUYS: (users, items), BOUGHT: (items, users), KNOWS: tuple(torch.randint(20, (2, 30)))}
    g = dgl.heterograph(edges, {"user": 20, "item": 15, "shop": 3})
    g.nodes["user"].data["feat"] = torch.randn(20, 2)
    g.nodes["item"].data["label"] = torch.arange(15)
    g.edges[BUYS].data["w"] = torch.arange(50.0) % 2
    return g


def rows_of(data, ids_name):
    """Sorted by id, since neither loader promises an order beyond that of the seeds."""
    order = data[ids_name].argsort() if ids_name in data else []
    return {name: (str(values.dtype), values[order].tolist()) for name, values in data.items()}


def described(value):
    if isinstance(value, dict):
        return {name: described(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if torch.is_tensor(value):
        return str(value.dtype), sorted(value.tolist())
    result = [value.is_block, str(value.idtype), value.srctypes, value.dsttypes, value.canonical_etypes]
    result += [rows_of(value.srcnodes[name].data, dgl.NID) for name in value.srctypes]
    result += [rows_of(value.dstnodes[name].data, dgl.NID) for name in value.dsttypes]
    for name in value.canonical_etypes:
        src, dst = value.edges(order="eid", etype=name)
        ends = [value.srcnodes[name[0]].data[dgl.NID][src.long()], value.dstnodes[name[2]].data[dgl.NID][dst.long()]]
        data = value.edges[name].data
        result.append(sorted(torch.stack([*ends, *([data[dgl.EID]] if dgl.EID in data else [])]).T.tolist()))
        result.append(rows_of(data, dgl.EID))
    return result


def assert_same(g, seeds, make_sampler, **options):
    """With our loader and sampler, and with each of them beside DGL's other half."""
    expected = list(dgl.dataloading.DataLoader(g, seeds, make_sampler(dgl.dataloading), batch_size=8))
    assert expected
    for loaders, samplers in ((ours, ours), (ours, dgl.dataloading), (dgl.dataloading, ours)):
        loader = loaders.DataLoader(
            g, seeds, make_sampler(samplers), batch_size=8, **(options if loaders is ours else {})
        )
        actual = list(loader)
        assert len(loader) == len(expected)
        assert described(actual) == described(expected)
        for input_nodes, *_, blocks in actual:
            assert described(input_nodes) == described(blocks[0].srcdata[dgl.NID])
            for block in blocks:
                for name in block.dsttypes:
                    destinations = block.dstnodes[name].data[dgl.NID]
                    assert torch.equal(block.srcnodes[name].data[dgl.NID][: len(destinations)], destinations)


@contextlib.contextmanager
def raises(words):
    try:
        yield
    except hb.InputError as error:
        message = str(error)
    else:
        message = "no error"
    assert words in message, message


PREFETCH = {"prefetch_node_feats": ["feat"], "prefetch_labels": ["label"], "prefetch_edge_feats": ["w"]}
SEEDS = torch.arange(39, 20, -1)


def check_nodes():
    for options in ({}, {"num_workers": 2}):
        assert_same(graph(), SEEDS, lambda module: module.NeighborSampler([-1, -1], **PREFETCH), **options)
    assert_same(graph(), SEEDS.tolist(), lambda module: module.MultiLayerFullNeighborSampler(3))
    assert_same(graph(torch.int32), SEEDS.int(), lambda module: module.NeighborSampler([-1, -1]))


def check_graphs_with_one_format():
    for layout in ("csc", "csr"):
        batches = [
            list(ours.DataLoader(g, SEEDS, ours.NeighborSampler([-1]), batch_size=8))
            for g in (graph(), graph().formats(layout))
        ]
        assert described(batches[0]) == described(batches[1])


def check_weights_and_masks():
    assert_same(graph(), SEEDS, lambda module: module.NeighborSampler([-1, 100], prob="w"))
    assert_same(graph(), SEEDS, lambda module: module.NeighborSampler([100], mask="keep"))
    assert_same(shop(), {"item": torch.arange(15)}, lambda module: module.NeighborSampler([100, 100], prob="w"))


def check_heterogeneous():
    seeds = {"user": torch.arange(5, 15), "item": torch.arange(9)}
    fanouts = [{"buys": -1, "bought": 0, KNOWS: -1}, -1]
    prefetch = {"prefetch_node_feats": {"user": ["feat"]}, "prefetch_labels": {"item": ["label"]}}
    assert_same(shop(), seeds, lambda module: module.NeighborSampler(fanouts, **prefetch))


def check_links():
    def fixed_negatives(g, edge_ids):
        return g.find_edges(edge_ids)[0], edge_ids % 40

    reverse = {"exclude": "reverse_id", "reverse_eids": torch.arange(120).roll(60)}
    for options in ({}, {"exclude": "self"}, reverse | {"negative_sampler": fixed_negatives, "prefetch_labels": ["w"]}):
        assert_same(
            graph(),
            torch.arange(1, 30),
            lambda module, options=options: module.as_edge_prediction_sampler(
                module.NeighborSampler([-1, -1]), **options
            ),
        )
    reverse = {"exclude": "reverse_types", "reverse_etypes": {"buys": "bought", "bought": "buys"}}
    assert_same(
        shop(),
        {"buys": torch.arange(20), "knows": torch.arange(5)},
        lambda module: module.as_edge_prediction_sampler(module.NeighborSampler([-1, -1]), **reverse),
    )


def check_the_seeds_hop_is_last_and_every_hop_samples_all_nodes():
    g = dgl.graph(tuple(torch.cartesian_prod(torch.arange(30), torch.arange(30)).T))
    ((_, seeds, blocks),) = ours.DataLoader(g, torch.tensor([7, 3]), ours.NeighborSampler([2, 5]), batch_size=2)
    assert seeds.tolist() == blocks[-1].dstdata[dgl.NID].tolist() == [7, 3]
    assert [block.in_degrees().unique().tolist() for block in blocks] == [[2], [5]]
    assert torch.equal(blocks[0].dstdata[dgl.NID], blocks[1].srcdata[dgl.NID])


def epoch_of(loader):
    return described(list(loader))


def link_loader(**options):
    sampler = ours.as_edge_prediction_sampler(
        ours.NeighborSampler([2, 2], **PREFETCH), "self", negative_sampler=ours.negative_sampler.Uniform(2)
    )
    return ours.DataLoader(graph(), torch.arange(50), sampler, batch_size=8, shuffle=True, **options)


def check_batches_do_not_depend_on_the_workers():
    workers = ({}, {"num_workers": 2}, {"num_workers": 2, "multiprocessing_context": "fork", "prefetch_factor": 128})
    epochs = [epoch_of(link_loader(**options)) for options in workers]  # `graph` seeds torch
    assert epochs[0] == epochs[1] == epochs[2]


def check_resuming():
    loader = link_loader()
    batches = iter(loader)
    next(batches)
    resumed = link_loader(num_workers=1)
    resumed.load_state_dict(loader.state_dict())
    assert epoch_of(resumed) == epoch_of(batches)


def check_features_weights_and_edges_are_never_stale():
    g = graph()
    sampler = ours.NeighborSampler([-1], prob="w", prefetch_node_feats=["feat"])
    loader = ours.DataLoader(g, SEEDS, sampler, batch_size=2, num_workers=2)
    for input_nodes, _, (block,) in loader:
        assert torch.equal(block.srcdata["feat"], g.ndata["feat"][input_nodes])
        g.ndata["feat"].add_(1)
    g.ndata["feat"] = torch.ones(40, 2, requires_grad=True)
    g.edata["w"].zero_()
    g.add_edges(5, 39, {"w": torch.ones(1)})
    block = next(iter(loader))[-1][0]
    assert (block.srcdata["feat"].requires_grad, block.edata[dgl.EID].tolist()) == (True, [120])


def check_hooks_run():
    def fail(_worker):
        raise KeyError("the hook ran")

    loader = ours.DataLoader(graph(), SEEDS, ours.NeighborSampler([2]), num_workers=1, worker_init_fn=fail)
    with contextlib.suppress(KeyError):
        next(iter(loader))
        raise AssertionError("worker_init_fn was ignored")

    class Marked(ours.NeighborSampler):
        def sample_blocks(self, g, seed_nodes, exclude_eids=None):
            *nodes, blocks = super().sample_blocks(g, seed_nodes, exclude_eids)
            blocks[0].dstdata["mark"] = seed_nodes
            return *nodes, blocks

    batches = list(ours.DataLoader(graph(), SEEDS, Marked([2]), batch_size=4, shuffle=True))
    assert sorted(torch.cat([blocks[0].dstdata["mark"] for *_, blocks in batches]).tolist()) == sorted(SEEDS.tolist())


def check_other_samplers_are_dgls_and_say_so():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loader = ours.DataLoader(graph(), SEEDS, ours.ShaDowKHopSampler([2]), batch_size=8)
    assert ("DGL's own code" in str(caught[0].message), len(list(loader))) == (True, 3)


def check_bad_input():
    g, sampler = graph(), ours.NeighborSampler([2])
    with raises("seed 40 is out of range"):
        ours.DataLoader(g, torch.tensor([40]), sampler)
    with raises("edge 120 is out of range"):
        ours.DataLoader(g, torch.tensor([120]), ours.as_edge_prediction_sampler(sampler))
    with raises("no edge attribute is named 'p'"):
        ours.DataLoader(g, SEEDS, ours.NeighborSampler([2], prob="p"))
    with raises("cannot prefetch 'x'"):
        ours.DataLoader(g, SEEDS, ours.NeighborSampler([2], prefetch_node_feats=["x"]))
    with raises("no fanouts for"):
        ours.DataLoader(shop(), {"user": torch.arange(3)}, ours.NeighborSampler([{"buys": 2}]))
    with raises("need a node type"):
        ours.DataLoader(shop(), torch.arange(3), sampler)
    with raises("the argument 'shufle'"):
        ours.DataLoader(g, SEEDS, sampler, shufle=True)


def check_a_dropped_loader_stops_its_workers():
    gc.collect()
    before = threading.active_count()
    next(iter(link_loader(num_workers=2)))
    gc.collect()
    assert threading.active_count() <= before


def check_the_oracle_agrees():
    assert hb.check_loader(link_loader(num_workers=1)) == []


def _rank(rank, store_file):
    torch.distributed.init_process_group("gloo", f"file://{store_file}", rank=rank, world_size=2)
    for seeds in (torch.arange(40), torch.arange(37)):
        theirs, own = (
            module.DataLoader(graph(), seeds, module.NeighborSampler([2]), batch_size=8, shuffle=True, use_ddp=True)
            for module in (dgl.dataloading, ours)
        )
        shares = [torch.cat([batch[1] for batch in loader]) for loader in (theirs, own)]
        assert (len(own), len(shares[1]), set(shares[1].tolist())) == (
            len(theirs),
            len(shares[0]),
            set(shares[0].tolist()),
        )
        assert len(shares[1]) <= 20


def check_use_ddp():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.multiprocessing.spawn(_rank, (f"{folder}/store",), nprocs=2)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=dgl.base.DGLWarning)
    torch.set_num_threads(1)
    dgl.utils.set_num_threads(1)  # with more, DGL's blocks have only the prefetched features
    results = {}
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            try:
                results[name] = check()
            except Exception:
                results[name] = traceback.format_exc()[-1500:]
    print(json.dumps(results))
