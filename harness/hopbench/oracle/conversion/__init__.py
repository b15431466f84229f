"""Converts the frameworks' batches to `Batch`, so that the same rules apply to all. It imports no framework.

`pyg`, `dgl` and `graphbolt` read what a batch states. `completion` works out the rest from the graph. Neither step
may repair a mistake, which the rules have to see.
"""
