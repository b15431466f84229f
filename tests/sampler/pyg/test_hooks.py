"""The drop-in loaders as the rest of PyG and torch see them: hooks, wrappers, kinds of data and saved state."""

import copy
import json
import pickle

import pytest
import scipy.sparse
import torch
import torch_geometric.loader
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler, SubsetRandomSampler
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NegativeSampling
from torch_geometric.testing import MyFeatureStore, MyGraphStore
from torch_geometric.transforms import ToSparseTensor

import hopbench as hb
import hopbench.pyg
from hopbench.pyg import CachedLoader, ImbalancedSampler, LinkNeighborLoader, NeighborLoader, NodeLoader, ZipLoader
from hopbench.pyg.sampler import NeighborSampler

BUYS = ("user", "buys", "item")
WORKERS = pytest.mark.parametrize("workers", [0, 2])


def edge_ids(batches):
    return [batch.e_id.tolist() for batch in batches]


def seeds_of(batches):
    return [batch.n_id[: batch.batch_size].tolist() for batch in batches]


def test_they_are_pygs_loaders_and_the_other_names_are_pygs_own(data):
    loader = NeighborLoader(data, [2], batch_size=8)
    assert (isinstance(loader, torch_geometric.loader.NeighborLoader), isinstance(loader, DataLoader)) == (True, True)
    assert isinstance(LinkNeighborLoader(data, [2]), torch_geometric.loader.LinkNeighborLoader)
    assert len(iter(loader)) == 7
    own = {
        name
        for name in hopbench.pyg.__all__
        if getattr(hopbench.pyg, name) is not getattr(torch_geometric.loader, name, None)
    }
    assert own == {"NeighborLoader", "LinkNeighborLoader", "Node2VecLoader"}
    assert "HGTLoader" in hopbench.pyg.__all__


@WORKERS
def test_layerwise_inference_equals_the_full_graphs(data, workers):
    model = GraphSAGE(4, 8, 2).eval()
    loader = NeighborLoader(data, [-1], batch_size=16, num_workers=workers)
    assert torch.allclose(model.inference(loader), model(data.x, data.edge_index), atol=1e-5)


def test_pygs_wrappers(data):
    loader = NeighborLoader(data, [2], batch_size=10)
    cached = CachedLoader(loader)
    assert edge_ids(cached) == edge_ids(cached)
    ((first, second),) = ZipLoader([loader, LinkNeighborLoader(data, [2])], batch_size=50)
    assert (first.batch_size, second.edge_label_index.shape) == (50, (2, 50))


@WORKERS
def test_learnable_and_changing_attributes_are_never_stale(data, workers):
    data.x = torch.nn.Parameter(data.x)
    loader = NeighborLoader(data, [2], batch_size=5, num_workers=workers)
    for batch in loader:
        assert (torch.equal(batch.x, data.x[batch.n_id]), batch.x.requires_grad) == (True, True)
        data.x.data += 1
    with torch.no_grad():
        assert not next(iter(loader)).x.requires_grad
    data.x = data.x.detach()
    for batch in loader:
        assert torch.equal(batch.x, data.x[batch.n_id])
        data.x += 1


@WORKERS
@pytest.mark.parametrize("method", ["filter_fn", "collate_fn"])
def test_an_overridden_method_runs(data, method, workers):
    def marking(self, value):
        batch = getattr(NeighborLoader, method)(self, value)
        batch.mark = True
        return batch

    options = {"multiprocessing_context": "fork"} if workers and method == "collate_fn" else {}  # it is not picklable
    loader = type("Marking", (NeighborLoader,), {method: marking})(
        data, [2], batch_size=25, num_workers=workers, **options
    )
    assert [batch.mark for batch in (*loader, loader([1]))] == [True] * 3


def test_worker_hooks_run_in_worker_processes(data):
    def add_worker(batch):
        batch.worker = torch.utils.data.get_worker_info().id
        return batch

    def shift_labels(_worker):
        data.y += 100

    options = {"batch_size": 25, "num_workers": 2, "multiprocessing_context": "fork"}
    loader = NeighborLoader(data, [2], transform=add_worker, filter_per_worker=True, **options)
    assert [batch.worker for batch in loader] == [0, 1]
    assert [batch.y[0] for batch in NeighborLoader(data, [2], worker_init_fn=shift_labels, **options)] == [100, 125]


def test_a_collate_fn_argument_is_not_ignored_in_silence(data):
    with pytest.warns(hb.HopbenchWarning, match="override that method"):
        NeighborLoader(data, [2], collate_fn=list)


