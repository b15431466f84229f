"""DGF, Google's Graph Flow, the successor of TF-GNN."""
