"""Loaders of every kind, built as a user would. Run under a peer's interpreter, it prints what `check_loader` says."""

import json
import sys
import warnings
from functools import partial

import torch

import hopbench as hb

NUM_NODES, NUM_EDGES, NUM_ITEMS = 600, 9000, 300
BUYS, BOUGHT, FOLLOWS = ("user", "buys", "item"), ("item", "rev_buys", "user"), ("user", "follows", "user")


def ids(limit, count):
    return torch.randint(limit, (count,))


def mask(count):
    return torch.rand(count) < 0.5


def pyg_data():
    from torch_geometric.data import Data

    edge_index = torch.stack([ids(NUM_NODES, NUM_EDGES), ids(NUM_NODES, NUM_EDGES)])
    data = Data(x=torch.randn(NUM_NODES, 4), y=ids(5, NUM_NODES), edge_index=edge_index, train_mask=mask(NUM_NODES))
    data.time, data.edge_time = ids(50, NUM_NODES), ids(50, NUM_EDGES)
    data.edge_weight = torch.rand(NUM_EDGES) + 0.1
    return data


def pyg_hetero_data():
    from torch_geometric.data import HeteroData

    data = HeteroData()
    for node_type, count in (("user", NUM_NODES), ("item", NUM_ITEMS)):
        data[node_type].update({"x": torch.randn(count, 3), "time": ids(50, count), "train_mask": mask(count)})
    data[BUYS].edge_index = torch.stack([ids(NUM_NODES, NUM_EDGES), ids(NUM_ITEMS, NUM_EDGES)])
    data[BOUGHT].edge_index = data[BUYS].edge_index.flip(0)
    data[FOLLOWS].edge_index = torch.stack([ids(NUM_NODES, 3000), ids(NUM_NODES, 3000)])
    return data


def pyg_loaders(module):
    """Correct loaders. `module` is `torch_geometric.loader` or `hopbench.pyg`."""
    import torch_geometric.transforms as transforms

    data, hetero = pyg_data(), pyg_hetero_data()
    common = {"batch_size": 64, "shuffle": True}
    nodes = partial(module.NeighborLoader, data, [4, 3], data.train_mask, **common)
    typed = partial(module.NeighborLoader, hetero, input_nodes=("user", hetero["user"].train_mask), **common)
    links = partial(module.LinkNeighborLoader, data, [4, 3], data.edge_index[:, :200], **common)
    typed_links = partial(module.LinkNeighborLoader, hetero, [3, 2], (BUYS, hetero[BUYS].edge_index[:, :200]), **common)
    link_times = {"edge_label_time": 25 + ids(25, 200), "time_attr": "time"}
    with_ids = data.clone()
    with_ids.n_id, with_ids.e_id = torch.arange(NUM_NODES), torch.randperm(NUM_EDGES)
    return {
        "mask": nodes,
        "in order": partial(nodes, shuffle=False, drop_last=True),
        "workers": partial(nodes, num_workers=2),
        "replace": partial(nodes, replace=True),
        "weights": partial(nodes, weight_attr="edge_weight"),
        "disjoint": partial(nodes, disjoint=True),
        "node times": partial(nodes, time_attr="time"),
        "edge times": partial(nodes, time_attr="edge_time", input_time=ids(50, int(data.train_mask.sum()))),
        "last": partial(nodes, time_attr="time", temporal_strategy="last"),
        "bidirectional": partial(nodes, subgraph_type="bidirectional"),
        "transform": partial(nodes, transform=transforms.AddSelfLoops()),
        "custom order": partial(nodes, shuffle=False, sampler=list(range(0, 200, 2))),
        "own ids": partial(module.NeighborLoader, with_ids, [4, 3], **common),
        "all neighbors": partial(module.NeighborLoader, data, [-1], **common),
        "heterogeneous": partial(typed, [3, 2]),
        "fanouts by type": partial(typed, {BUYS: [2, 2], BOUGHT: [3, 0], FOLLOWS: [1, -1]}, num_workers=2),
        "heterogeneous times": partial(typed, [3, 2], time_attr="time"),
        "heterogeneous bidirectional": partial(typed, [3, 2], subgraph_type="bidirectional"),
        "links": links,
        "labels": partial(links, edge_label=ids(3, 200), neg_sampling_ratio=0.5, num_workers=2),
        "triplets": partial(links, neg_sampling={"mode": "triplet", "amount": 2}),
        "timed links": partial(links, neg_sampling_ratio=2, **link_times),
        "timed triplets": partial(links, neg_sampling={"mode": "triplet", "amount": 2}, **link_times),
        "heterogeneous links": partial(typed_links, neg_sampling="binary"),
        "heterogeneous triplets": partial(typed_links, neg_sampling="triplet"),
        "heterogeneous timed links": partial(typed_links, neg_sampling_ratio=1.5, **link_times),
    }


