"""Rank processes on loopback. They stay alive from test to test, because each takes seconds to import torch."""

import multiprocessing
import os
import traceback
import warnings
from datetime import timedelta

from hopsampler.errors import RankError


def _serve(connection, rank, size, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{store}", timedelta(seconds=120), size, rank)
    while call := connection.recv():
        function, arguments = call
        try:
            connection.send(function(rank, *arguments))
        except Exception as error:
            error.add_note(traceback.format_exc())
            connection.send(error)


class Ranks:
    def __init__(self, size, folder):
        context = multiprocessing.get_context("spawn")
        self.size = size
        self.pipes = []
        self.processes = []
        for rank in range(size):
            parent_end, child_end = context.Pipe()
            process = context.Process(target=_serve, args=(child_end, rank, size, folder / "store"))
            process.start()
            child_end.close()
            self.processes.append(process)
            self.pipes.append(parent_end)

    def outcomes(self, function, *arguments, only=None):
        """Call `function(rank, *arguments)` on all ranks. Returns what it returned or raised on each, or on `only`."""
        for pipe in self.pipes:
            pipe.send((function, arguments))
        return [self.pipes[rank].recv() for rank in only or range(self.size)]

    def run(self, function, *arguments):
        """Like `outcomes`, but raises if any rank did."""
        outcomes = self.outcomes(function, *arguments)
        if errors := [outcome for outcome in outcomes if isinstance(outcome, Exception)]:
            # Prefer the original error to the RankErrors that it causes on the other ranks.
            raise min(errors, key=lambda error: isinstance(error, RankError))
        return outcomes

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.join()