@WORKERS
def test_samplers_decide_the_seeds(data, workers):
    data.y = (data.y < 2).long()
    torch.manual_seed(0)
    loader = NeighborLoader(data, [2], batch_size=50, sampler=ImbalancedSampler(data), num_workers=workers)
    assert 15 < sum(seed < 2 for seed in seeds_of(loader)[0]) < 35
    without_a_length = (batch for batch in [[4], [9, 3]])
    assert seeds_of(NeighborLoader(data, [2], batch_sampler=without_a_length, num_workers=workers)) == [[4], [9, 3]]
    with pytest.raises(hb.InputError, match="index 50 is out of range"):
        list(NeighborLoader(data, [2], sampler=[50], num_workers=workers))


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_torchs_other_arguments(data):
    pytest.importorskip("torch", "2.6")  # for in_order
    options = {"in_order": False, "pin_memory_device": "", "prefetch_factor": 128, "timeout": 30}
    assert len(list(NeighborLoader(data, [2], batch_size=10, num_workers=1, **options))) == 5
    batch = LinkNeighborLoader(data, [2], neg_sampling="triplet", neg_sampling_ratio=2)([0, 1])
    assert batch.edge_label.tolist() == [1, 1, 0, 0, 0, 0]


def test_the_sampler_serves_pygs_own_loaders_and_follows_its_options(data):
    del data.names  # PyG's own loader cannot index a list
    sampler = NeighborSampler(data, [1])
    for loader in (
        NodeLoader(data, sampler, batch_size=50),
        NeighborLoader(data, [], neighbor_sampler=sampler, batch_size=50),
    ):
        sampler.num_neighbors = [1]
        (batch,) = loader
        assert (batch.num_edges, torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])) == (50, True)
        sampler.num_neighbors = [-1]
        assert next(iter(loader)).num_edges == 400
    links = hopbench.pyg.LinkLoader(data, NeighborSampler(data, [-1], exclude="self"), batch_size=400)
    assert next(iter(links)).num_edges == 0


def test_backward_sampling_takes_out_edges(shop):
    sampler = NeighborSampler(shop, [-1], sample_direction="backward")
    edges = NodeLoader(shop, sampler, ("user", torch.tensor([3])))([0])
    assert edges[BUYS].e_id.tolist() == (shop[BUYS].edge_index[0] == 3).nonzero().flatten().tolist() != []
    assert torch.equal(edges["item"].n_id[edges[BUYS].edge_index[1]], shop[BUYS].edge_index[1, edges[BUYS].e_id])


def test_weighted_negatives(data):
    pytest.importorskip("torch_geometric", "2.6")  # for src_weight
    negatives = NegativeSampling("binary", 2, src_weight=torch.eye(50)[7], dst_weight=torch.eye(50)[9])
    batch = LinkNeighborLoader(data, [2], neg_sampling=negatives)([0, 1])
    assert batch.n_id[batch.edge_label_index[:, 2:]].tolist() == [[7] * 4, [9] * 4]


def test_disjoint_triplets_list_every_first_negative_first(data):
    batch = LinkNeighborLoader(data, [], neg_sampling=NegativeSampling("triplet", 2), disjoint=True)([0, 1, 2])
    assert (batch.batch.tolist(), batch.dst_neg_index.tolist()) == ([0, 1, 2] * 4, [[6, 9], [7, 10], [8, 11]])


def test_negatives_exist_at_their_links_time_or_are_the_oldest_node(data):
    data.time = torch.arange(50).flip(0) + 10
    options = {"time_attr": "time", "neg_sampling": NegativeSampling("triplet", 20)}
    batch = LinkNeighborLoader(data, [1], data.edge_index[:, :2], None, torch.tensor([0, 12]), **options)([0, 1])
    assert [set(row.tolist()) for row in batch.n_id[batch.dst_neg_index]] == [{49}, {47, 48, 49}]


def test_links_on_a_graph_with_no_edges():
    data = HeteroData(user={"x": torch.arange(5.0)}, item={"num_nodes": 4})
    (batch,) = LinkNeighborLoader(data, [], (BUYS, torch.tensor([[4, 1], [0, 3]])), batch_size=2)
    assert batch["user"].x[batch[BUYS].edge_label_index[0]].tolist() == [4, 1]


