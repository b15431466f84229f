"""Node classification with GraphSAGE under DistributedDataParallel.

    torchrun --standalone --nproc-per-node 2 ddp.py           # every rank has the whole graph
    torchrun --standalone --nproc-per-node 2 ddp.py FOLDER    # every rank has one partition

The partitions are written to FOLDER, which all ranks must be able to read.
"""

import argparse

import torch
from planted import NUM_CLASSES, NUM_FEATURES, communities
from torch import distributed
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import hopbench as hb

FANOUTS = [6, 4]  # how many neighbors to sample per node, in each hop
BATCH_SIZE = 72
NUM_EPOCHS = 3


def partition(graph: hb.Graph, folder: str) -> hb.Graph:
    """Write one partition per rank to `folder`, and return this rank's."""
    if distributed.get_rank() == 0:
        hb.partition_graph(graph, parts=distributed.get_world_size(), out=folder)
    distributed.barrier()
    return hb.load_graph(folder)


def seed_logits_and_labels(model: torch.nn.Module, batch: hb.Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Run the model, and keep the rows of the seed nodes, which come first in a batch."""
    num_seeds = batch.num_sampled_nodes[0]
    logits = model(batch.x, torch.stack([batch.row, batch.col]))
    return logits[:num_seeds], batch.node_attrs["y"][:num_seeds]


def train(model: torch.nn.Module, graph: hb.Graph, train_nodes: torch.Tensor) -> None:
    model.train()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    sampler = hb.NeighborSampler(graph, FANOUTS)
    # Every rank passes the same seeds, and the loader gives each rank its share of the batches.
    with hb.Loader(sampler, train_nodes, batch_size=BATCH_SIZE, shuffle=True, num_workers=1) as loader:
        for _ in range(NUM_EPOCHS):
            for batch in loader:
                optimizer.zero_grad()
                logits, labels = seed_logits_and_labels(model, batch)
                # All ranks take the same number of steps, so a rank's last batch may have no seeds. It must still
                # run that step. The loss is a sum, because the mean over no seeds would be NaN.
                loss = cross_entropy(logits, labels, reduction="sum") / BATCH_SIZE
                loss.backward()
                optimizer.step()


@torch.no_grad()
def evaluate(model: torch.nn.Module, graph: hb.Graph, test_nodes: torch.Tensor) -> tuple[int, int]:
    """The number of test nodes that are classified correctly, and the number evaluated, over all ranks."""
    model.eval()
    sampler = hb.NeighborSampler(graph, [-1] * len(FANOUTS))  # -1 takes all neighbors
    counts = torch.zeros(2, dtype=torch.int64)
    # The test set fits in one batch. The ranks that do not get it run one step with no seeds.
    with hb.Loader(sampler, test_nodes, batch_size=len(test_nodes), num_workers=1) as loader:
        for batch in loader:
            logits, labels = seed_logits_and_labels(model, batch)
            counts[0] += (logits.argmax(dim=1) == labels).sum()
            counts[1] += len(labels)
    distributed.all_reduce(counts)
    num_correct, num_evaluated = counts.tolist()
    return num_correct, num_evaluated


def train_and_evaluate(folder: str | None) -> None:
    data = communities()
    train_nodes = data.train_mask.nonzero().flatten()
    test_nodes = (~data.train_mask).nonzero().flatten()
    graph = hb.Graph.from_pyg(data)
    if folder:
        graph = partition(graph, folder)

    torch.manual_seed(0)
    model = DistributedDataParallel(
        GraphSAGE(NUM_FEATURES, hidden_channels=32, num_layers=len(FANOUTS), out_channels=NUM_CLASSES)
    )
    train(model, graph, train_nodes)
    num_correct, num_evaluated = evaluate(model, graph, test_nodes)
    if distributed.get_rank() == 0:
        print(f"accuracy {num_correct / num_evaluated:.4f} on {num_evaluated} nodes")


def main() -> None:
    parser = argparse.ArgumentParser(description="GraphSAGE under DistributedDataParallel. Start it with torchrun.")
    parser.add_argument("folder", nargs="?", help="partition the graph into this folder, and sample the partitions")
    folder = parser.parse_args().folder

    distributed.init_process_group("gloo")
    train_and_evaluate(folder)
    # The model must be freed by now: a DDP model that outlives its gloo group can deadlock torch when it is freed.
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
