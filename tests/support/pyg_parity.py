"""Run under PyG with pyg-lib: prints, as JSON, how each case's batches differ between PyG's loader and the drop-in.

No case has randomness: fanouts take every neighbor or the most recent, and negatives have one possible value.
PyG's sort is not stable, so it is told that the edges are sorted already.
"""

import json
import warnings

import numpy as np
import torch
import torch_geometric.loader
import torch_geometric.sampler
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import NegativeSampling
from torch_geometric.testing import MyFeatureStore, MyGraphStore
from torch_geometric.transforms import ToSparseTensor

import hopbench.pyg
import hopbench.pyg.sampler

BUYS, BOUGHT, KNOWS = ("user", "buys", "item"), ("item", "rev_buys", "user"), ("user", "knows", "user")
ALL = [-1, -1]


def edges(num_src, num_dst, count):
    """Distinct pairs, sorted by destination, so that no order depends on how a sort breaks ties."""
    codes = torch.randperm(num_src * num_dst)[:count].sort().values
    return torch.stack([codes % num_src, codes // num_src])


def graph(**more):
    torch.manual_seed(0)
    fields = {
        "x": torch.randn(30, 3),
        "y": np.arange(30),
        "edge_index": edges(30, 30, 70),
        "edge_attr": torch.randn(70, 2).half(),
        "edge_time": torch.arange(70),
        "time": torch.arange(30),
        "title": "a graph",
    }
    return Data(**{name: value for name, value in (fields | more).items() if value is not None})


def shop(with_edges=True):
    torch.manual_seed(1)
    data = HeteroData()
    data["user"].update({"x": torch.randn(20, 2), "time": torch.arange(20)})
    data["item"].num_nodes = 15
    data["shop"].x = torch.randn(4, 2)
    if with_edges:
        data[BOUGHT].edge_index = edges(15, 20, 35)
        data[BUYS].update({"edge_index": edges(20, 15, 40), "edge_attr": torch.arange(40)})
        data[KNOWS].edge_index = edges(20, 20, 30)
    return data


def stores(data):
    features, structure = MyFeatureStore(), MyGraphStore()
    for store in data.node_stores:
        x = store.get("x", torch.zeros(store.num_nodes, 1))
        features.put_tensor(x, group_name=store._key, attr_name="x", index=None)
    for store in data.edge_stores:
        structure.put_edge_index(
            tuple(store.edge_index), edge_type=store._key, layout="coo", size=store.size(), is_sorted=True
        )
    return features, structure


def one_relation():
    """PyG takes the edge types of a store from a set, so with several its order of nodes changes from run to run."""
    return shop().edge_type_subgraph([KNOWS])


def only(node, num_nodes):
    return torch.eye(num_nodes)[node]


class Subgraph(Data):
    pass


def first_hop_only(output):
    count = output.num_sampled_edges[0]
    output.row, output.col, output.edge = output.row[:count], output.col[:count], output.edge[:count]
    return output


def node_cases():
    seeds, times = torch.tensor([4, 29, 0, 17, 9]), torch.tensor([20, 29, 50, 65, 12])
    users = ("user", torch.tensor([3, 19, 0, 7]))
    return {
        "plain": (graph(), ALL, {}),
        "mask": (graph(), ALL, {"input_nodes": torch.arange(30) % 4 == 1}),
        "list and ids": (graph(), ALL, {"input_nodes": [3, 1], "input_id": torch.tensor([70, 80])}),
        "no features": (graph(x=None, y=None, time=None, num_nodes=30), ALL, {}),
        "ids of its own": (graph(n_id=torch.arange(30) + 100, e_id=torch.arange(70) + 100), ALL, {}),
        "int32": (graph(edge_index=graph().edge_index.int()), ALL, {}),
        "no hops": (graph(), [], {}),
        "an empty hop": (graph(), [-1, 0], {}),
        "disjoint": (graph(), ALL, {"disjoint": True}),
        "induced": (graph(), [-1], {"subgraph_type": "induced"}),
        "bidirectional": (graph(), ALL, {"subgraph_type": "bidirectional"}),
        "node times": (graph(), ALL, {"input_nodes": seeds, "input_time": times, "time_attr": "time"}),
        "latest edges": (
            graph(),
            [1, 2],
            {"input_nodes": seeds, "input_time": times, "time_attr": "edge_time", "temporal_strategy": "last"},
        ),
        "adj_t": (ToSparseTensor("edge_time")(graph()), ALL, {}),
        "sampler": (graph(), ALL, {"sampler": [5, 7, 2, 8, 5]}),
        "batch sampler": (graph(), ALL, {"batch_sampler": [[1], [9, 3, 2]], "batch_size": 1}),
        "output transform": (graph(), ALL, {"transform_sampler_output": first_hop_only}),
        "drop last, with workers": (graph(), ALL, {"drop_last": True, "num_workers": 2}),
        "stores": (stores(graph()), ALL, {"input_nodes": seeds, "custom_cls": Subgraph}),
        "heterogeneous": (shop(), ALL, {"input_nodes": "item"}),
        "fanouts by type": (shop(), {BUYS: [-1, 0], BOUGHT: [0, -1], KNOWS: [0, -1]}, {"input_nodes": "item"}),
        "heterogeneous times": (shop(), ALL, {"input_nodes": users, "input_time": times[:4], "time_attr": "time"}),
        "heterogeneous bidirectional": (shop(), [-1], {"input_nodes": users, "subgraph_type": "bidirectional"}),
        "heterogeneous induced": (shop(), [-1], {"input_nodes": users, "subgraph_type": "induced"}),
        "heterogeneous adj_t": (ToSparseTensor()(shop()), [-1], {"input_nodes": users}),
        "heterogeneous stores": (stores(one_relation()), [-1], {"input_nodes": users}),
    }


def link_cases():
    links, times = torch.tensor([[1, 5, 9, 12, 3], [2, 0, 14, 7, 2]]), torch.tensor([15, 19, 16, 17, 18])
    cases = {
        "all edges": (graph(), ALL, {}),
        "labels": (graph(), ALL, {"edge_label_index": links, "edge_label": torch.arange(10.0).view(5, 2)}),
        "no edges": (shop(with_edges=False), [], {"edge_label_index": (BUYS, links)}),
        "a new type": (shop(), [-1], {"edge_label_index": (("user", "likes", "item"), links)}),
        "stores": (stores(one_relation()), [-1], {"edge_label_index": (KNOWS, links)}),
        "no node is old enough": (
            graph(time=torch.arange(30) + 100),
            ALL,
            {"edge_label_index": links, "edge_label_time": times, "time_attr": "time", "neg_sampling": "binary"},
        ),
    }
    graphs = {"": (graph(), links, 30, 30), "two types": (shop(), (BUYS, links), 20, 15)}
    graphs |= {"reversed types": (shop(), (BOUGHT, links), 15, 20), "one type": (shop(), (KNOWS, links), 20, 20)}
    for name, (data, index, num_src, num_dst) in graphs.items():
        for mode, amount in (("binary", 0.5), ("binary", 2), ("triplet", 1), ("triplet", 2)):
            negatives = NegativeSampling(mode, amount, src_weight=only(4, num_src), dst_weight=only(6, num_dst))
            for variant, options in {
                "": {"edge_label": torch.arange(5)} if mode == "binary" else {},
                "disjoint": {"disjoint": True},
                "temporal": {"time_attr": "time", "edge_label_time": times},
            }.items():
                arguments = {"edge_label_index": index, "neg_sampling": negatives, **options}
                cases[f"{name} {mode} {amount} {variant}"] = (data, [-1], arguments)
    return cases


def described(value):
    if hasattr(value, "coo"):
        return [described(part) for part in value.coo()], value.sizes()
    return (str(value.dtype), tuple(value.shape), value.tolist()) if hasattr(value, "dtype") else value


def fields_of(batch):
    fields = {f"{store._key}.{name}": described(value) for store in batch.stores for name, value in store.items()}
    return fields | {"class": type(batch).__name__}


def differences(theirs, ours):
    theirs, ours = list(map(fields_of, theirs)), list(map(fields_of, ours))
    found = [] if len(theirs) == len(ours) > 0 else [f"{len(theirs)} and {len(ours)} batches"]
    for expected, actual in zip(theirs, ours, strict=False):
        for name in sorted(expected.keys() | actual.keys()):
            if expected.get(name) != actual.get(name):
                found.append(f"{name}: {expected.get(name)} and {actual.get(name)}"[:300])
    return found[:3]


def compare(loader_name, data, fanouts, options):
    theirs, ours = (
        getattr(module, loader_name)(data, fanouts, **{"batch_size": 4, "is_sorted": True} | options)
        for module in (torch_geometric.loader, hopbench.pyg)
    )
    return differences(theirs, ours)


def compare_samplers(data, input_nodes, **options):
    theirs, ours = (
        torch_geometric.loader.NodeLoader(
            data, module.NeighborSampler(data, [-1], is_sorted=True, **options), input_nodes, batch_size=4
        )
        for module in (torch_geometric.sampler, hopbench.pyg.sampler)
    )
    return differences(theirs, ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    assert torch_geometric.typing.WITH_PYG_LIB
    results = {f"nodes: {name}": compare("NeighborLoader", *case) for name, case in node_cases().items()}
    results |= {f"links: {name}": compare("LinkNeighborLoader", *case) for name, case in link_cases().items()}
    results["sampler"] = compare_samplers(graph(), None)
    results["heterogeneous sampler"] = compare_samplers(shop(), "user", disjoint=True)
    print(json.dumps(results))
