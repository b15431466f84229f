"""Ranks of a torch.distributed process group: meeting, exchanging arrays, and naming the one that is lost."""
