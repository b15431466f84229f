"""Real ranks on loopback that stay alive from test to test, since each takes seconds to import torch."""

import multiprocessing
import os
import traceback
import warnings
from datetime import timedelta

from hopbench.errors import RankError


def _serve(connection, rank, size, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{store}", timedelta(seconds=120), size, rank)
    while call := connection.recv():
        try:
            connection.send(call[0](rank, *call[1]))
        except Exception as error:
            error.add_note(traceback.format_exc())
            connection.send(error)


class Ranks:
    def __init__(self, size, folder):
        context = multiprocessing.get_context("spawn")
        self.size, self.pipes, self.processes = size, [], []
        for rank in range(size):
            ours, theirs = context.Pipe()
            self.processes.append(context.Process(target=_serve, args=(theirs, rank, size, folder / "store")))
            self.processes[-1].start()
            theirs.close()
            self.pipes.append(ours)

    def outcomes(self, function, *arguments, of=None):
        """What `function(rank, *arguments)` returned or raised on each rank, or on those `of`."""
        for pipe in self.pipes:
            pipe.send((function, arguments))
        return [self.pipes[rank].recv() for rank in of or range(self.size)]

    def run(self, function, *arguments):
        outcomes = self.outcomes(function, *arguments)
        if errors := [each for each in outcomes if isinstance(each, Exception)]:
            raise min(errors, key=lambda error: isinstance(error, RankError))  # the cause, before its echoes
        return outcomes

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.join()