def test_heterogeneous_bidirectional_edges_are_sorted(shop):
    src, dst = NeighborLoader(shop, [3, 3], "item", subgraph_type="bidirectional")(range(5))[BUYS].edge_index
    assert ((dst * 100 + src).diff() > 0).all()


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_adj_t_as_a_torch_tensor(layout):
    dense = (torch.rand(20, 20) < 0.3) * torch.rand(20, 20)
    data = Data(edge_index=dense.nonzero().T, edge_weight=dense[dense > 0], num_nodes=20)
    batch = NeighborLoader(ToSparseTensor(layout=layout)(data), [-1])([3, 8])
    assert (batch.adj_t.layout, "edge_index" in batch) == (layout, False)
    assert torch.equal(batch.adj_t.to_dense()[:2], dense.T[[3, 8]][:, batch.n_id])


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("to_sparse", [torch.Tensor.to_sparse_csr, torch.Tensor.to_sparse_coo, scipy.sparse.csr_matrix])
def test_sparse_features_give_their_rows(data, to_sparse):
    dense = data.x.relu()
    data.x = to_sparse(dense)
    batch = NeighborLoader(data, [2])([7, 1])
    rows = batch.x.to_dense() if torch.is_tensor(batch.x) else torch.from_numpy(batch.x.toarray())
    assert torch.equal(rows, dense[batch.n_id])


@WORKERS
def test_feature_and_graph_stores(shop, workers):
    class Custom(HeteroData):
        pass

    features, structure = MyFeatureStore(), MyGraphStore()
    features.put_tensor(shop["user"].x, group_name="user", attr_name="x", index=None)
    structure.put_edge_index(tuple(shop[BUYS].edge_index), edge_type=BUYS, layout="coo", size=(30, 20))
    (batch,) = NeighborLoader((features, structure), [2], "item", batch_size=20, custom_cls=Custom, num_workers=workers)
    assert (type(batch), torch.equal(batch["user"].x, shop["user"].x[batch["user"].n_id])) == (Custom, True)
    assert torch.equal(batch["user"].n_id[batch[BUYS].edge_index[0]], shop[BUYS].edge_index[0, batch[BUYS].e_id])


ORDERS = {
    "shuffled": lambda: {"shuffle": True},
    "workers": lambda: {"shuffle": True, "num_workers": 2},
    "a sampler": lambda: {"sampler": SubsetRandomSampler(range(0, 400, 3))},
    "a hook": lambda: {"shuffle": True, "num_workers": 1, "worker_init_fn": id},
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_state_resumes_the_epoch(data, order):
    def new_loader():
        return LinkNeighborLoader(data, [2], batch_size=32, neg_sampling_ratio=1, **ORDERS[order]())

    loader = new_loader()
    batches = iter(loader)
    next(batches), next(batches)
    resumed = new_loader()
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    rest = edge_ids(resumed)
    assert (rest, len(rest)) == (edge_ids(batches), len(loader) - 2)
    assert len(list(resumed)) == len(loader)


def test_a_state_from_the_last_batch_starts_a_new_epoch(data):
    loader = NeighborLoader(data, [2], batch_size=25)
    states = [loader.state_dict() for _ in loader]
    loader.load_state_dict(states[-1])
    assert len(list(loader)) == 2


def test_a_state_that_cannot_be_resumed_is_refused(data):
    def new_loader(seed, fanouts=(2,)):
        order = RandomSampler(range(50), generator=torch.Generator().manual_seed(seed))
        return NeighborLoader(data, fanouts, batch_size=5, sampler=order)

    loader = new_loader(0)
    next(iter(loader))
    with pytest.raises(hb.InputError, match="saved with fanouts"):
        new_loader(0, [3]).load_state_dict(loader.state_dict())
    resumed = new_loader(1)
    resumed.load_state_dict(loader.state_dict())
    with pytest.raises(hb.InputError, match="another order"):
        list(resumed)


def test_set_epoch_fixes_the_batches_and_reaches_the_sampler(data):
    order = DistributedSampler(range(50), num_replicas=2, rank=1)
    loader = NeighborLoader(data, [2], batch_size=5, sampler=order)
    loader.set_epoch(3)
    third, fourth = edge_ids(loader), edge_ids(loader)
    loader.set_epoch(3)
    assert (edge_ids(loader), order.epoch, third != fourth) == (third, 3, True)


def test_a_used_loader_can_be_copied(data):
    loader = NeighborLoader(data, [2], batch_size=25, num_workers=1)
    loader.set_epoch(0)
    list(loader)
    copies = [pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader)]
    assert edge_ids(copies[0]) == edge_ids(copies[1]) == edge_ids(loader)


def test_reverse_types_names_the_edges_that_exclusion_removes(shop):
    buys, other = ("user", "buys", "item"), ("item", "tempts", "user")
    shop[other].edge_index = shop[buys].edge_index.flip(0)
    options = {"edge_label_index": buys, "batch_size": 200, "reverse_types": {buys: other}}
    (batch,) = LinkNeighborLoader(shop, [-1], exclude="reverse", **options)
    assert [store.num_edges for store in batch.edge_stores] == [0, 200, 0]
    with pytest.raises(hb.InputError, match="reverse_types only tells"):
        LinkNeighborLoader(shop, [-1], **options)
