"""`PartitionedGraph`: one rank's partition of a graph, and how it is opened.

docs/reference/formats.md describes the folder.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hopsampler.distributed.group import Group
from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import InputError, counted
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import EDGE_FIELDS, NODE_FIELDS, is_valid_attribute, split_name
from hopsampler.graph.graph import Graph
from hopsampler.graph.index import IndexTypes
from hopsampler.graph.sharing import Backing

FORMAT = 1
MANIFEST = "partition.json"
# How many seconds a rank waits for the others by default.
TIMEOUT = 60.0


def partition_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.hoppart"


def homes_dtype(max_nodes_per_type: int, num_partitions: int) -> np.dtype[Any]:
    """The dtype of `PartitionedGraph.homes`."""
    return np.dtype("<i4" if max_nodes_per_type * num_partitions < 2**31 else "<i8")


@dataclass(frozen=True)
class Manifest:
    """What a rank needs from a folder's `partition.json`."""

    # Identifies the graph and the assignment of its nodes. A partition's identity is this, a slash and its number.
    identity: str
    num_partitions: int

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        damaged = InputError(f"{path} is damaged: copy it again, or run `hopbench partition` again")
        try:
            data = json.loads(path.read_bytes())
            version = data["format"]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, RecursionError):
            raise damaged from None
        if type(version) is int and version > FORMAT:
            raise InputError(f"{folder} is in partition format {version} and this reads {FORMAT}: upgrade hopbench")
        identity = data.get("identity")
        num_partitions = data.get("parts")
        if version != FORMAT or not isinstance(identity, str) or type(num_partitions) is not int or num_partitions < 1:
            raise damaged
        return cls(identity, num_partitions)


class PartitionedGraph(Graph):
    """One rank's partition: the in-edges and attributes of the nodes that the rank owns.

    Its types and counts are those of the whole graph, but `features` and `node_attrs` have one row per node in `owned`.
    Sampling it is a collective operation, which every rank must take part in.
    """

    def __init__(self, source: Backing, group: Group, timeout: float) -> None:
        super().__init__(source)
        self.group = group
        self.timeout = timeout

    @staticmethod
    def open(folder: Path, timeout: float = TIMEOUT) -> "PartitionedGraph":
        """Open this rank's partition. Every rank must call this, and if it fails on one, it raises on all."""
        group = Group.current()
        rendezvous = Rendezvous(group, "open the partitioned graph", timeout)
        with rendezvous.sharing_errors():
            manifest = Manifest.read(folder)
            _require_one_rank_per_partition(folder, manifest, group)
            path = partition_path(folder, group.rank)
            if not path.is_file():
                raise InputError(f"{path} is missing: copy it to this machine")
            graph = PartitionedGraph(Backing.from_path(path, is_graph=False), group, timeout)
            if graph.contents.identity != f"{manifest.identity}/{group.rank}":
                raise InputError(
                    f"{path} belongs to another graph or partitioning than its folder, or was renamed: copy it again"
                )
            if not graph._is_valid():
                raise InputError(f"{path} is damaged (its header does not describe a partition): copy it again")
        rendezvous.agree({"the graph that their partitions come from": manifest.identity})
        return graph

    def homes(self, node_type: str | None = None) -> Array:
        """Where each node of the whole graph lives, as `local row * number of partitions + partition number`."""
        return self.contents.arrays[f"homes/{self.schema.node_number(node_type)}"]

    def owned(self, node_type: str | None = None) -> Array:
        """The ids of the nodes in this partition, in ascending order."""
        return np.flatnonzero(self.homes(node_type) % self.group.size == self.group.rank)

    @property
    def owned_counts(self) -> list[int]:
        """The number of nodes of each type in this partition."""
        return list(self.contents.arrays["owned"].tolist())

    def digest(self, most_edges: int | None = None) -> str:
        """The identity of the partitioned folder, which is the same on every rank."""
        return self.contents.identity.partition("/")[0]

    def _is_valid(self) -> bool:
        """Whether the arrays have the dtypes and shapes that the kernels rely on."""
        try:
            node_counts = self.owned_counts
            edge_counts = self.contents.arrays["owned_edges"].tolist()
            return (
                len(node_counts) == len(self.node_types)
                and len(edge_counts) == len(self.edge_types)
                and min([*node_counts, *edge_counts]) >= 0
                and all(src_type in self.schema.num_nodes for src_type, _, _ in self.edge_types)
                and self._has_valid_index(node_counts, edge_counts)
                and self._has_valid_attributes(node_counts, edge_counts)
            )
        except (IndexError, KeyError, TypeError, ValueError):
            return False

    def _has_valid_index(self, node_counts: list[int], edge_counts: list[int]) -> bool:
        schema, arrays = self.schema, self.contents.arrays
        dtypes = IndexTypes.of(schema)
        num_rows = sum(node_counts[schema.node_number(dst_type)] for _, _, dst_type in schema.edge_types)
        layouts = {"offsets": (dtypes.offset, (num_rows + 1,)), "in_edges": (dtypes.entry, (sum(edge_counts),))}
        for number, count in enumerate(schema.num_nodes.values()):
            layouts[f"homes/{number}"] = (homes_dtype(max(schema.num_nodes.values()), self.group.size), (count,))
        return all((arrays[name].dtype, arrays[name].shape) == layout for name, layout in layouts.items())

    def _has_valid_attributes(self, node_counts: list[int], edge_counts: list[int]) -> bool:
        arrays = self.contents.arrays
        for name, array in arrays.items():
            field, number, _ = split_name(name)
            if field == "node_time":  # every partition has the times of all nodes
                num_rows = list(self.schema.num_nodes.values())[number]
            elif field in NODE_FIELDS:
                num_rows = node_counts[number]
            elif field in (*EDGE_FIELDS, "edge_ids"):
                num_rows = edge_counts[number]
            else:
                continue
            if not is_valid_attribute(field, array, num_rows):
                return False
            if field == "edge_attrs" and f"edge_ids/{number}" not in arrays:
                return False
        return True

    def _requires_whole_graph(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a rank holds only its own partition of the graph: load the whole graph for this")

    edges = index = in_degrees = save = with_arrays = handle = __reduce__ = _requires_whole_graph

    def __repr__(self) -> str:
        return f"PartitionedGraph({self._describe_sizes()}, part={self.group.rank}, parts={self.group.size})"


def _require_one_rank_per_partition(folder: Path, manifest: Manifest, group: Group) -> None:
    if manifest.num_partitions != group.size:
        verb = "are" if group.size > 1 else "is"
        raise InputError(
            f"{folder} has {counted(manifest.num_partitions, 'partition')} and there {verb} "
            f"{counted(group.size, 'rank')}: start one rank per partition, as with torchrun and init_process_group, "
            f"or partition the graph with --parts {group.size}"
        )
