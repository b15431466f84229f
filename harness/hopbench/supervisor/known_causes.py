"""The known causes of crashes and hangs, with their symptoms and fixes. The troubleshooting page lists them all."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hopbench.supervisor.evidence import Evidence, Raised

_SMALL_SHARED_BYTES = 1 << 30
_FRAMEWORK_PATH = re.compile(r"(?<!hopbench/backends)/(torch|torch_geometric|dgl)/")
_LOADER_PATH = r"/(graphbolt|dataloading|sampling|sampler|loader)/"
# Workers that die together interleave their stacks, so a frame may span lines.
_INNERMOST_FRAME = re.compile(r"most recent call first\):\n(.{0,2000}?, line [^\n]*)", re.DOTALL)
_SHARING_FUNCTION = re.compile(r"in (_share_fd_cpu_|_share_filename_cpu_|share_memory_?|_new_shared|reduce_storage)\b")


@dataclass(frozen=True)
class Cause:
    name: str
    explanation: str
    fix: str
    message: str | None = None  # matches the error messages that this cause produces
    shows: Callable[[Evidence], bool] = lambda evidence: False  # recognizes it from signals and blocked processes
    # Patterns for (message, frames), for a generic message that counts only if the traceback's frames match too.
    vague: tuple[str, str] | None = None

    def line_of(self, error: Raised) -> str | None:
        """Return the line of an error's message that points to this cause, if there is one."""
        patterns = [self.message] if self.message else []
        if self.vague:
            vague_message, required_frames = self.vague
            if re.search(required_frames, error.frames):
                patterns.append(vague_message)
        lines = error.message.splitlines()
        return next((line for pattern in patterns for line in lines if re.search(pattern, line)), None)


def _ran_out_of_shared_memory(evidence: Evidence) -> bool:
    """Torch's message blames shared memory for every SIGBUS, so other evidence is required."""
    if evidence.signal != "SIGBUS":
        return False
    innermost_frames = "\n".join(_INNERMOST_FRAME.findall(evidence.crashes + evidence.text))
    if _SHARING_FUNCTION.search(innermost_frames):
        return True
    free_bytes = evidence.pressure.free_shared_bytes
    total_bytes = evidence.pressure.shared_bytes or 0
    if free_bytes is None:
        return False
    # A small /dev/shm can fill up between two readings, so it also counts if the crash was inside a framework.
    may_have_filled = total_bytes < _SMALL_SHARED_BYTES and _FRAMEWORK_PATH.search(innermost_frames) is not None
    return free_bytes < total_bytes / 4 or may_have_filled


def _any_process_waits(wait: str, role: str = "") -> Callable[[Evidence], bool]:
    return lambda evidence: any(
        process.wait == wait and process.role != "helper" and role in process.role
        for process in evidence.blocked_processes
    )


def _killed_by(*signals: str) -> Callable[[Evidence], bool]:
    return lambda evidence: evidence.signal in signals


def _is_deadlocked(evidence: Evidence) -> bool:
    """No process waits for a timer or for outside input, so nothing will end any of the waits."""
    routine_waits = ("batch", "work", "child", "ranks")  # if there are only these, another cause fits better
    internal_waits = (*routine_waits, "thread", "lock", "shared lock", "queue")
    processes = [process for process in evidence.blocked_processes if process.role != "helper"]
    all_stuck = all(
        (process.wait in internal_waits or process.awaited) and not process.may_wake for process in processes
    )
    return all_stuck and any(process.wait not in routine_waits for process in processes)


def _worker_is_stalled(evidence: Evidence) -> bool:
    return _any_process_waits("batch")(evidence) and not _workers_are_idle(evidence)


def _workers_are_idle(evidence: Evidence) -> bool:
    """A process waits for a batch, while all its workers wait for work."""
    wait_by_pid = {process.pid: process.wait for process in evidence.blocked_processes}
    return any(
        process.wait == "batch" and all(wait_by_pid.get(pid) == "work" for pid in process.awaited)
        for process in evidence.blocked_processes
    )


