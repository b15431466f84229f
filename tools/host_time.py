"""The host's share of a CUDA batch, measured without a GPU, beside that of an earlier commit.

python -m tools.host_time [REV]

The kernels are really compiled, and every launch takes Triton's real path as far as its C launcher, which is stubbed
out. Tensors are on the CPU, so torch's operations cost less than their launches would on a GPU. No kernel runs, so
this says nothing about the GPU's own time. Each side is a process, and their rounds are interleaved.
"""

import json
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

FANOUTS, NUM_SEEDS = [15, 10, 5], 1024
ROUNDS, BATCHES_PER_ROUND = 20, 200
_SERVE = "--serve"


def _install_stub_driver(counts: Counter[str]) -> None:
    import torch
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.driver import CudaLauncher

    import hopbench as hb
    from hopkernels.cuda.device import Device

    def count_launch(*_arguments: object) -> None:
        counts["launches"] += 1

    def make_launcher(_source: object, metadata: Any) -> object:
        """Triton's own, but for the C function that `__init__` would build."""
        launcher = CudaLauncher.__new__(CudaLauncher)
        vars(launcher).update(metadata._asdict(), launch=count_launch, arg_annotations=None, kernel_signature=None)
        return launcher

    utilities = SimpleNamespace(
        load_binary=lambda *_: (1, 1, 0, 0, 1024), get_device_properties=lambda _: {"max_shared_mem": 1 << 16}
    )
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            launcher_cls=make_launcher,
            utils=utilities,
        )
    )
    # The class that opens the GPU has another name and module in older commits, so it is found through a sampler.
    for value in vars(hb.NeighborSampler(hb.load_graph("tiny"), [1])).values():
        if hasattr(value, "placement") and hasattr(value, "open"):
            type(value).open = lambda _: Device(torch.device("cpu"))


def _serve() -> None:
    """One side. It prints what a batch launches, and then a round's seconds per batch for each line that it reads."""
    import numpy as np
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    import hopbench as hb

    counts: Counter[str] = Counter()

    class CountingOperations(TorchDispatchMode):  # type: ignore[no-untyped-call]
        def __torch_dispatch__(self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
            counts["torch operations"] += 1
            return function(*arguments, **(keywords or {}))

    _install_stub_driver(counts)
    torch.set_num_threads(1)
    sampler, seeds = hb.NeighborSampler(hb.load_graph("tiny"), FANOUTS, device="cuda"), np.arange(NUM_SEEDS)
    for key in range(10):
        sampler.sample(seeds, key)
    counts.clear()
    with CountingOperations():  # type: ignore[no-untyped-call]
        sampler.sample(seeds)
    print(json.dumps(counts), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        for key in range(BATCHES_PER_ROUND):
            sampler.sample(seeds, key)
        print((time.perf_counter() - start) / BATCHES_PER_ROUND, flush=True)


def main(revision: str | None) -> None:
    from tools.two_trees import FIRST_RELEASE, ROOT, checked_out, side_of  # the two sides cannot import `tools`

    revision = revision or FIRST_RELEASE
    with checked_out(revision) as base, ExitStack() as stack:
        sides = {
            name: stack.enter_context(side_of(tree, __file__, _SERVE, TRITON_INTERPRET="0"))
            for name, tree in ((revision, base), ("working tree", ROOT))
        }
        counts = {name: side.read() for name, side in sides.items()}
        rounds = [{name: side.ask() for name, side in sides.items()} for _ in range(ROUNDS)]
    for name in sides:
        milliseconds = 1e3 * statistics.median(seconds[name] for seconds in rounds)
        work = ", ".join(f"{count} {what}" for what, count in sorted(counts[name].items()))
        print(f"{name}: {milliseconds:.3f} ms per batch, {work}")
    ratios = [seconds["working tree"] / seconds[revision] for seconds in rounds]
    print(f"ratio: {statistics.median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} rounds)")


if __name__ == "__main__":
    if sys.argv[1:] == [_SERVE]:
        _serve()
    else:
        main(sys.argv[1] if len(sys.argv) > 1 else None)
