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
    "attributes": "the named attributes of each node, edge and graph",
    "zero-weight": "no edge of weight 0",
    "future": "no edge later than its seed, at any hop",
    "window": "no edge from before the window",
    "most-recent": "only the most recent edges",
    "excluded": "no seed link, where those are excluded",
    "disjoint": "one subgraph for each seed, with no edge between two",
    "tree": "a node of its own for each edge's source",
    "induced": "exactly the edges between the batch's nodes",
    "bidirectional": "each pair once in each direction",
    "links": "the seed links with their labels, and their ends as the seed nodes",
    "negatives": "as many negatives as were asked for, by their rule",
    "whole-graphs": "each graph whole, and apart from the others",
    "order": "nodes in order of first appearance",
    "batch-size": "full batches, but for one",
    "each-seed-once": "each seed once an epoch",
    "seed-order": "the seeds in the given order",
    "held-batch": "a batch that stays valid while it is held",
    "distribution": "every neighbour as likely as its weight makes it, or else equally",
    "stream": "a random stream of its own for each batch",
}


@dataclass(frozen=True)
class Violation:
    """One broken rule: its name, as in `RULES`, and the first place that breaks it."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
