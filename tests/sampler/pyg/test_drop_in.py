"""The drop-in loaders, under a PyG that has neither pyg-lib nor torch-sparse."""

import copy
import gc
import inspect
import threading

import numpy as np
import pytest
import torch
import torch_geometric
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NegativeSampling

import hopbench as hb
from hopbench.pyg import LinkNeighborLoader, NeighborLoader

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")


def test_the_arguments_are_pygs_and_its_kernels_are_absent():
    assert not any([torch_geometric.typing.WITH_PYG_LIB, torch_geometric.typing.WITH_TORCH_SPARSE])
    for ours in (NeighborLoader, LinkNeighborLoader):
        own, theirs = (
            [
                (each.name, each.default)
                for each in inspect.signature(loader).parameters.values()
                if each.kind != each.KEYWORD_ONLY
            ]
            for loader in (ours, getattr(torch_geometric.loader, ours.__name__))
        )
        assert own == theirs


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 2}, {"num_workers": 1, "multiprocessing_context": "fork"}], ids=str
)
def test_node_batches_have_pygs_fields(data, workers):
    loader = NeighborLoader(data, [3, 2], input_nodes=data.y % 2 == 1, batch_size=8, shuffle=True, **workers)
    batches = list(loader)
    assert (len(loader), sorted(torch.cat([each.input_id for each in batches]).tolist())) == (4, list(range(1, 50, 2)))
    for batch in batches:
        assert type(batch) is Data
        assert batch.validate()
        assert torch.equal(batch.n_id[: batch.batch_size], batch.input_id)
        assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
        for name, ids in (("x", batch.n_id), ("y", batch.n_id), ("edge_attr", batch.e_id)):
            assert torch.equal(batch[name], data[name][ids])
        assert (batch.names, batch.title) == ([f"n{node}" for node in batch.n_id], "a graph")
        assert (sum(batch.num_sampled_nodes), sum(batch.num_sampled_edges)) == (batch.num_nodes, batch.num_edges)
    assert "n_id" not in data


def test_trimming_by_the_counts_changes_no_output(data):
    batch, model = NeighborLoader(data, [3, 2, 2])([4, 9]), GraphSAGE(4, 8, 3)
    counts = {
        "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
        "num_sampled_edges_per_hop": batch.num_sampled_edges,
    }
    assert torch.allclose(
        model(batch.x, batch.edge_index, **counts)[:2], model(batch.x, batch.edge_index)[:2], atol=1e-6
    )


def test_torchs_seed_decides_the_batches_whatever_the_workers(data):
    def epochs(seed, **more):
        torch.manual_seed(seed)
        loader = NeighborLoader(data, [2], batch_size=10, shuffle=True, **more)
        return [[batch.e_id.tolist() for batch in loader] for _ in range(2)]

    first = epochs(1)
    assert first == epochs(1, num_workers=2) == epochs(2, generator=torch.Generator().manual_seed(1)) != epochs(2)
    assert first[0] != first[1]


def test_attributes_are_read_live_and_keep_their_gradients(data):
    loader = NeighborLoader(copy.copy(data), [-1], batch_size=50)
    del loader.data.x
    loader.data.num_nodes, loader.data.hidden = 50, torch.ones(50, 2, requires_grad=True)
    data.y += 1
    (batch,) = loader
    assert ("x" in batch, batch.hidden.requires_grad, batch.y.tolist()) == (False, True, list(range(1, 51)))
    batch.y.zero_()
    assert data.y.all()


def test_a_dropped_loader_stops_its_workers(data):
    before = threading.active_count()
    next(iter(NeighborLoader(data, [2], num_workers=2)))
    gc.collect()
    assert threading.active_count() <= before


def test_time_weights_and_subgraphs(data):
    (batch,) = NeighborLoader(data, [-1, -1], [3, 4], torch.tensor([20, 70]), time_attr="edge_time", batch_size=2)
    assert (batch.edge_time <= batch.seed_time[batch.batch[batch.edge_index[1]]]).all()
    assert batch.edge_time.max() > 20
    assert NeighborLoader(data, [3], weight_attr="edge_weight")(range(50)).edge_weight.all()
    pairs = set(map(tuple, NeighborLoader(data, [2, 2], subgraph_type="bidirectional")([1]).edge_index.T.tolist()))
    assert pairs == {(v, u) for u, v in pairs}
    induced = NeighborLoader(data, [2, 2], directed=False)([1])
    assert induced.num_edges == torch.isin(data.edge_index, induced.n_id).all(dim=0).sum()
    assert NeighborLoader(data, [])([1]).num_sampled_nodes == [1]


