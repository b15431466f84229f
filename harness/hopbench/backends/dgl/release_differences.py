"""What the adapters and the tuning template must do differently for some releases of DGL.

Each function takes `dgl.__version__`, so it also covers a user's own interpreter.
"""

import re
import sys


def is_fused(version: str, threads: int) -> bool:
    """Whether `NeighborSampler` takes its fused CPU kernel, which returns out-of-range edges for int32 ids."""
    if _numbers(version) < (1, 1, 2):
        return False
    return threads > 1 or _numbers(version) < (2, 0, 0)


def takes_worker_init(version: str) -> bool:
    """Whether `DataLoader` accepts `worker_init_fn`. Earlier releases pass it to torch twice, and raise TypeError."""
    return _numbers(version) >= (1, 1, 0)


def is_first_graphbolt(version: str) -> bool:
    """Whether GraphBolt has its first API: `seed_nodes` and `ItemSetDict`, int64 ids, and no options for overlap."""
    return _numbers(version) < (2, 1, 0)


def _numbers(version: str) -> tuple[int, ...]:
    """Major, minor and patch. A version that cannot be read counts as the newest."""
    numbers = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    return tuple(map(int, numbers.groups("0"))) if numbers else (sys.maxsize,)
