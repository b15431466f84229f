"""The model of the training workload: a small GraphSAGE in plain torch, which is the same for every backend."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.sampling.blocks import Block

HIDDEN, CLASSES = 32, 8


class Trainer:
    """All types share the weights. Features are cut or padded to one width, and a type with none has zeros.

    `classes` has the class of each node of the seeds' type, or -1. Without it, a seed's class is the largest of its
    first features, so the work is that of real training on any graph.
    """

    def __init__(
        self,
        graph: Graph,
        num_layers: int,
        device: torch.device | str = "cpu",
        classes: Array | None = None,
        seed: int = 0,
    ) -> None:
        self._device = device
        self._classes = None if classes is None else torch.from_numpy(classes).to(device)
        features = [rows for rows in map(graph.features, graph.node_types) if rows is not None]
        self._width = max([CLASSES, *(rows[:1].size for rows in features)])
        widths = [self._width, *[HIDDEN] * (num_layers - 1), CLASSES if classes is None else int(classes.max()) + 1]
        with torch.random.fork_rng(devices=[]):  # the peers draw from torch's generator
            torch.default_generator.manual_seed(seed)
            self._root = nn.ModuleList(map(nn.Linear, widths, widths[1:])).to(device)
            self._neighbors = nn.ModuleList(map(nn.Linear, widths, widths[1:])).to(device)
        self._optimizer = torch.optim.Adam([*self._root.parameters(), *self._neighbors.parameters()], lr=0.01)

    def step(self, blocks: Sequence[Block], x: Mapping[str, Tensor]) -> float:
        """Train on one batch, and give its loss."""
        loss = functional.cross_entropy(*self._logits_and_labels(blocks, x), ignore_index=-1)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return loss.item()

    def accuracy(self, blocks: Sequence[Block], x: Mapping[str, Tensor]) -> float:
        with torch.no_grad():
            logits, labels = self._logits_and_labels(blocks, x)
        return float((logits.argmax(dim=1) == labels).float().mean())

    def _logits_and_labels(self, blocks: Sequence[Block], x: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        hidden = inputs = {name: self._input(x.get(name), count) for name, count in blocks[0].num_sources.items()}
        for number, block in enumerate(blocks):
            hidden = {
                name: self._root[number](hidden[name][:count])
                + self._neighbors[number](_neighbor_means(block, hidden, name))
                for name, count in block.num_destinations.items()
                if count
            }
            if number + 1 < len(blocks):
                hidden = {name: rows.relu() for name, rows in hidden.items()}
        if self._classes is None:
            labels = [inputs[name][: len(rows), :CLASSES].argmax(dim=1) for name, rows in hidden.items()]
        else:
            labels = [self._classes[blocks[-1].destination_ids[name].long()] for name in hidden]
        return torch.cat(list(hidden.values())), torch.cat(labels)

    def _input(self, rows: Tensor | None, count: int) -> Tensor:
        if rows is None or not count:
            return torch.zeros(count, self._width, device=self._device)
        rows = rows.reshape(count, -1).float()
        return rows if rows.shape[1] == self._width else functional.pad(rows, (0, self._width - rows.shape[1]))


def _neighbor_means(block: Block, hidden: Mapping[str, Tensor], name: str) -> Tensor:
    """For each destination of one type, the mean of its neighbors, added up over the edge types."""
    count = block.num_destinations[name]
    total = hidden[name].new_zeros(count, hidden[name].shape[1])
    for (source, _, destination), (row, col) in block.edges.items():
        if destination == name and len(row):
            if (col[1:] < col[:-1]).any():
                row = row[col.argsort(stable=True)]
            sizes = torch.bincount(col, minlength=count)
            total = total + functional.embedding_bag(row.long(), hidden[source], sizes.cumsum(0) - sizes, mode="mean")
    return total
