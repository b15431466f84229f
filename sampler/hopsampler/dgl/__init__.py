"""Drop-in replacements for DGL's neighbor sampler and loader. Users import them from `hopbench.dgl`."""