def test_typed_batches(shop):
    fanouts = {BUYS: [0, 2], BOUGHT: [3, 0]}
    batches = list(NeighborLoader(shop, fanouts, ("user", torch.arange(9, 30)), batch_size=8, time_attr="time"))
    assert [batch["user"].batch_size for batch in batches] == [8, 8, 5]
    for batch in batches:
        users, items = batch["user"], batch["item"]
        assert batch.validate()
        assert torch.equal(users.y[: users.batch_size], users.input_id + 9)
        assert (items.num_nodes, batch[BUYS].num_sampled_edges[0]) == (len(items.n_id), 0)
        assert torch.equal(items.n_id[batch[BUYS].edge_index[1]], shop[BUYS].edge_index[1, batch[BUYS].edge_attr])
        assert (users.time <= users.seed_time[users.batch]).all()
    both_ways = NeighborLoader(shop, [2, 2], "item", subgraph_type="bidirectional")([0])
    assert ("edge_attr" in both_ways[BUYS], both_ways[BUYS].num_edges) == (False, both_ways[BOUGHT].num_edges)


def test_binary_link_batches(data):
    links, labels = data.edge_index[:, :30], torch.arange(30) % 3
    batches = list(LinkNeighborLoader(data, [2], links, labels, neg_sampling_ratio=0.5, batch_size=10, shuffle=True))
    assert sorted(place for batch in batches for place in batch.input_id.tolist()) == list(range(30))
    for batch in batches:
        assert torch.equal(batch.n_id[batch.edge_label_index[:, :10]], links[:, batch.input_id])
        assert batch.edge_label.tolist() == (labels[batch.input_id] + 1).tolist() + [0] * 5
    (batch,) = LinkNeighborLoader(data, [-1], batch_size=400, exclude="self")
    assert (batch.num_edges, batch.edge_label_index.shape, "edge_label" in batch) == (0, (2, 400), False)


@pytest.mark.parametrize("amount", [1, 3])
def test_typed_temporal_triplets(shop, amount):
    times, rule = torch.arange(200) % 30, NegativeSampling("triplet", amount)
    loader = LinkNeighborLoader(shop, [2], "buys", None, times, time_attr="time", neg_sampling=rule, batch_size=7)
    batch = loader([5, 6, 70])
    users, items, ids = batch["user"], batch["item"], batch[BUYS].input_id
    assert torch.equal(
        torch.stack([users.n_id[users.src_index], items.n_id[items.dst_pos_index]]), shop[BUYS].edge_index[:, ids]
    )
    assert items.dst_neg_index.shape == (3, amount)[: 1 + (amount > 1)]
    assert items.batch[items.dst_neg_index].reshape(3, -1).tolist() == [[link] * amount for link in range(3)]
    assert (ids.tolist(), users.seed_time.tolist(), "edge_label_index" in batch[BUYS]) == (
        [5, 6, 70],
        [5, 6, 10],
        False,
    )


@pytest.mark.parametrize(
    ("loader", "arguments", "message"),
    [
        (NeighborLoader, {"sampler": [0], "shuffle": True}, "mutually exclusive"),
        (NeighborLoader, {"neighbor_sampler": 1}, "must be a PyG sampler"),
        (NeighborLoader, {"input_nodes": torch.ones(50, dtype=torch.uint8)}, r"pass mask.bool\(\)"),
        (NeighborLoader, {"input_id": [1]}, "give one per seed"),
        (NeighborLoader, {"multiprocessing_context": "fork"}, "set num_workers"),
        (NeighborLoader, {"device": "tpu"}, "unknown device"),
        (LinkNeighborLoader, {"edge_label_index": [[0], [50]]}, "link destination 50 is out of range"),
        (LinkNeighborLoader, {"edge_label": [1]}, "give one per link"),
        (NeighborLoader, {"shufle": True}, "does not support the argument 'shufle'"),
        (NeighborLoader, {"input_time": [1]}, "set time_attr"),
        (NeighborLoader, {"time_attr": "edge_time"}, "pass input_time"),
        (NeighborLoader, {"weight_attr": "y"}, "no edge attribute is named 'y'"),
        (NeighborLoader, {"temporal_strategy": "last"}, "set time_attr"),
        (NeighborLoader, {"input_nodes": [50]}, "seed 50 is out of range"),
        (NeighborLoader, {"input_nodes": torch.ones(3, dtype=torch.bool)}, "a mask of shape"),
        (LinkNeighborLoader, {"neg_sampling": "hard"}, "neg_sampling cannot be used"),
        (LinkNeighborLoader, {"neg_sampling": {"mode": "binary", "dst_weight": torch.ones(5)}}, "dst_weight"),
        (LinkNeighborLoader, {"neg_sampling": "triplet", "edge_label": torch.ones(400)}, "take no edge_label"),
        (LinkNeighborLoader, {"time_attr": "edge_time"}, "both edge_label_time and time_attr"),
        (LinkNeighborLoader, {"edge_label_index": torch.zeros(5, 2)}, "must have two rows"),
    ],
)
def test_bad_arguments(data, loader, arguments, message):
    with pytest.raises(hb.InputError, match=message):
        loader(data, [2], **arguments)


