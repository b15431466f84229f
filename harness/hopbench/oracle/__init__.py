"""The oracle validates sampled batches against the graph's input edge list. It shares no code with the kernels."""
