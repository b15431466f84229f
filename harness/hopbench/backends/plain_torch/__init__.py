"""Baselines that need nothing but torch: the backends `plain-torch` and `torch-loader`."""
