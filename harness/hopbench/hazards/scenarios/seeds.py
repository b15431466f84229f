"""Scenarios about seeds: without their edge type, on the wrong device, and all in one batch."""

from dataclasses import replace

import numpy as np

from hopbench.hazards.context import HazardContext, LoaderInput, accept_error
from hopbench.hazards.scenarios.graphs import BUYS, node_input, purchase_graph
from hopbench.hazards.scenarios.transforms import move_to, start_cuda
from hopsampler.sampling.blocks import blocks_of
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Negatives, Spec


def seed_links(context: HazardContext, with_edge_type: bool) -> None:
    """With only one edge type, links without a type are unambiguous, so correct batches are as good as a clear error.

    All neighbors are taken, so it does not matter whether a backend removes the seed link before or after drawing.
    """
    graph = purchase_graph(with_reverse=False)
    src, dst = graph.edges(BUYS)
    spec = Spec([-1], negatives=Negatives(5), exclude="self" if "exclude" in context.backend.abilities else None)
    inputs = LoaderInput(graph, spec, Links(src, dst, edge_type=BUYS), batch_size=1)
    passed_inputs = inputs if with_edge_type else replace(inputs, seeds=Links(src, dst))
    with accept_error(None if with_edge_type else r"(?i)(edge|node) type"):
        loader = context.build_loader(passed_inputs)
        batches = list(loader.epoch())
    replace(loader, inputs=context.adapt(inputs)).validate(batches)


def seeds_on_gpu(context: HazardContext) -> None:
    import torch

    start_cuda(context)
    inputs = node_input()
    with accept_error(r"(?i)(seeds|indices).*(cuda|gpu|device)|on the same device"):
        loader = context.build_loader(replace(inputs, seeds=torch.from_numpy(inputs.seeds).cuda()))
        batches = [move_to("cpu", batch) for batch in loader.epoch()]
    replace(loader, inputs=context.adapt(inputs)).validate(batches)


def eval_after_train(context: HazardContext, batch_size: int | None) -> None:
    """The training loader stays alive during evaluation, as in a script. A `batch_size` of None means all nodes."""
    from hopbench.training_model import Trainer

    inputs = node_input()
    all_nodes = np.arange(inputs.graph.num_nodes)
    train_loader = context.build_loader(inputs)
    trainer = Trainer(inputs.graph, inputs.spec.num_hops)
    eval_inputs = LoaderInput(inputs.graph, Spec([-1, -1]), all_nodes, batch_size or len(all_nodes))
    eval_loader = context.build_loader(eval_inputs)
    frontier = train_loader.inputs.spec.frontier
    for round_number in (1, 2):
        context.note(f"training, round {round_number}")
        for batch in train_loader.epoch():
            trainer.step(*blocks_of(replace(train_loader.feed.to_batch(batch), frontier=frontier)))
        context.note(f"evaluating, round {round_number}")
        eval_loader.validate()
