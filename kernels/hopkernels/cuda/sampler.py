"""Drawing whole batches with the CUDA kernels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from hopkernels.cuda.bidirectional import mirror
from hopkernels.cuda.device import Device
from hopkernels.cuda.gather import Attribute
from hopkernels.cuda.hop_launches import HopLaunches
from hopkernels.cuda.index import DeviceIndex
from hopkernels.cuda.output import Output
from hopkernels.cuda.request import encode
from hopkernels.cuda.sampler_config import SamplerConfig
from hopkernels.cuda.workspace import Workspace
from hopkernels.interface import Index, Request, Rules, SampledSubgraph, per_hop

# State is kept for this many streams. A loader's workers get new streams each time that they start.
_MAX_STREAMS = 32


@dataclass
class _StreamState:
    """What one stream keeps from its previous batch."""

    workspace: Workspace
    last_counts: Sequence[int]
    launches: HopLaunches | None = None


class CudaSampler:
    """Samples one index by one set of rules, on the calling thread's current stream. It is thread-safe.

    `require(num_bytes)` is called before scratch memory grows, and may refuse by raising.
    """

    def __init__(
        self,
        rules: Rules,
        index: DeviceIndex,
        attributes: Mapping[str, Attribute],
        device: Device,
        require: Callable[[int], None],
    ) -> None:
        self._config = SamplerConfig.of(rules, index, device)
        self._device = device
        self._require = require
        self._attributes = attributes
        # The edges of these subgraphs are known only once the host has the sizes, so their attributes come late.
        self._rewrites_edges = rules.subgraph in ("induced", "bidirectional")
        self._early_attributes = {
            name: attribute
            for name, attribute in attributes.items()
            if not (attribute.of_edges and self._rewrites_edges)
        }
        # A batch's last kernels may still be running when it is returned, so only its own stream can follow them.
        self._idle: dict[object, _StreamState] = {}

    def draw(self, index: Index, request: Request, out: object = None) -> SampledSubgraph:
        """As `CpuSampler.draw`, but torch allocates the batch, and its attributes are gathered too.

        `index` is the host's copy, for its offsets.
        """
        stream = self._device.stream()
        state = self._idle.pop(stream, None)
        if state is None:
            state = _StreamState(Workspace(self._device, self._require), [0] * self._config.num_counts)
        drawn = self._draw(state, index, request)
        self._idle[stream] = state
        for oldest in list(self._idle)[:-_MAX_STREAMS]:
            self._idle.pop(oldest, None)
        return drawn

    def _draw(self, state: _StreamState, index: Index, request: Request) -> SampledSubgraph:
        config = self._config
        arrays = encode(config, index.offsets, request)
        if state.launches is None or not state.launches.repeat(arrays):
            state.launches = None  # it would keep scratch memory alive that the next one outgrows
            state.launches = HopLaunches(config, state.workspace, arrays, request.seeds, index.offsets)
        launches = state.launches

        queue_output = partial(
            Output, config, self._early_attributes, launches.nodes, launches.counts[-1], state.workspace.staged
        )
        output = queue_output(expected=state.last_counts, is_exact=False)
        counts = launches.read_counts()
        state.last_counts = counts[-1]
        if output.fits_well(counts[-1]):
            output.trim(counts[-1])
        else:
            del output  # its memory can serve the second copy
            output = queue_output(expected=counts[-1], is_exact=True)

        drawn = SampledSubgraph(
            nodes=output.nodes,
            edges=output.edges,
            nodes_per_hop=per_hop([config.node_sizes(row) for row in counts]),
            edges_per_hop=per_hop([config.edge_sizes(row) for row in counts[1:]]),
            owners=output.owners,
            gathered=output.rows,
        )
        return self._with_rewritten_edges(drawn, launches, counts[-1]) if self._rewrites_edges else drawn

    def _with_rewritten_edges(
        self, drawn: SampledSubgraph, launches: HopLaunches, last_counts: Sequence[int]
    ) -> SampledSubgraph:
        """The batch with its induced or bidirectional edges, and their attributes."""
        rules = self._config.rules
        mirrored = None
        if rules.subgraph == "induced":
            edges, sizes = launches.induce(last_counts)
        else:
            edges, sizes, mirrored = mirror(drawn.edges, drawn.edges_per_type, rules.relations, len(drawn.nodes))
        gathered = {
            name: drawn.gathered[name] if name in drawn.gathered else self._edge_rows(attribute, edges, sizes, mirrored)
            for name, attribute in self._attributes.items()
        }
        return drawn._replace(edges=edges, edges_per_hop=per_hop([sizes]), mirrored=mirrored, gathered=gathered)

    def _edge_rows(
        self, attribute: Attribute, edges: torch.Tensor, sizes: Sequence[int], mirrored: torch.Tensor | None
    ) -> torch.Tensor:
        start = sum(sizes[: attribute.kind])
        of_type = slice(start, start + sizes[attribute.kind])
        if attribute.twin is None or mirrored is None:
            return attribute.gather(edges[2, of_type])
        return attribute.gather_with_twin(self._attributes[attribute.twin], edges[2, of_type], mirrored[of_type])
