"""Plain torch programs, each with one fault, as `python faulty_scripts.py NAME`. None knows of hopbench."""

import ctypes
import resource
import sys
import threading

import torch
from torch.utils.data import DataLoader


class Rows:
    def __init__(self, make, count=8):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, number):
        return self.make(number)


def loader(make, count=8, method="fork", **options):
    return DataLoader(Rows(make, count), num_workers=2, multiprocessing_context=method, **options)


def healthy():
    print(sum(int(batch) for batch in loader(torch.tensor)))


def shared_memory():
    list(loader(lambda number: torch.ones(4_000_000)))


def descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    list(loader(torch.tensor, 1000))


def pickles_a_lambda():
    list(loader(torch.tensor, method="spawn", collate_fn=lambda rows: rows))


def read_nowhere(number):
    return ctypes.string_at(0)


def segfault():
    list(loader(read_nowhere))


def deadlock():
    lock = threading.Lock()

    def fetch_under_lock(number):
        with lock:
            return number

    with lock:  # the forked workers get it locked
        batches = iter(loader(fetch_under_lock))
    list(batches)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