# The first match wins, so the more specific causes come first.
CAUSES = (
    Cause(
        "gpu-memory",
        "The GPU ran out of memory",
        "Use smaller batches or fanouts, or keep the features or the graph in host memory",
        message=r"CUDA out of memory|CUDA error: out of memory",
    ),
    Cause(
        "shared-memory",
        "Shared memory (/dev/shm) ran out. Torch's workers pass every batch through it, and spawned workers also "
        "receive the graph through it",
        "Enlarge it (docker run --shm-size=8g, or an emptyDir with medium: Memory in Kubernetes), use fewer workers or "
        "smaller batches, or use hopbench's loader, which needs none. `hopbench doctor --graph G` estimates the size",
        message=r"(allocate shared memory|</torch_\w+>|SemLock|sem_open).*No space left|"
        r"unable to write to file </torch_",
        shows=_ran_out_of_shared_memory,
        vague=(r"No space left on device", r"\bSemLock\b"),
    ),
    Cause(
        "descriptors",
        "A process ran out of file descriptors. Each tensor that torch shares between processes holds one",
        "Raise the limit (ulimit -n 65536), clone the batches that you keep, and pack many small graphs into a few "
        "tensors, as hopbench's GraphCollection does",
        message=r"Too many open files|received 0 items of ancdata",
    ),
    Cause(
        "forkserver-descriptors",
        "The fork server passes at most about 250 file descriptors to a worker, and the data set has more tensors",
        "Pack the small graphs into a few tensors, as hopbench's GraphCollection does, or start workers with fork",
        message=r"too many fds",
    ),
    Cause(
        "shared-views",
        "Two views of one tensor were sent to a spawned process, and torch before 2.3 lists their descriptor twice",
        "Clone each view, as in edge_index[0].clone(), or upgrade torch",
        message=r"bad value\(s\) in fds_to_keep",
    ),
    Cause(
        "unpicklable",
        "Spawn and forkserver pickle what the workers run, and a lambda or a local function or class cannot be pickled",
        "Define it at the top level of a module, or pass it as `transform` to hopbench's loader, which runs it in "
        "the main process",
        message=r"cannot be pickled for worker",
        vague=(r"Can't (pickle|get local object|get attribute)|cannot pickle|PicklingError", "multiprocessing/"),
    ),
    Cause(
        "unguarded-main",
        "Spawned workers import the main script, which then starts workers again",
        "Put the script's top-level code under `if __name__ == '__main__':`",
        message=r"An attempt has been made to start a new process|each worker imports the main script",
    ),
    Cause(
        "daemonic-parent",
        "A daemonic process, such as a Pool or DataLoader worker, tried to start workers",
        "Start that process with daemon=False, or use no workers or thread workers inside it",
        message=r"daemonic process(es are not allowed| cannot start)",
    ),
    Cause(
        "cuda-after-fork",
        "A forked process used CUDA after its parent had initialized it",
        "Move batches to the GPU in the main process, or start the workers with spawn",
        message=r"re-initialize CUDA in forked|CUDA error: initialization error|forked after CUDA had started",
    ),
    Cause(
        "placement-mismatch",
        "The seeds and the graph are on devices that cannot access each other's memory",
        "Keep the seeds on the CPU, or pin the graph or move it to the seeds' GPU",
        message=r"indices and graph to be on the same|is in pageable host",
        vague=(r"on the same device|indices should be either on cpu", _LOADER_PATH),
    ),
    Cause(
        "untyped-seeds",
        "The graph is heterogeneous, and the seeds were given without their type",
        "Pass the seeds with their node type or edge type",
        message=r"on a (typed|heterogeneous) graph need an? (edge|node) type|[Mm]ust specify (node|edge) type",
        vague=(
            r"'Tensor' object has no attribute '(get|items|keys)'|^AssertionError$",
            r"graphbolt/|in get_edge_label_index|in get_input_nodes",
        ),
    ),
    Cause(
        "feature-width",
        "Features of a different width were written to only some of a DGL graph's nodes",
        "Store the result under another name, or replace the feature of all nodes at once",
        message=r"Cannot update column of scheme",
    ),
    Cause(
        "unsorted-times",
        "pyg-lib needs each node's in-edges in order of time, and they are not",
        "Leave out is_sorted=True, or sort the edges by destination and then by time. Use int64 times with no NaN",
        message=r"non-sorted temporal neighborhood",
    ),
    Cause(
        "kernel-arguments",
        "PyG called its kernel with the arguments of another version of pyg-lib or torch-sparse",
        "Upgrade torch_geometric and that package together, or use hopbench.pyg, which needs neither kernel",
        message=r"\b(pyg|torch_sparse)::\w+\(\) (expected at most|Expected a value of type|is missing value)|"
        r"'_OpNamespace' '(pyg|torch_sparse)' object has no attribute",
    ),
    Cause(
        "versions",
        "A compiled package was built for another version of torch, NumPy or CUDA, or is missing",
        "Run `hopbench doctor --python PYTHON` to see which package, and install the build that matches",
        message=r"undefined symbol|compiled using NumPy 1|Numpy is not available|Cannot (find|load) .*[Gg]raphbolt|"
        r"requires either 'pyg-lib'|cannot open shared object file|compiled with different CUDA",
    ),
    Cause(
        "memory-mappings",
        "A process ran out of memory mappings (vm.max_map_count). Each tensor that a worker has sent holds one",
        "Clone the batches that you keep, or raise the limit (sysctl vm.max_map_count=1048576). If `ulimit -v` is set, "
        "raise that",
        message=r"unable to mmap \d{1,9} bytes from file.*Cannot allocate memory",
    ),
    Cause(
        "out-of-memory",
        "Memory ran out",
        "Use fewer workers, or smaller batches or fanouts, or allow the process more memory",
        message=r"\bMemoryError\b|can(no|')t allocate memory|Cannot allocate memory|std::bad_alloc|"
        r"of memory and .* available",
        shows=lambda evidence: evidence.signal == "SIGKILL" and bool(evidence.pressure.oom_kills),
    ),
    Cause(
        "killed",
        "A process was killed from outside, and the kernel recorded no out-of-memory kill",
        "Look for a job scheduler's limit, or for earlyoom or systemd-oomd. hopbench's loader replaces a killed worker",
        shows=_killed_by("SIGKILL", "SIGTERM"),
    ),
    Cause(
        "segfault",
        "Compiled code accessed invalid memory, which is a segmentation fault",
        "Validate the ids passed to the call in the stack, because most samplers do not. If a worker crashed, debug "
        "without workers. `hopbench doctor` finds packages that were built for another version of torch",
        shows=_killed_by("SIGSEGV"),
    ),
    Cause(
        "abort",
        "Compiled code aborted, typically on an uncaught C++ exception or a corrupted heap",
        "Read the last lines of the output, and check the input of the call in the stack",
        shows=_killed_by("SIGABRT"),
    ),
    Cause(
        "instruction-set",
        "Compiled code used an instruction that this CPU lacks",
        "Find the package in the stack, and install a build of it that supports this CPU",
        shows=_killed_by("SIGILL"),
    ),
    Cause(
        "worker-gone",
        "A worker exited for an unknown reason before the main process had received the tensors of its batch",
        "Find out what killed the worker: `dmesg` shows kills by the kernel. hopbench's loader replaces a dead worker",
        vague=(r"^(Connection\w+Error|EOFError|FileNotFoundError)", "in rebuild_storage_fd"),
    ),
    Cause(
        "rank-lost",
        "Another rank has died or stalled",
        "The first error of that rank is the cause. Run it under `hopbench doctor` for a diagnosis",
        message=r"Connection (closed|reset) by peer.*gloo|gloo.*Connection (closed|reset) by peer|RankError: ",
    ),
    Cause(
        "stopped",
        "A process was stopped by a signal or a debugger",
        "Resume it with kill -CONT PID",
        shows=_any_process_waits("stopped"),
    ),
    Cause(
        "fork-after-threads",
        "A forked process waits for OpenMP's threads, which its parent had started and which a fork does not copy",
        "Start processes with spawn, or call torch.set_num_threads(1) at the start of the forked process",
        shows=_any_process_waits("openmp", role="fork worker"),
    ),
    Cause(
        "uneven-ranks",
        "A rank waits in a collective operation that another rank has not reached",
        "Give every rank the same number of steps, and the same collectives in the same order",
        shows=_any_process_waits("ranks"),
    ),
    Cause(
        "lost-batch",
        "The main process waits for a batch that no worker is producing, so the batch was lost in transit",
        "Look in the output for a worker's error. Without workers, the error is raised in the main process",
        shows=_workers_are_idle,
    ),
    Cause(
        "deadlock",
        "A deadlock: every process waits for a lock or for another process",
        "Find the locks in the stacks. A lock that a thread holds during a fork stays locked in the child: use spawn. "
        "Always take locks in the same order, and drain a queue before you join the process that fills it",
        shows=_is_deadlocked,
    ),
    Cause(
        "worker-stalled",
        "A worker stopped delivering batches, and the main process waits for it",
        "See the worker's stack for the call that does not return. Give the loader a timeout to get an error instead",
        message=r"DataLoader timed out|stalled on batch",
        shows=_worker_is_stalled,
    ),
    Cause(
        "busy",
        "The process keeps computing but delivers nothing: either an infinite loop, or work that needs more time",
        "If the stack shows real work, raise --limit",
        shows=lambda evidence: evidence.stall.startswith("kept busy"),
    ),
)