def test_bad_types(shop):
    for action, message in (
        (lambda: NeighborLoader(shop, [2]), "need a node type.*'item', 'user'"),
        (lambda: NeighborLoader(shop, {BUYS: [2]}, "user"), "num_neighbors does not fit the graph"),
        (lambda: LinkNeighborLoader(shop, [2], torch.zeros(2, 1)), "needs an edge type"),
        (lambda: LinkNeighborLoader(shop, [2], ("user", "likes", "item")), "is not one edge type"),
        (lambda: NeighborLoader(Data(edge_index=torch.zeros(2, 1).long(), adj_t=torch.eye(1)), [2]), "adj_t must be"),
        (lambda: hb.Graph.from_pyg(Data(torch.ones(2, 1), torch.zeros(2, 1).long(), torch.ones(3))), "has 3 rows"),
        (lambda: NeighborLoader((1, 2), [2]), "expected PyG's Data or HeteroData"),
    ):
        with pytest.raises(hb.InputError, match=message):
            action()


def test_graphs_from_pyg(data, shop):
    data.edge_label_index, data.edge_label = data.edge_index, torch.ones(400)
    with pytest.warns(hb.HopbenchWarning) as warned:
        graph = hb.Graph.from_pyg(data, weight="edge_weight", time="edge_time")
    assert [str(each.message).partition(" left")[0] for each in warned] == [
        "'title', 'edge_label_index', 'edge_label'",
        "'names'",
    ]
    assert np.array_equal(graph.edges(), data.edge_index)
    assert (graph.weights().sum(), list(graph.node_attrs())) == (200, ["y"])
    batch = hb.NeighborSampler(graph, [2]).sample([1])
    assert torch.equal(batch.x, data.x[batch.node])
    assert torch.equal(batch.edge_attrs["edge_attr"], data.edge_attr[batch.edge])
    typed = hb.Graph.from_pyg(shop, time="time")
    assert (typed.schema.num_nodes, typed.node_times("user")[7]) == ({"item": 20, "user": 30}, 7)


def test_a_collection_from_pyg_batches_as_pyg_does():
    sizes = [(1, 1), (3, 3), (4, 2), (2, 0)]  # in the first two, sizes do not say whose an attribute is
    graphs = [
        Data(
            torch.randn(n, 2),
            torch.randint(n, (2, e)),
            torch.randn(e, 3),
            y=torch.tensor([n]),
            label=torch.arange(e),
            cell=torch.eye(3),
        )
        for n, e in sizes
    ]
    ours, theirs = (
        hb.GraphBatcher(hb.GraphCollection.from_graphs(graphs)).sample(range(4)),
        Batch.from_data_list(graphs),
    )
    fields = {"x": ours.x, "edge_index": torch.stack([ours.row, ours.col]), "batch": ours.batch, "ptr": ours.ptr}
    fields |= ours.edge_attrs | ours.graph_attrs | {"cell": ours.graph_attrs["cell"].flatten(0, 1)}
    assert {name: own.tolist() for name, own in fields.items()} == {name: own.tolist() for name, own in theirs.items()}


def test_temporal_binary_negatives_go_round_the_links_as_in_pyg(data):
    loader = LinkNeighborLoader(
        data, [2], data.edge_index[:, :3], None, torch.tensor([50, 51, 52]), time_attr="edge_time", neg_sampling_ratio=2
    )
    batch = loader([0, 1, 2])
    assert (batch.edge_label_time.tolist(), batch.batch[batch.edge_label_index].tolist()) == (
        [50, 51, 52] * 3,
        [[0, 1, 2] * 3] * 2,
    )


def test_weights_are_the_edges_even_if_the_nodes_are_as_many():
    ring = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=2, w=torch.tensor([0.0, 1.0]))
    assert NeighborLoader(ring, [1], weight_attr="w")([0, 1]).e_id.tolist() == [1]


def test_an_error_loses_none_of_the_later_batches(data):
    errors = [StopIteration()]

    def fail_once(batch):
        if errors:
            raise errors.pop()
        return batch

    batches = iter(NeighborLoader(data, [2], batch_size=10, transform=fail_once))
    with pytest.raises(RuntimeError, match="a transform raised StopIteration"):
        next(batches)
    assert [batch.input_id[0] for batch in batches] == [10, 20, 30, 40]


@pytest.mark.parametrize("wrap", [torch.from_numpy, lambda rows: rows], ids=["tensor", "memmap"])
def test_features_in_a_file_are_gathered_from_it_and_raise_no_signal_if_it_shrinks(data, tmp_path, wrap):
    rows = np.random.default_rng(0).random((data.num_nodes, 8192), np.float32)
    np.save(tmp_path / "x.npy", rows)
    mapped = Data(x=wrap(np.load(tmp_path / "x.npy", mmap_mode="r+")), edge_index=data.edge_index)
    loader = NeighborLoader(mapped, [3], batch_size=8)
    assert all(np.array_equal(batch.x, rows[batch.n_id]) for batch in loader)
    (tmp_path / "x.npy").write_bytes(b"")
    with pytest.raises(hb.InputError, match="'x' cannot be read"):
        list(loader)
