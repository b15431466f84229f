"""The drop-in replacements for DGL's neighbor and LABOR samplers. They also work under DGL's own `DataLoader`."""

import warnings
from typing import Any

import dgl
from dgl import dataloading
from torch.utils.data import get_worker_info

from hopsampler.dgl.blocks import BlockBuilder, Layers
from hopsampler.dgl.labor_options import unsupported_labor_option
from hopsampler.dgl.structure import Structure, structure_of
from hopsampler.drop_in.torch_rng import random_key
from hopsampler.drop_in.workers import threads_for
from hopsampler.errors import HopbenchWarning
from hopsampler.sampling import neighbor
from hopsampler.sampling.algorithms import LABOR
from hopsampler.sampling.spec import NEIGHBOR


def why_dgl_must_sample(sampler: Any, g: Any) -> str | None:
    """What hopbench's sampler cannot do among the settings of a neighbor sampler and its graph, if anything."""
    if not isinstance(g, dgl.DGLGraph) or g.is_block:
        return f"the graph is a {type(g).__name__}"
    if g.device.type != "cpu" or g.is_pinned():
        return "the graph is sampled on a GPU"
    if sampler.edge_dir != "in":
        return f"edge_dir is {sampler.edge_dir!r}"
    return unsupported_labor_option(sampler) if isinstance(sampler, dataloading.LaborSampler) else None


def native_sampler(sampler: Any, g: Any, structure: Structure, threads: int) -> neighbor.NeighborSampler:
    """hopbench's sampler for the settings of one of DGL's, as they are now."""
    if isinstance(sampler, dataloading.LaborSampler):
        return structure.sampler(g, sampler.fanouts, threads, LABOR, with_replacement=False)
    return structure.sampler(g, sampler.fanouts, threads, NEIGHBOR, sampler.replace)


def warn_that_dgl_samples(reason: str) -> None:
    warnings.warn(f"{reason}, so DGL's own code does the sampling, at DGL's speed", HopbenchWarning, stacklevel=3)


class DropInSampler(dataloading.BlockSampler):  # type: ignore[misc]
    """Comes before DGL's sampler among the bases of a drop-in. Each batch takes its key from torch's generator."""

    def sample_blocks(self, g: Any, seed_nodes: Any, exclude_eids: Any = None) -> Any:
        if reason := why_dgl_must_sample(self, g):
            warn_that_dgl_samples(reason)
            return super().sample_blocks(g, seed_nodes, exclude_eids)
        structure = structure_of(g, self.prob)
        native = native_sampler(self, g, structure, 1 if get_worker_info() else threads_for(0))
        batch = native.sample_validated(structure.seeds(g, native, seed_nodes, exclude_eids), random_key())
        blocks = BlockBuilder(g)(Layers(batch, structure))
        if self.output_device is not None:
            blocks = [block.to(self.output_device) for block in blocks]
        return blocks[0].srcdata[dgl.NID], seed_nodes, blocks


class NeighborSampler(DropInSampler, dataloading.NeighborSampler):  # type: ignore[misc]
    """Replaces `dgl.dataloading.NeighborSampler`."""


class LaborSampler(DropInSampler, dataloading.LaborSampler):  # type: ignore[misc]
    """Replaces `dgl.dataloading.LaborSampler`."""

    def set_seed(self, random_seed: int | None = None) -> None:
        if random_seed is not None and not unsupported_labor_option(self):
            warnings.warn("hopbench's LABOR follows torch.manual_seed, and not set_seed", HopbenchWarning, stacklevel=2)
        super().set_seed(random_seed)


class MultiLayerFullNeighborSampler(NeighborSampler, dataloading.MultiLayerFullNeighborSampler):  # type: ignore[misc]
    """Replaces DGL's sampler of this name, which takes every neighbor."""
