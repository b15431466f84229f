"""The rules that the oracle enforces, and the report of a violated one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from hopsampler.errors import one_of

# Each rule's name, and what it requires. Records store these texts as `expected`, and a diagnosis is looked up by
# them, so rewording one loses the diagnosis of older records.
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
    "shared-draws": "one random value per node and hop, which all rows share",
    "dead-end": "a walk that ends at a node with no out-edge, and nowhere else",
    "distribution": "every neighbor as likely as its weight makes it, or else equally",
    "stream": "a random stream of its own for each batch",
}
# The other rules cannot be applied to a batch that violates one of these, so they cannot be waived.
_ESSENTIAL_RULES = ("form", "range", "layers")


def waived_rules(names: Collection[str]) -> frozenset[str]:
    """Validate the names of rules to waive."""
    if isinstance(names, str):
        names = [names]
    choices = [rule for rule in RULES if rule not in _ESSENTIAL_RULES]
    return frozenset(one_of("rule to waive", name, choices) for name in names)


@dataclass(frozen=True)
class Violation:
    """A violated rule: its name in `RULES`, and a message that describes the first place where it is violated."""

    rule: str
    message: str
    fix: str = field(default="", compare=False)  # `check_loader` gives one, since it knows the framework

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def unwaived(violations: Iterable[Violation], waived: Collection[str]) -> list[Violation]:
    return [violation for violation in violations if violation.rule not in waived]
