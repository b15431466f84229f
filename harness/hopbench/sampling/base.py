"""What hopbench's own samplers share: checking input, reused buffers, and gathering attributes."""

from functools import cached_property
from typing import Any

import numpy as np

from hopbench.errors import ResourceError, whole_number
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import ROW_FIELDS, split_name
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.store import damaged
from hopbench.sampling.batch import Batch
from hopbench.sampling.buffers import BufferPool
from hopbench.sampling.packed import Packed, seed_fields
from hopbench.sampling.seeds import Seeds, read_seeds, warn_of_dead_ends
from hopbench.sampling.site import Site
from hopbench.sampling.spec import Spec
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.team import Team
from hopkernels.problem import DamagedIndexError, Drawn

MAX_THREADS = 1024


def check_key(name: str, key: object) -> int:
    """Any 64-bit integer, signed or not, as an unsigned one."""
    if type(key) is int and 0 <= key < 2**64:  # the usual case, which is worth a few microseconds
        return key
    return whole_number(name, key, -(2**63), 2**64 - 1) % 2**64


class NativeSampler:
    """Any number of threads may share one, and it pickles to a few hundred bytes."""

    def __init__(self, graph: Graph, spec: Spec, threads: int, site: Site) -> None:
        self._graph, self._spec = require_graph(graph), spec
        self._threads = whole_number("threads", threads, 1, MAX_THREADS)
        self._site = site

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def spec(self) -> Spec:
        return self._spec

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def placement(self) -> str:
        return self._site.placement.name

    @property
    def device(self) -> str:
        """Where it samples: `cpu`, or a GPU such as `cuda:0`."""
        return self._site.device

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> Batch:
        """The batch of `seeds`: ids, on a typed graph a dict of ids by node type, or `Links`.

        The same key gives the same draws, so give each batch its own. `Loader` does that. With `seed_time`,
        no edge is later than its seed.
        """
        if seed_time is None and (batch := self._shortcut(seeds, key)):
            return batch
        (checked, key), schema = self._checked(seeds, seed_time, key), self._graph.schema
        warn_of_dead_ends(schema, self._spec, checked)
        return self.sample_packed(checked, key, self._buffers).unpack(schema, self._spec)

    def _shortcut(self, seeds: Any, key: Any) -> Batch | None:
        """The batch, if there is a quicker way to it. Neither argument has been checked."""
        return None

    def _checked(self, seeds: Any, seed_time: Any, key: object) -> tuple[Seeds, int]:
        return read_seeds(self._graph, self._spec, *self._site.take_seeds(seeds, seed_time)), check_key("key", key)

    def prepare(self, seeds: Seeds) -> None:
        """Build the indexes that such seeds need, so that workers share them."""

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> Packed:
        """`sample` for the loader: the seeds are checked already, and the arrays are put in `out`."""
        try:
            drawn, fields = self._draw(seeds, key, out)
            gathered = self._gather(drawn, seeds, out)
        except DamagedIndexError:
            raise damaged() from None
        except (OverflowError, MemoryError) as error:
            raise ResourceError("this batch is too large: use fewer seeds or smaller fanouts") from error
        return Packed(drawn, gathered, seed_fields(self._graph.schema, self._spec, seeds) | fields | {"key": key})

    def _draw(self, seeds: Seeds, key: int, out: Allocator) -> tuple[Drawn, dict[str, Any]]:
        """A batch's structure, and its other fields."""
        raise NotImplementedError

    def _gather(self, drawn: Drawn, seeds: Seeds, out: Allocator) -> dict[str, Array]:
        gathered = {}
        for name, of_edges, number in self._attributes:
            totals = (drawn.edge_totals if of_edges else drawn.node_totals)[-1]
            own = slice(start := sum(totals[:number]), start + totals[number])
            ids = (drawn.edges[2] if of_edges else drawn.nodes)[own]
            if of_edges and (twin := self._twin_of(name)):
                gathered[name] = self._rows_of_either(name, twin, ids, drawn.mirrored[own])
            else:
                gathered[name] = self._rows(name, ids, out)
        return gathered

    def _rows(self, name: str, ids: Any, out: Allocator) -> Any:
        from hopkernels.cpu.gather import gather

        return gather(self._graph.contents.arrays[name], ids, out, self._team)

    def _rows_of_either(self, name: str, twin: str, ids: Any, of_twin: Any) -> Any:
        stored = self._graph.contents.arrays[name]
        rows = np.empty((len(ids), *stored.shape[1:]), stored.dtype)
        for source, chosen in ((name, ~of_twin), (twin, of_twin)):
            rows[chosen] = self._rows(source, ids[chosen], self._buffers)
        return rows

    def _twin_of(self, name: str) -> str | None:
        """The attribute of another edge type that mirrored edges take in place of this one."""
        return None

    @cached_property
    def _attributes(self) -> list[tuple[str, bool, int]]:
        """The stored name of each that is gathered, whether it is of edges, and its type's number."""
        names = [name for name in self._graph.contents.arrays if self._spec.features and name.startswith(ROW_FIELDS)]
        return [(name, name.startswith("edge"), split_name(name)[1]) for name in names]

    @cached_property
    def _buffers(self) -> BufferPool:
        return BufferPool()

    @cached_property
    def _team(self) -> Team:
        return Team(self._threads - 1)

    def __getstate__(self) -> dict[str, Any]:
        """What is cached belongs to this process."""
        own = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(own, name, None), cached_property)
        }
