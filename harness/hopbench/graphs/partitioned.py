"""`PartitionedGraph`: one rank's part of a graph, and opening it. docs/formats.md describes the folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hopbench.errors import InputError, counted
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import EDGE_FIELDS, NODE_FIELDS, has_form, split_name
from hopbench.graphs.graph import Graph
from hopbench.graphs.index import IndexTypes
from hopbench.graphs.sharing import Backing
from hopbench.ranks.group import Group
from hopbench.ranks.meeting import Meeting

FORMAT = 1
MANIFEST = "partition.json"
TIMEOUT = 60.0


def part_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.hoppart"


@dataclass(frozen=True)
class Manifest:
    identity: str  # of the graph and of where each node went. Each part's own ends in its number
    parts: int

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        try:
            data = json.loads(path.read_bytes())
            version, identity, parts = data["format"], data.get("identity"), data.get("parts")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, RecursionError):
            version = identity = parts = None
        if type(version) is int and version > FORMAT:
            raise InputError(f"{folder} is in partition format {version} and this reads {FORMAT}: upgrade hopbench")
        if version != FORMAT or not isinstance(identity, str) or type(parts) is not int or parts < 1:
            raise InputError(f"{path} is damaged: copy it again, or run `hopbench partition` again")
        return cls(identity, parts)


class PartitionedGraph(Graph):
    """It has the whole graph's types and counts, and the in-edges and attributes of the nodes that it owns.

    So `features` and the like have one row for each of `owned`. Sampling it is a collective: see docs/ranks.md.
    """

    def __init__(self, source: Backing, group: Group, timeout: float) -> None:
        super().__init__(source)
        self.group, self.timeout = group, timeout

    @staticmethod
    def open(folder: Path, timeout: float = TIMEOUT) -> "PartitionedGraph":
        """This rank's part. Every rank must call this, and all raise if any cannot go on."""
        meeting = Meeting(group := Group.current(), "open the partitioned graph", timeout)
        with meeting.refusals_shared():
            manifest = Manifest.read(folder)
            if manifest.parts != group.size:
                raise InputError(
                    f"{folder} has {counted(manifest.parts, 'part')} and there {'are' if group.size > 1 else 'is'} "
                    f"{counted(group.size, 'rank')}: start one rank a part, as with torchrun and "
                    f"init_process_group, or partition with --parts {group.size}"
                )
            path = part_path(folder, group.rank)
            if not path.is_file():
                raise InputError(f"{path} is missing: copy it to this machine")
            graph = PartitionedGraph(Backing.from_path(path, is_graph=False), group, timeout)
            if graph.contents.identity != f"{manifest.identity}/{group.rank}":
                raise InputError(
                    f"{path} is of another graph or partition than its folder, or is renamed: copy it again"
                )
            if not graph._is_sound():
                raise InputError(f"{path} is damaged (its header does not describe a part): copy it again")
        meeting.agree({"the graph that their parts are of": manifest.identity})
        return graph

    def homes(self, node_type: str | None = None) -> Array:
        """For each node: its number within its part times the number of parts, plus the part's number."""
        return self.contents.arrays[f"homes/{self.schema.node_number(node_type)}"]

    def owned(self, node_type: str | None = None) -> Array:
        """The ids of the nodes in this part, ascending."""
        return np.flatnonzero(self.homes(node_type) % self.group.size == self.group.rank)

    @property
    def owned_counts(self) -> list[int]:
        return list(self.contents.arrays["owned"].tolist())

    def digest(self, most_edges: int | None = None) -> str:
        return self.contents.identity.partition("/")[0]

    def _is_sound(self) -> bool:
        """Whether the arrays have the types and lengths that the kernels take for granted."""
        schema, arrays, types = self.schema, self.contents.arrays, IndexTypes.of(self.schema)
        try:
            owned, edges = self.owned_counts, arrays["owned_edges"].tolist()
            rows = sum(owned[schema.node_number(kind[2])] for kind in schema.edge_types)
            forms = {"offsets": (types.offset, (rows + 1,)), "in_edges": (types.entry, (sum(edges),))}
            for number, count in enumerate(schema.num_nodes.values()):
                forms[f"homes/{number}"] = (home_type(max(schema.num_nodes.values()), self.group.size), (count,))
            for name, array in arrays.items():
                field, number, _ = split_name(name)
                if field in (*NODE_FIELDS, *EDGE_FIELDS, "edge_ids"):
                    counts = (
                        [*schema.num_nodes.values()]
                        if field == "node_time"
                        else owned
                        if field in NODE_FIELDS
                        else edges
                    )
                    if not has_form(field, array, counts[number]) or (
                        field == "edge_attrs" and f"edge_ids/{number}" not in arrays
                    ):
                        return False
            return (
                (len(owned), len(edges)) == (len(schema.node_types), len(schema.edge_types))
                and min([*owned, *edges]) >= 0
                and all(source in schema.num_nodes for source, _, _ in schema.edge_types)
                and all((arrays[name].dtype, arrays[name].shape) == form for name, form in forms.items())
            )
        except (IndexError, KeyError, TypeError, ValueError):
            return False

    def _needs_the_whole(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a rank holds only its part of a partitioned graph: load the whole graph for this")

    edges = index = in_degrees = save = with_arrays = handle = _needs_the_whole

    def __repr__(self) -> str:
        return f"Partitioned{super().__repr__()[:-1]}, part={self.group.rank}, parts={self.group.size})"


def home_type(most_nodes: int, parts: int) -> np.dtype[Any]:
    return np.dtype("<i4" if most_nodes * parts < 2**31 else "<i8")
