"""Drop-in replacements for PyG's loaders, built on hopbench's sampler. Users import them from `hopbench.pyg`."""
