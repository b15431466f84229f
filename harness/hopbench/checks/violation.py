"""What the oracle reports."""

from dataclasses import dataclass

# Each rule's name, and what it requires.
RULES = {
    "form": "int64 arrays of one dimension and matching lengths, for every type",
    "range": "every id in range",
    "layers": "every layer's nodes among the input nodes",
    "counts": "a count for every hop that matches the batch",
    "seeds-first": "the seeds as the first nodes, repeats included",
    "unique-nodes": "every other node listed once",
    "stray-node": "only nodes that an edge reaches",
    "real-edge": "only edges of the graph",
    "edge-id": "each edge with its own row number in the input",
    "fanout": "as many edges for each expanded node as the fanout and its row allow",
    "repeat": "no edge twice for one node and hop",
    "features": "each node's own features",
    "order": "nodes in order of first appearance",
    "batch-size": "full batches, but for one",
    "each-seed-once": "each seed once an epoch",
    "seed-order": "the seeds in the given order",
    "held-batch": "a batch that stays valid while it is held",
    "distribution": "every neighbour equally likely",
    "stream": "a random stream of its own for each batch",
}


@dataclass(frozen=True)
class Violation:
    """One broken rule: its name, as in `RULES`, and the first place that breaks it."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
