"""Putting this process in a process group, as the harness's own ranks are."""

import os
from datetime import timedelta
from typing import Any

# The supervisor judges stalls, so gloo need not.
_TIMEOUT = timedelta(hours=24)


def host_store(host: str, size: int) -> Any:
    """For ranks on several machines. Like torchrun's own, it listens on every interface, at its `port`."""
    from torch.distributed import TCPStore  # type: ignore[attr-defined]

    return TCPStore(host, 0, size, is_master=True, timeout=_TIMEOUT, wait_for_workers=False)


def join(rank: int, size: int, place: Any) -> None:
    """`place` is a file's path, and the ranks then talk on loopback; or a store's host and port; or that store."""
    import torch

    distributed: Any = torch.distributed
    if isinstance(place, str):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        place = distributed.FileStore(place, size)
    elif isinstance(place, list):
        place = distributed.TCPStore(*place, size, timeout=_TIMEOUT)
    distributed.init_process_group("gloo", store=place, rank=rank, world_size=size, timeout=_TIMEOUT)


def all_say(flag: bool) -> bool:
    """Whether it is true on every rank. It also has them wait for each other."""
    import torch

    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return flag
    torch.distributed.all_reduce(votes := torch.tensor([int(flag)]), torch.distributed.ReduceOp.MIN)
    return bool(votes)
