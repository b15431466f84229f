"""Backends that really go wrong, for `--backend file.py:Class`."""

import ctypes
import os
import tempfile
import time

import hopbench as hb
from hopsampler.distributed.group import Group
from hopsampler.sampling.batch import map_tensors


class _Faulty(hb.Backend):
    def sampler(self, graph, spec, threads=1):
        sampler = hb.get_backend("native").sampler(graph, spec, threads)
        return _Sampler(sampler, self.fault)


class _Sampler:
    def __init__(self, inner, fault):
        self.graph, self.spec, self._inner, self._fault = inner.graph, inner.spec, inner, fault

    def sample(self, seeds, key=0):
        batch = self._inner.sample(seeds, key)
        self._fault(batch)
        return batch


class Secluded(_Faulty):
    """It fails where it can see a network."""

    private_network = True

    def fault(self, batch):
        assert os.readlink("/proc/self/ns/net") != os.environ["OPEN_NETWORK"]


class Segfaults(_Faulty):
    def fault(self, batch):
        ctypes.string_at(0)


class Hangs(_Faulty):
    def fault(self, batch):
        time.sleep(3600)


class HangsInAWorker(_Faulty):
    """It hangs only if HANGING_MARKER names a file, which it makes first."""

    def sampler(self, graph, spec, threads=1):
        self._parent = os.getpid()
        return super().sampler(graph, spec, threads)

    def fault(self, batch):
        if os.getpid() != self._parent and (marker := os.environ.get("HANGING_MARKER")):
            open(marker, "w").close()
            time.sleep(3600)


class Raises(_Faulty):
    def fault(self, batch):
        raise KeyError("lost")


class ShiftsEdgeIds(_Faulty):
    abilities = ("links", "triplet")

    def fault(self, batch):
        batch.edge = map_tensors(batch.edge, lambda ids: ids.roll(1))


class CrashesInRankOne(_Faulty):
    def fault(self, batch):
        if Group.current().rank == 1:
            ctypes.string_at(0)


class WrongInRankOne(_Faulty):
    def fault(self, batch):
        batch.edge = batch.edge.roll(Group.current().rank)


class Leaks(_Faulty):
    def fault(self, batch):
        os.remove(tempfile.mkstemp()[1])
        open(os.path.join(tempfile.gettempdir(), "scratch"), "w").close()


class Refuses(hb.Backend):
    def sampler(self, graph, spec, threads=1):
        raise ValueError("this graph is too round")


class IgnoresWorkers(_Faulty):
    def fault(self, batch):
        pass

    def loader(self, graph, spec, seeds, setup):
        return super().loader(graph, spec, seeds, type(setup)(setup.batch_size))


class ForkOnly(hb.Backend):
    frontiers = ("all",)
    start_methods = ("fork",)
    typed = False
