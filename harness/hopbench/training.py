"""The model of the training workload: a small GraphSAGE in plain torch, which is the same for every backend."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hopbench.graphs.graph import Graph
from hopbench.sampling.blocks import Block

HIDDEN, CLASSES = 32, 8


class Trainer:
    """All types share the weights. Features are cut or padded to one width, and a type with none has zeros.

    A seed's class is the largest of its first features, so the work is that of real training on any graph.
    """

    def __init__(self, graph: Graph, num_layers: int, device: torch.device | str = "cpu") -> None:
        self._device = device
        features = [rows for name in graph.node_types if (rows := graph.features(name)) is not None]
        self._width = max([CLASSES, *(rows[:1].size for rows in features)])
        widths = [self._width, *[HIDDEN] * (num_layers - 1), CLASSES]
        with torch.random.fork_rng(devices=[]):  # the peers draw from torch's generator
            torch.default_generator.manual_seed(0)
            self._own, self._neighbours = (
                nn.ModuleList(map(nn.Linear, widths, widths[1:])).to(device) for _ in range(2)
            )
        self._optimiser = torch.optim.Adam([*self._own.parameters(), *self._neighbours.parameters()], lr=0.01)

    def step(self, blocks: Sequence[Block], x: Mapping[str, Tensor]) -> float:
        """Train on one batch, and give its loss."""
        hidden = inputs = {name: self._input(x.get(name), count) for name, count in blocks[0].num_sources.items()}
        for number, block in enumerate(blocks):
            hidden = {
                name: self._own[number](hidden[name][:count]) + self._neighbours[number](_means(block, hidden, name))
                for name, count in block.num_destinations.items()
                if count
            }
            if number + 1 < len(blocks):
                hidden = {name: rows.relu() for name, rows in hidden.items()}
        labels = torch.cat([inputs[name][: len(rows), :CLASSES].argmax(dim=1) for name, rows in hidden.items()])
        loss = functional.cross_entropy(torch.cat(list(hidden.values())), labels)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        return loss.item()

    def _input(self, rows: Tensor | None, count: int) -> Tensor:
        if rows is None or not count:
            return torch.zeros(count, self._width, device=self._device)
        rows = rows.reshape(count, -1).float()
        return rows if rows.shape[1] == self._width else functional.pad(rows, (0, self._width - rows.shape[1]))


def _means(block: Block, hidden: Mapping[str, Tensor], name: str) -> Tensor:
    """For each destination of one type, the mean of its neighbours, added up over the edge types."""
    count = block.num_destinations[name]
    total = hidden[name].new_zeros(count, hidden[name].shape[1])
    for (source, _, destination), (row, col) in block.edges.items():
        if destination == name and len(row):
            if (col[1:] < col[:-1]).any():
                row = row[col.argsort(stable=True)]
            sizes = torch.bincount(col, minlength=count)
            total = total + functional.embedding_bag(row.long(), hidden[source], sizes.cumsum(0) - sizes, mode="mean")
    return total
