"""`Runner`: keeps a pipeline of workers going for a loader, and replaces it after an error, a fork or a shortage."""

import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hopkernels.interrupts import interrupts_deferred
from hopsampler.errors import HopbenchWarning, ResourceError
from hopsampler.loading.device_placement import pipeline_class
from hopsampler.loading.job import Job
from hopsampler.loading.pipeline import Pipeline, WorkerOptions
from hopsampler.loading.workers.restarting import RestartingWorker
from hopsampler.loading.workers.shared_slots import SlotShortageError
from hopsampler.system.disk import disk_folder


class Runner:
    def __init__(self, job: Job, worker_options: WorkerOptions) -> None:
        self.job = job
        self.worker_options = worker_options
        self._pipeline: Pipeline | None = None
        self._locks: dict[int, threading.RLock] = {}

    @property
    def lock(self) -> "threading.RLock":
        """This process's lock. A forked child needs a new one, since another thread may have held the parent's."""
        pid = os.getpid()
        return self._locks.get(pid) or self._locks.setdefault(pid, threading.RLock())

    @property
    def worker_pids(self) -> list[int]:
        workers = list(self._pipeline.workers) if self._pipeline else []  # a copy: another thread may be closing them
        pids = [worker.pid for worker in workers if isinstance(worker, RestartingWorker)]
        return [pid for pid in pids if pid]

    def with_pipeline(self, action: Callable[[Pipeline], Any]) -> Any:
        """Call `action` with the pipeline, starting the workers if needed. The caller must hold `lock`.

        Any exception, including Ctrl-C, stops the workers, because their state is then unknown.
        """
        while True:
            try:
                pipeline = self._pipeline
                if pipeline is None or pipeline.pid != os.getpid() or pipeline.is_in_use:
                    pipeline = self._start_pipeline()
                pipeline.is_in_use = True  # this stays set if a second Ctrl-C cuts the clean-up short
                result = action(pipeline)
                pipeline.is_in_use = False
                return result
            except SlotShortageError as shortage:
                self.close()
                self._switch_to_low_memory(shortage)
            except BaseException as error:
                self.job.abort(error)
                self.close()
                raise

    def _start_pipeline(self) -> Pipeline:
        self.close()
        device_placement = self.job.device_placement
        device_placement.check()  # this may be a forked process, which cannot use CUDA
        pipeline_type = pipeline_class(device_placement, self.worker_options.num_workers)
        self._pipeline = pipeline_type(self.job, self.worker_options)
        return self._pipeline

    def _switch_to_low_memory(self, shortage: SlotShortageError) -> None:
        """From now on, prefetch one batch per worker, and pass batches through files if there is a disk."""
        options = self.worker_options
        if options.low_memory or not options.restarts.allowed:
            raise ResourceError(f"{shortage}: use fewer workers or smaller batches, or hold fewer") from None
        slot_folder = disk_folder()
        self.worker_options = replace(options, low_memory=True, prefetch=1, slot_folder=slot_folder)
        message = f"shared memory is short ({shortage}), so this loader now prefetches one batch per worker"
        if slot_folder:
            message += f", and passes batches through unnamed files in {slot_folder}"
        warnings.warn(message, HopbenchWarning, stacklevel=2)

    def close(self) -> None:
        # Another thread may hold the lock while it waits for a batch, so end that wait first.
        pipeline = self._pipeline
        if pipeline:
            pipeline.is_in_use = True
            for worker in list(pipeline.workers):
                worker.cancel_wait()
        with self.lock:
            if self._pipeline is not None:
                with interrupts_deferred():
                    pipeline, self._pipeline = self._pipeline, None
                    pipeline.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pipeline": None, "_locks": {}}