def seed_with_zero(_worker):
    torch.manual_seed(0)


def on_torch_sparse(make_loader):
    import torch_geometric.typing

    torch_geometric.typing.WITH_PYG_LIB = False
    return make_loader()


def pyg_cases():
    import torch_geometric.loader as module

    data = pyg_data()
    nodes = partial(module.NeighborLoader, data, [5, 5], batch_size=64)
    return pyg_loaders(module) | {
        "induced": partial(nodes, subgraph_type="induced"),
        "wrong: repeated seeds": partial(nodes, ids(50, 200)),
        "wrong: unsorted edges": partial(nodes, is_sorted=True),
        "wrong: seeded workers": partial(nodes, num_workers=2, worker_init_fn=seed_with_zero),
        "wrong: torch-sparse": partial(on_torch_sparse, nodes),
    }


def dgl_graphs():
    import dgl

    src, dst = ids(NUM_NODES, NUM_EDGES // 2), ids(NUM_NODES, NUM_EDGES // 2)
    graph = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=NUM_NODES)
    graph.ndata.update({"feat": torch.randn(NUM_NODES, 4), "label": ids(5, NUM_NODES)})
    graph.edata.update({"p": torch.rand(NUM_EDGES) + 0.1, "keep": mask(NUM_EDGES)})
    users, items = ids(NUM_NODES, NUM_EDGES), ids(NUM_ITEMS, NUM_EDGES)
    edges = {BUYS: (users, items), BOUGHT: (items, users), FOLLOWS: (ids(NUM_NODES, 3000), ids(NUM_NODES, 3000))}
    hetero = dgl.heterograph(edges, {"user": NUM_NODES, "item": NUM_ITEMS})
    hetero.nodes["user"].data["feat"] = torch.randn(NUM_NODES, 3)
    return graph, hetero


def seed_dgl(_worker):
    import dgl

    dgl.seed(torch.initial_seed() % 2**30)


