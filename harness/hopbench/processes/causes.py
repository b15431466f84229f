"""The known causes of crashes and hangs, each with its signs and its fix. docs/troubleshooting.md has them all."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hopbench.processes.evidence import Evidence, Raised

_SMALL_SHARED = 1 << 30
_FRAMEWORK = re.compile(r"/(torch|torch_geometric|dgl)/")
_IN_A_LOADER = r"/(graphbolt|dataloading|sampling|sampler|loader)/"
# Workers that die together write their stacks into one another, so a frame may span lines.
_INNERMOST = re.compile(r"most recent call first\):\n(.{0,2000}?, line [^\n]*)", re.DOTALL)
_SHARING = re.compile(r"in (_share_fd_cpu_|_share_filename_cpu_|share_memory_?|_new_shared|reduce_storage)\b")


@dataclass(frozen=True)
class Cause:
    name: str
    explanation: str
    fix: str
    message: str | None = None  # a pattern of the errors that it gives
    shows: Callable[[Evidence], bool] = lambda evidence: False  # its signs in signals and waits
    vague: tuple[str, str] | None = None  # a pattern of errors that count only with the second in their frames

    def line_of(self, error: Raised) -> str | None:
        """The line of an error's message that points to this cause, if one does."""
        patterns = [self.message, self.vague[0] if self.vague and re.search(self.vague[1], error.frames) else None]
        lines = error.message.splitlines()
        return next((line for pattern in filter(None, patterns) for line in lines if re.search(pattern, line)), None)


def _ran_out_of_shared_memory(evidence: Evidence) -> bool:
    """Torch blames shared memory for any SIGBUS, so its word is not taken."""
    free, size = evidence.pressure.free_shared_bytes, evidence.pressure.shared_bytes or 0
    innermost = "\n".join(_INNERMOST.findall(evidence.crashes + evidence.text))
    # It can fill between two readings, so a small one also counts, if a framework was writing.
    was_short = free is not None and (free < size / 4 or (size < _SMALL_SHARED and _FRAMEWORK.search(innermost)))
    return evidence.signal == "SIGBUS" and bool(was_short or _SHARING.search(innermost))


def _waits(*kinds: str, role: str = "") -> Callable[[Evidence], bool]:
    return lambda evidence: any(
        each.wait in kinds and each.role != "helper" and role in each.role for each in evidence.sightings
    )


def _signal(*names: str) -> Callable[[Evidence], bool]:
    return lambda evidence: evidence.signal in names


def _all_wait_for_each_other(evidence: Evidence) -> bool:
    """No process waits for time or for the world outside, so nothing will end any of the waits."""
    waits = [each for each in evidence.sightings if each.role != "helper"]
    inward = ("batch", "work", "child", "thread", "lock", "shared lock", "queue", "ranks")
    stuck = all((each.wait in inward or each.awaited) and not each.may_wake for each in waits)
    return stuck and any(each.wait not in ("batch", "work", "child", "ranks") for each in waits)


def _a_worker_is_held_up(evidence: Evidence) -> bool:
    return _waits("batch")(evidence) and not _workers_are_idle(evidence)


def _workers_are_idle(evidence: Evidence) -> bool:
    waits = {each.pid: each.wait for each in evidence.sightings}
    return any(
        each.wait == "batch" and all(waits.get(pid) == "work" for pid in each.awaited) for each in evidence.sightings
    )


