"""GraphSAGE under DDP, on a partitioned graph: `torchrun --standalone --nproc-per-node 2 ddp.py FOLDER`.

It writes the parts to FOLDER, which all ranks must see. With no FOLDER, every rank has the whole graph.
"""

import sys

import torch
from planted import CLASSES, WIDTH, communities
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import hopbench as hb


def seed_outputs(model: torch.nn.Module, batch: hb.Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The seeds' scores and their labels. At an epoch's last step a rank may have no seeds, and runs all the same."""
    seeds = batch.num_sampled_nodes[0]
    return model(batch.x, torch.stack([batch.row, batch.col]))[:seeds], batch.node_attrs["y"][:seeds]


def main(folder: str | None = None) -> None:
    data = communities()
    graph = hb.Graph.from_pyg(data)
    if folder:
        if distributed.get_rank() == 0:
            hb.partition_graph(graph, distributed.get_world_size(), folder)
        distributed.barrier()
        graph = hb.load_graph(folder)  # only this rank's part

    torch.manual_seed(0)
    model = DistributedDataParallel(GraphSAGE(WIDTH, 32, num_layers=2, out_channels=CLASSES))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    train, test = (mask.nonzero()[:, 0] for mask in (data.train_mask, ~data.train_mask))
    # Every rank gives the same seeds, and gets its share of the batches.
    with hb.Loader(hb.NeighborSampler(graph, [6, 4]), train, 72, shuffle=True, num_workers=1) as loader:
        for _ in range(3):
            for batch in loader:
                optimiser.zero_grad()
                # A sum, since the mean over no seeds is NaN.
                loss = torch.nn.functional.cross_entropy(*seed_outputs(model, batch), reduction="sum")
                (loss / 72).backward()
                optimiser.step()

    counts = torch.zeros(2)
    with torch.no_grad(), hb.Loader(hb.NeighborSampler(graph, [-1, -1]), test, 10**13, num_workers=1) as loader:
        for batch in loader:
            scores, labels = seed_outputs(model, batch)
            counts += torch.tensor([(scores.argmax(dim=1) == labels).sum(), len(labels)])
    distributed.all_reduce(counts)
    if distributed.get_rank() == 0:
        print(f"accuracy {counts[0] / counts[1]:.4f} on {counts[1]:.0f} nodes")


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    main(*sys.argv[1:2])
    # Only now that the model is gone: a DDP model that outlives a gloo group can deadlock torch as it is freed.
    distributed.destroy_process_group()
