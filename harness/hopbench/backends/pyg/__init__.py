"""PyTorch Geometric (PyG): the backends `pyg-lib` and `torch-sparse`, which are its two sampling kernels."""
