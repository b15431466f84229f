"""Link prediction with GraphSAGE.

This is an ordinary PyG script, except for the import of `LinkNeighborLoader`.

    python links.py 0 1 2    # prints, for each random seed, how often a held-out link outscores a random pair
"""

import argparse

import torch
from planted import NUM_FEATURES, communities
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from hopbench.pyg import LinkNeighborLoader  # in place of: from torch_geometric.loader import LinkNeighborLoader

FANOUTS = [6, 4]  # how many neighbors to sample per node, in each hop
NUM_EPOCHS = 3
NUM_TRAIN_LINKS = 3000
NUM_TEST_LINKS = 2000


def split_links(data: Data) -> tuple[Data, torch.Tensor, torch.Tensor]:
    """Return a graph for message passing, the training links and the test links.

    The training and test links are removed from the graph, so that the model cannot see what it must predict.
    """
    links = data.edge_index[:, : data.num_edges // 2]  # the second half holds the reverse edges
    num_kept = links.size(1) - NUM_TRAIN_LINKS - NUM_TEST_LINKS
    train_links, test_links, kept_links = links.split([NUM_TRAIN_LINKS, NUM_TEST_LINKS, num_kept], dim=1)
    graph = Data(x=data.x, edge_index=torch.cat([kept_links, kept_links.flip(0)], dim=1))
    return graph, train_links, test_links


def link_scores(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """The dot product of the endpoints' embeddings, for each positive and negative link in the batch."""
    embeddings = model(batch.x, batch.edge_index)
    src_embeddings, dst_embeddings = embeddings[batch.edge_label_index]
    return torch.sum(src_embeddings * dst_embeddings, dim=1)


def train_epoch(model: GraphSAGE, loader: LinkNeighborLoader, optimizer: torch.optim.Optimizer) -> None:
    model.train()
    for batch in loader:
        optimizer.zero_grad()
        loss = binary_cross_entropy_with_logits(link_scores(model, batch), batch.edge_label)
        loss.backward()
        optimizer.step()


@torch.no_grad()
def evaluate(model: GraphSAGE, loader: LinkNeighborLoader) -> float:
    """The fraction of links that score higher than their negative."""
    model.eval()
    is_correct = []
    for batch in loader:
        scores = link_scores(model, batch)
        is_correct.append(scores[batch.edge_label == 1] > scores[batch.edge_label == 0])
    return torch.cat(is_correct).float().mean().item()


def accuracy(seed: int) -> float:
    """Train a model from this random seed, and return its test accuracy."""
    torch.manual_seed(seed)
    graph, train_links, test_links = split_links(communities(signal=2))
    model = GraphSAGE(NUM_FEATURES, hidden_channels=32, num_layers=len(FANOUTS), out_channels=8)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    # "binary" adds one random pair per link. `edge_label` is then 1 for the links and 0 for the random pairs.
    train_loader = LinkNeighborLoader(
        graph, FANOUTS, edge_label_index=train_links, neg_sampling="binary", batch_size=256, shuffle=True
    )
    for _ in range(NUM_EPOCHS):
        train_epoch(model, train_loader, optimizer)

    test_loader = LinkNeighborLoader(
        graph, FANOUTS, edge_label_index=test_links, neg_sampling="binary", batch_size=1000
    )
    return evaluate(model, test_loader)


def main() -> None:
    parser = argparse.ArgumentParser(description="Link prediction with GraphSAGE.")
    parser.add_argument("seeds", nargs="*", type=int, default=[0], help="random seeds, one per training run")
    print(" ".join(f"{accuracy(seed):.4f}" for seed in parser.parse_args().seeds))


if __name__ == "__main__":
    main()
