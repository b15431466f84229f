"""Shows whether a loader's workers share a random stream.

Real batches cannot show that, because each worker draws for other seeds. So every worker forks once as it starts,
and the copy samples the same few seeds and exits. The worker's own generators do not advance.
"""

import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hopbench.live import arrays_file
from hopbench.live.base import LiveLoader
from hopsampler.sampling.batch import Batch

_PROBE_SECONDS = 20
# More workers than this add nothing.
_MAX_PROBED_WORKERS = 4


@dataclass(frozen=True)
class _ProbingWorkerInit:
    worker_init: Callable[[int], None] | None
    sample: Callable[[], Batch]
    folder: Path
    epoch: int

    def __call__(self, worker: int) -> None:
        if self.worker_init:
            self.worker_init(worker)
        if worker >= _MAX_PROBED_WORKERS:
            return
        with suppress(OSError), warnings.catch_warnings():  # a probe that is missing is reported
            warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads: the alarm ends a hang
            if pid := os.fork():
                os.waitpid(pid, 0)
            else:
                self._sample_and_exit(worker)

    def _sample_and_exit(self, worker: int) -> None:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_PROBE_SECONDS)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            arrays_file.write(self.folder / f"probe-{self.epoch}-{worker}.pickle", self.sample())
        finally:
            os._exit(0)


@contextmanager
def probing_workers(live: LiveLoader, folder: Path, epoch: int) -> Iterator[None]:
    """Workers that start within this context leave a probe in `folder`."""
    owner = live.worker_owner()
    if owner is None or not owner.num_workers:
        yield
        return
    worker_init = owner.worker_init_fn
    owner.worker_init_fn = _ProbingWorkerInit(worker_init, live.probe(), folder, epoch)
    try:
        yield
    finally:
        owner.worker_init_fn = worker_init


def read_probes(folder: Path) -> Iterator[tuple[int, int, Batch]]:
    """Each probe's epoch, worker and batch."""
    for path in sorted(folder.glob("probe-*.pickle")):
        _, epoch, worker = path.stem.split("-")
        yield int(epoch), int(worker), arrays_file.read(path)
