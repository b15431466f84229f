"""The machinery of asv suites, for any project. `hopbench.asv` and `hopbench.asv_plugin` are its public names."""
