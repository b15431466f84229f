"""torch-cluster, which draws the walks of PyG's `Node2Vec` if p or q is not 1."""
