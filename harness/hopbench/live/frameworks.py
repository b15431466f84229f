"""Chooses the reader for a loader."""

from typing import Any

from hopbench.live.base import LiveLoader, NotJudgedError, is_instance


def read_loader(loader: Any) -> LiveLoader:
    """Raises NotJudgedError. A reader is imported only when it is needed, since this may run in a user's script."""
    reader: type[LiveLoader]
    if is_instance(loader, "hopsampler", "Loader"):
        from hopbench.live.native import NativeLoader as reader
    elif is_instance(loader, "torch_geometric", "NodeLoader") or is_instance(loader, "torch_geometric", "LinkLoader"):
        from hopbench.live.pyg import PygLoader as reader
    elif is_instance(loader, "dgl.graphbolt", "DataLoader"):
        from hopbench.live.graphbolt import GraphBoltLoader as reader
    elif is_instance(loader, "dgl.dataloading", "DataLoader"):
        from hopbench.live.dgl import DglLoader as reader
    else:
        raise NotJudgedError(f"{type(loader).__name__} is not a neighbor loader of PyG, DGL, GraphBolt or hopbench")
    try:
        return reader(loader)
    except NotJudgedError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise NotJudgedError(f"its settings cannot be read in this version of its framework ({error!r})") from error
