"""Passes the seeds of `--seeds` to the children, through a file in the cache that is named for its contents."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hopbench.schema.workloads import WORKLOADS
from hopkernels.cache import cache_folder
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.system.files import atomic_write

if TYPE_CHECKING:
    from hopsampler.readers.seed_sets import SeedSet


@dataclass(frozen=True)
class ChosenSeeds:
    ids: Array  # node ids, graph numbers, or one row of (source, destination) per link
    times: Array | None = None
    link_type_number: int | None = None

    def save(self) -> str:
        """Returns the digest that `load` takes."""
        return save_arrays({name: np.asarray(value) for name, value in vars(self).items() if value is not None})

    @classmethod
    def load(cls, digest: str) -> "ChosenSeeds":
        with np.load(path_of(digest)) as arrays:
            link_type_number = arrays.get("link_type_number")
            return cls(arrays["ids"], arrays.get("times"), None if link_type_number is None else int(link_type_number))


def path_of(digest: str) -> Path:
    return cache_folder() / "seeds" / f"{digest}.npz"


def save_arrays(arrays: dict[str, Array]) -> str:
    """Returns the digest that `path_of` takes."""
    contents = b"".join(f"{name}{array.shape}".encode() + array.tobytes() for name, array in arrays.items())
    digest = hashlib.sha256(contents).hexdigest()[:16]
    path_of(digest).parent.mkdir(0o700, parents=True, exist_ok=True)
    with atomic_write(path_of(digest)) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
    return digest


def for_workload(graph: Graph, seeds: "SeedSet", workload_name: str) -> ChosenSeeds:
    """For a link workload, seed nodes stand for the edges that lead to them."""
    kind = WORKLOADS[workload_name].seeds
    if kind == "graphs" and not seeds.are_graphs:
        raise InputError("--seeds gives nodes, and the workload graphs takes graphs: name a split of the collection")
    if seeds.are_graphs and kind != "graphs":
        raise InputError(f"--seeds gives whole graphs, which {workload_name} does not take: add --workload graphs")
    if seeds.link_type:
        if kind != "links":
            raise InputError(f"--seeds gives links, and {workload_name} takes nodes: add --workload links")
        return ChosenSeeds(seeds.ids, link_type_number=graph.schema.edge_number(seeds.link_type))
    if kind != "links":
        return ChosenSeeds(seeds.ids, seeds.times)
    link_type = graph.schema.largest_type_into(seeds.node_type)
    src, dst = graph.edges(link_type)
    chosen = np.isin(dst, seeds.ids)
    links = np.stack([src[chosen], dst[chosen]], axis=1).astype(np.int64)
    return ChosenSeeds(links, link_type_number=graph.schema.edge_number(link_type))
