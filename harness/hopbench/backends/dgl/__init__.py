"""The Deep Graph Library (DGL): the backends `dgl`, `graphbolt` and `distdgl`, which share one environment."""
