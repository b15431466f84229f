"""The oracle. It judges batches against the graph's input edge list, and shares no code with the kernels."""