def dgl_loaders(module):
    """Correct loaders. `module` is `dgl.dataloading` or `hopbench.dgl`."""
    graph, hetero = dgl_graphs()
    seeds, users = mask(NUM_NODES).nonzero().flatten(), {"user": torch.arange(200)}
    sampler, uniform = partial(module.NeighborSampler, [3, 4]), module.negative_sampler.Uniform(2)
    reverse_ids = torch.arange(NUM_EDGES).roll(NUM_EDGES // 2)

    def loader(graph, seeds, sampler, **options):
        return partial(module.DataLoader, graph, seeds, sampler, batch_size=64, shuffle=True, **options)

    def links(graph, seeds, **options):
        return loader(graph, seeds, module.as_edge_prediction_sampler(sampler(), **options))

    edges = torch.arange(200)
    reverse_types = {"exclude": "reverse_types", "reverse_etypes": {"buys": "rev_buys", "rev_buys": "buys"}}
    return {
        "nodes": loader(graph, seeds, sampler(prefetch_node_feats=["feat"], prefetch_labels=["label"])),
        "csc only": loader(graph.formats("csc"), seeds, sampler(), drop_last=True),
        "workers": loader(graph, seeds, sampler(), num_workers=2, worker_init_fn=seed_dgl),
        "replace": loader(graph, seeds, sampler(replace=True)),
        "weights": loader(graph, seeds, sampler(prob="p")),
        "mask": loader(graph, seeds, sampler(mask="keep")),
        "all neighbors": loader(graph, seeds, module.MultiLayerFullNeighborSampler(1)),
        "induced": loader(graph, seeds, module.ShaDowKHopSampler([3, 2])),
        "heterogeneous": loader(hetero, users, sampler(prefetch_node_feats={"user": ["feat"]})),
        "two seed types": loader(hetero, users | {"item": torch.arange(90)}, sampler()),
        "fanouts by type": loader(hetero, users, module.NeighborSampler([{"buys": 1, "rev_buys": 2, "follows": 0}, 3])),
        "links": links(graph, edges, negative_sampler=uniform),
        "excluded": links(graph, edges, exclude="reverse_id", reverse_eids=reverse_ids, negative_sampler=uniform),
        "global negatives": links(graph, edges, negative_sampler=module.negative_sampler.GlobalUniform(1)),
        "heterogeneous links": links(hetero, {"buys": edges}, negative_sampler=uniform, **reverse_types),
        "links of two types": links(hetero, {"buys": edges, "follows": edges}, exclude="self"),
    }


class SeedGraphBolt:
    is_seeded = False

    def __call__(self, minibatch):
        import dgl.graphbolt as gb

        if not self.is_seeded:
            self.is_seeded = True
            gb.seed(torch.initial_seed() % 2**30)
        return minibatch


def graphbolt_loaders():
    import dgl.graphbolt as gb

    graph, hetero = dgl_graphs()
    del hetero.nodes["user"].data["feat"]
    with_ids = gb.from_dglgraph(graph, is_homogeneous=True, include_original_edge_id=True)
    with_ids.edge_attributes |= {"p": torch.rand(NUM_EDGES) + 0.1, "time": ids(50, NUM_EDGES)}
    plain, typed = gb.from_dglgraph(graph, is_homogeneous=True), gb.from_dglgraph(hetero)
    store = gb.BasicFeatureStore({("node", None, "feat"): gb.TorchBasedFeature(graph.ndata["feat"])})
    nodes = gb.ItemSet(torch.arange(300), names="seeds")
    links = gb.ItemSet(torch.stack(graph.edges(), dim=1)[:200], names="seeds")
    timed = gb.ItemSet((torch.arange(300), ids(50, 300)), names=("seeds", "timestamp"))

    def loader(items, add_stages, workers=0, keys=("feat",)):
        def build():
            pipeline = add_stages(gb.ItemSampler(items, 64, shuffle=True))
            return gb.DataLoader(pipeline.fetch_feature(store, list(keys)), num_workers=workers)

        return build

    exclude = partial(gb.exclude_seed_edges, include_reverse_edges=True)
    return {
        "graphbolt": loader(nodes, lambda pipe: pipe.sample_neighbor(with_ids, [3, 4])),
        "graphbolt without edge ids": loader(nodes, lambda pipe: pipe.sample_neighbor(plain, [3, 4])),
        "graphbolt weights": loader(nodes, lambda pipe: pipe.sample_neighbor(with_ids, [3, 4], prob_name="p")),
        "graphbolt times": loader(
            timed, lambda pipe: pipe.temporal_sample_neighbor(with_ids, [3, 4], edge_timestamp_attr_name="time")
        ),
        "graphbolt heterogeneous": loader(
            gb.HeteroItemSet({"user": nodes}),
            lambda pipe: pipe.sample_neighbor(typed, [torch.tensor([1, 2, 3])] * 2),
            keys=(),
        ),
        "graphbolt links": loader(
            links,
            lambda pipe: pipe.sample_uniform_negative(plain, 2).sample_neighbor(plain, [3, 4]).transform(exclude),
        ),
        "graphbolt workers": loader(
            nodes, lambda pipe: pipe.transform(SeedGraphBolt()).sample_neighbor(plain, [3, 4]), workers=2
        ),
        "wrong: graphbolt workers": loader(nodes, lambda pipe: pipe.sample_neighbor(plain, [3, 4]), workers=2),
    }


def dgl_cases():
    import dgl
    import dgl.graphbolt as gb

    dgl.seed(0)
    gb.seed(0)
    loaders = dgl_loaders(dgl.dataloading)
    uniform = dgl.dataloading.negative_sampler.Uniform(1)
    link_sampler = dgl.dataloading.as_edge_prediction_sampler(
        dgl.dataloading.NeighborSampler([3]), None, None, None, uniform
    )
    return (
        loaders
        | graphbolt_loaders()
        | {
            "wrong: workers": partial(loaders["workers"], worker_init_fn=None),
            "wrong: link workers": partial(
                dgl.dataloading.DataLoader,
                dgl_graphs()[0],
                torch.arange(200),
                link_sampler,
                num_workers=2,
                batch_size=64,
            ),
        }
    )


def verdicts(loaders):
    """For each loader, its first violation as (rule, message, fix), or None."""
    # With a limit, short epochs are not repeated. Only the bias needs that.
    found = {name: hb.check_loader(make(), None if "sparse" in name else 100) for name, make in loaders.items()}
    return {name: [*vars(violations[0]).values()] if violations else None for name, violations in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(int(sys.argv[2]))
    print(json.dumps(verdicts({"pyg": pyg_cases, "dgl": dgl_cases}[sys.argv[1]]())))
