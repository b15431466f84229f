"""Trains GraphSAGE to classify nodes and to predict links. Only the first import differs from a DGL script."""

from hopbench.dgl import DataLoader, NeighborSampler, as_edge_prediction_sampler, negative_sampler  # isort: skip

import dgl
import torch
from dgl.nn import SAGEConv
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

NUM_NODES, NUM_CLASSES, NUM_FEATURES, WIDTH = 3000, 4, 16, 32


def communities() -> dgl.DGLGraph:
    """Most edges join two nodes of the same class. The second half of the edges are the reverses of the first."""
    generator = torch.Generator().manual_seed(0)
    label = torch.arange(NUM_NODES) % NUM_CLASSES
    src, dst = torch.randint(NUM_NODES, (2, 6 * NUM_NODES), generator=generator)
    dst = torch.where(torch.rand(len(dst), generator=generator) < 0.8, dst - label[dst] + label[src], dst)
    g = dgl.graph((torch.cat([src, dst]), torch.cat([dst, src])), num_nodes=NUM_NODES)
    g.ndata["feat"] = 0.5 * torch.eye(NUM_FEATURES)[label] + torch.randn(NUM_NODES, NUM_FEATURES, generator=generator)
    g.ndata["label"] = label
    return g


class Sage(torch.nn.Module):
    def __init__(self, num_outputs: int) -> None:
        super().__init__()
        self.first = SAGEConv(NUM_FEATURES, WIDTH, "mean")
        self.second = SAGEConv(WIDTH, num_outputs, "mean")

    def forward(self, blocks: list[dgl.DGLGraph]) -> torch.Tensor:
        hidden = self.first(blocks[0], blocks[0].srcdata["feat"]).relu()
        outputs: torch.Tensor = self.second(blocks[1], hidden)
        return outputs


def classify_nodes(seed: int = 0) -> float:
    """Returns the accuracy on the test nodes."""
    g = communities()
    torch.manual_seed(seed)
    train_nodes, test_nodes = torch.arange(NUM_NODES).chunk(2)
    sampler = NeighborSampler([5, 10], prefetch_node_feats=["feat"], prefetch_labels=["label"])
    model = Sage(NUM_CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    loader = DataLoader(g, train_nodes, sampler, batch_size=128, shuffle=True)
    for _ in range(4):
        for _input_nodes, _output_nodes, blocks in loader:
            optimizer.zero_grad()
            cross_entropy(model(blocks), blocks[-1].dstdata["label"]).backward()
            optimizer.step()

    with torch.no_grad():
        batches = DataLoader(g, test_nodes, sampler, batch_size=512)
        hits = [model(blocks).argmax(1) == blocks[-1].dstdata["label"] for _, _, blocks in batches]
    return torch.cat(hits).float().mean().item()


def predict_links(seed: int = 0) -> float:
    """Returns how often a test link scores above its negative."""
    g = communities()
    torch.manual_seed(seed)
    num_links = g.num_edges() // 2
    train_links, test_links = torch.arange(num_links).split([num_links - 4000, 4000])
    sampler = as_edge_prediction_sampler(
        NeighborSampler([5, 10], prefetch_node_feats=["feat"]),
        exclude="reverse_id",
        reverse_eids=torch.arange(g.num_edges()).roll(num_links),
        negative_sampler=negative_sampler.Uniform(1),
    )
    model = Sage(WIDTH)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def scores(pair_graphs: list[dgl.DGLGraph], blocks: list[dgl.DGLGraph]) -> list[torch.Tensor]:
        embeddings = model(blocks)
        return [(embeddings[src] * embeddings[dst]).mean(1) for src, dst in (pairs.edges() for pairs in pair_graphs)]

    for _input_nodes, *pair_graphs, blocks in DataLoader(g, train_links, sampler, batch_size=256, shuffle=True):
        positive, negative = scores(pair_graphs, blocks)
        labels = torch.cat([torch.ones_like(positive), torch.zeros_like(negative)])
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(torch.cat([positive, negative]), labels).backward()
        optimizer.step()

    with torch.no_grad():
        batches = DataLoader(g, test_links, sampler, batch_size=256)
        wins = [torch.gt(*scores(pair_graphs, blocks)) for _, *pair_graphs, blocks in batches]
    return torch.cat(wins).float().mean().item()


if __name__ == "__main__":
    print(f"node accuracy: {classify_nodes():.3f}, links ranked above a negative: {predict_links():.3f}")
