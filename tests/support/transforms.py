"""Worker transforms. They live here so that spawned workers can import them."""

import ctypes
import faulthandler
import os
import random
import time

import numpy as np
import torch

import hopbench as hb

kept = []


def double_features(batch):
    batch.x = batch.x * 2
    batch.pid = os.getpid()
    return batch


def odd_values(batch):
    return {
        "half": batch.x.to(torch.bfloat16),
        "transposed": batch.x.t(),
        "scalar": batch.node.sum(),
        "strided_one": batch.x[:1, 0],
        "mask": batch.node > 5,
        "empty": batch.node[:0],
        "sparse": torch.eye(2).to_sparse(),
        "array": batch.node.numpy()[::2],
        "text": "x" * 1_000_000,
    }


def global_draws(batch):
    return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002


def keep_batches(batch):
    kept.append((batch, batch.node.clone()))
    return all(torch.equal(old.node, copy) for old, copy in kept)


def matrix_product(batch):
    return (torch.ones(400, 400) @ torch.ones(400, 400))[0, 0].item()


def _has_seed_eight(batch):
    return batch.node[0] == 8


def raises(batch):
    if _has_seed_eight(batch):
        raise KeyError("no such label")
    return batch


def segfaults(batch):
    faulthandler.disable()  # pytest's, which would print this crash as if it were a test's
    return ctypes.string_at(0) if _has_seed_eight(batch) else batch


def sleeps_for_good(batch):
    if _has_seed_eight(batch):
        time.sleep(3600)
    return batch


def computes_for_a_while(batch):
    end = time.monotonic() + (1.5 if _has_seed_eight(batch) else 0)
    while time.monotonic() < end:
        pass
    return batch


def spins_for_good(batch):
    while True:
        pass


def uses_cuda(batch):
    return batch.to("cuda")


def returns_a_lambda(batch):
    return lambda: batch


class Reversed(hb.NeighborSampler):
    def sample(self, seeds, key=0, seed_time=None):
        return super().sample(seeds[::-1], key)
