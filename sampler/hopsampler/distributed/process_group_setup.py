"""Setting up a gloo process group without torchrun, for the ranks that the harness starts."""

import os
from datetime import timedelta
from typing import Any

# The supervisor detects stalls, so gloo's timeout only has to be long enough never to fire.
_TIMEOUT = timedelta(hours=24)


def host_store(host: str, size: int) -> Any:
    """Host a store for ranks on several machines. Like torchrun's, it listens on every interface, at its `port`."""
    from torch.distributed import TCPStore  # type: ignore[attr-defined]

    return TCPStore(host, 0, size, is_master=True, timeout=_TIMEOUT, wait_for_workers=False)


def join(rank: int, size: int, store: Any) -> None:
    """Initialize the default process group. `store` is one of:

    - the path of a file, for ranks on one machine, which then communicate over loopback;
    - the `[host, port]` of a store that another process hosts;
    - the result of `host_store`.
    """
    import torch

    distributed: Any = torch.distributed
    if isinstance(store, str):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = distributed.FileStore(store, size)
    elif isinstance(store, list):
        host, port = store
        store = distributed.TCPStore(host, port, size, timeout=_TIMEOUT)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=_TIMEOUT)


def true_on_all_ranks(flag: bool) -> bool:
    """Whether `flag` is true on every rank. This is also a barrier."""
    import torch

    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return flag
    vote = torch.tensor([int(flag)], device="cpu")
    torch.distributed.all_reduce(vote, torch.distributed.ReduceOp.MIN)
    return bool(vote)
