"""Communication between the ranks of a torch.distributed process group."""