# The more telling come first.
CAUSES = (
    Cause(
        "gpu-memory",
        "The GPU ran out of memory",
        "Use smaller batches or fanouts, or keep the features or the graph in host memory",
        r"CUDA out of memory|CUDA error: out of memory",
    ),
    Cause(
        "shared-memory",
        "Shared memory (/dev/shm) ran out. Torch's workers pass every batch through it, and spawned ones the graph too",
        "Enlarge it (docker run --shm-size=8g, or an emptyDir with medium: Memory in Kubernetes), use fewer workers or "
        "smaller batches, or use hopbench's loader, which needs none. `hopbench doctor --graph G` gives the size",
        r"(allocate shared memory|</torch_\w+>|SemLock|sem_open).*No space left|unable to write to file </torch_",
        _ran_out_of_shared_memory,
        vague=(r"No space left on device", r"\bSemLock\b"),
    ),
    Cause(
        "descriptors",
        "A process ran out of file descriptors. Each tensor that torch shares between processes holds one",
        "Raise the limit (ulimit -n 65536), clone the batches that you keep, and pack many small graphs into a few "
        "tensors, as hopbench's GraphCollection does",
        r"Too many open files|received 0 items of ancdata",
    ),
    Cause(
        "forkserver-descriptors",
        "The fork server passes about 250 descriptors to a worker at most, and the data set has more tensors than that",
        "Pack the small graphs into a few tensors, as hopbench's GraphCollection does, or start workers with fork",
        r"too many fds",
    ),
    Cause(
        "shared-views",
        "Two views of one tensor went to a spawned process, and torch before 2.3 lists their descriptor twice",
        "Clone each view, as in edge_index[0].clone(), or upgrade torch",
        r"bad value\(s\) in fds_to_keep",
    ),
    Cause(
        "unpicklable",
        "Spawn and forkserver pickle what the workers run, and a lambda or a local function or class cannot be pickled",
        "Define it at the top level of a module, or run it in the consumer, as `transform` of hopbench's loader does",
        r"cannot be pickled for worker",
        vague=(r"Can't (pickle|get local object|get attribute)|cannot pickle|PicklingError", "multiprocessing/"),
    ),
    Cause(
        "unguarded-main",
        "Spawned workers import the main script, which then starts workers again",
        "Put the script's work under `if __name__ == '__main__':`",
        r"An attempt has been made to start a new process|each worker imports the main script",
    ),
    Cause(
        "daemonic-parent",
        "A daemonic process, such as a pool's or a loader's worker, tried to start workers of its own",
        "Start that process with daemon=False, or use no workers or thread workers inside it",
        r"daemonic process(es are not allowed| cannot start)",
    ),
    Cause(
        "cuda-after-fork",
        "A forked process used CUDA, which its parent had started",
        "Move batches to the GPU in the consumer, or start the workers with spawn",
        r"re-initialize CUDA in forked|CUDA error: initialization error|forked after CUDA had started",
    ),
    Cause(
        "placement-mismatch",
        "The seeds and the graph are not on devices that can read each other",
        "Keep the seeds on the CPU, or pin the graph or move it to the seeds' GPU",
        r"indices and graph to be on the same|is in pageable host",
        vague=(r"on the same device|indices should be either on cpu", _IN_A_LOADER),
    ),
    Cause(
        "untyped-seeds",
        "The graph has types, and the seeds do not say which is theirs",
        "Give the seeds under their node type or edge type",
        r"on a typed graph need an? (edge|node) type|[Mm]ust specify (node|edge) type",
        vague=(
            r"'Tensor' object has no attribute '(get|items|keys)'|^AssertionError$",
            r"graphbolt/|in get_edge_label_index|in get_input_nodes",
        ),
    ),
    Cause(
        "feature-width",
        "Rows of another width were written to only some of a DGL graph's nodes",
        "Store the result under another name, or replace the feature of all nodes at once",
        r"Cannot update column of scheme",
    ),
    Cause(
        "versions",
        "A compiled package was built for another version of torch, NumPy or CUDA, or is absent",
        "Run `hopbench doctor --python PYTHON` to see which, and install the build that matches",
        r"undefined symbol|compiled using NumPy 1|Numpy is not available|Cannot (find|load) .*[Gg]raphbolt|"
        r"requires either 'pyg-lib'|cannot open shared object file|compiled with different CUDA",
    ),
    Cause(
        "out-of-memory",
        "Memory ran out",
        "Use fewer workers, or smaller batches or fanouts, or allow the process more memory",
        r"\bMemoryError\b|can(no|')t allocate memory|Cannot allocate memory|std::bad_alloc|of memory and .* available",
        lambda evidence: evidence.signal == "SIGKILL" and bool(evidence.pressure.oom_kills),
    ),
    Cause(
        "killed",
        "A process was killed from outside, and the kernel counted no kill for lack of memory",
        "Look for a scheduler's limit, or for earlyoom or systemd-oomd. hopbench's loader replaces a killed worker",
        shows=_signal("SIGKILL", "SIGTERM"),
    ),
    Cause(
        "segfault",
        "Compiled code touched memory that is not its own",
        "Check the ids that reach the call in the stack: most samplers do not. If it was in a worker, run with none "
        "to debug it. `hopbench doctor` finds packages that were built for another torch",
        shows=_signal("SIGSEGV"),
    ),
    Cause(
        "abort",
        "Compiled code gave up, as it does on an uncaught C++ exception or a damaged heap",
        "Read the last lines of the output, and check the input of the call in the stack",
        shows=_signal("SIGABRT"),
    ),
    Cause(
        "instruction-set",
        "Compiled code used an instruction that this CPU lacks",
        "Install a build of the package in the stack that is for this CPU",
        shows=_signal("SIGILL"),
    ),
    Cause(
        "worker-gone",
        "A worker ended, for a reason that left no trace, before the consumer had fetched its batch's tensors from it",
        "Find out what ended the worker: `dmesg` shows the kernel's kills. hopbench's loader replaces a dead worker",
        vague=(r"^(Connection\w+Error|EOFError|FileNotFoundError)", "in rebuild_storage_fd"),
    ),
    Cause(
        "rank-lost",
        "Another rank has died or stalled",
        "The first error of that rank is the cause. Run it under `hopbench doctor` to see that explained",
        r"Connection (closed|reset) by peer.*gloo|gloo.*Connection (closed|reset) by peer|RankError: ",
    ),
    Cause(
        "stopped",
        "A process was stopped by a signal or a debugger",
        "Let it go on with kill -CONT and its pid",
        shows=_waits("stopped"),
    ),
    Cause(
        "fork-after-threads",
        "A forked process waits for OpenMP's threads, which its parent had started and which a fork does not copy",
        "Start processes with spawn, or call torch.set_num_threads(1) first thing in the forked one",
        shows=_waits("openmp", role="fork worker"),
    ),
    Cause(
        "uneven-ranks",
        "A rank waits in a collective that another has not reached",
        "Give every rank the same number of steps, and the same collectives in the same order",
        shows=_waits("ranks"),
    ),
    Cause(
        "lost-batch",
        "The consumer waits for a batch that no worker is making, so it was lost on the way",
        "Look in the output for a worker's error. With no workers, it is raised where you can see it",
        shows=_workers_are_idle,
    ),
    Cause(
        "deadlock",
        "A deadlock: every process waits for a lock or for another process",
        "See the stacks for the locks. One that a thread holds at a fork stays locked in the child: use spawn. Take "
        "locks in one order, and empty a queue before you join the process that fills it",
        shows=_all_wait_for_each_other,
    ),
    Cause(
        "worker-stalled",
        "A worker stopped delivering batches, and the consumer waits for it",
        "See the worker's stack for the call that does not return. Give the loader a timeout, so that this is an error",
        r"DataLoader timed out|stalled on batch",
        _a_worker_is_held_up,
    ),
    Cause(
        "busy",
        "It computes and delivers nothing: a loop that does not end, or work that needs longer",
        "If the stack shows real work, raise --limit",
        shows=lambda evidence: evidence.stall.startswith("kept busy"),
    ),
)
