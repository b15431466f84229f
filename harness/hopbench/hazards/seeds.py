"""Scenarios about the seeds: without their type, on the wrong device, and all in one batch."""

from dataclasses import replace

import numpy as np

from hopbench.hazards.inputs import BUYS, node_work, purchases
from hopbench.hazards.stage import Stage, Work, accepting
from hopbench.hazards.steps import move_to, start_cuda
from hopbench.sampling.blocks import blocks_of
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Negatives, Spec


def seed_pairs(stage: Stage, typed: bool) -> None:
    """With one edge type, untyped pairs can mean only one thing, so right batches are as good as a clear error.

    All neighbours are taken, so that it makes no difference when a backend removes the seed link.
    """
    graph = purchases(with_reverse=False)
    spec = Spec([-1], negatives=Negatives(5), exclude="self" if "exclude" in stage.backend.abilities else None)
    work = Work(graph, spec, Links(*graph.edges(BUYS), edge_type=BUYS), 1)
    given = work if typed else replace(work, seeds=Links(*graph.edges(BUYS)))
    with accepting(None if typed else r"(?i)(edge|node) type"):
        loading = stage.load(given)
        batches = list(loading.epoch())
    replace(loading, work=stage.fitted(work)).judge(batches)


def seeds_on_the_gpu(stage: Stage) -> None:
    import torch

    start_cuda(stage)
    work = node_work()
    with accepting(r"(?i)(seeds|indices).*(cuda|gpu|device)|on the same device"):
        loading = stage.load(replace(work, seeds=torch.from_numpy(work.seeds).cuda()))
        batches = [move_to("cpu", batch) for batch in loading.epoch()]
    replace(loading, work=stage.fitted(work)).judge(batches)


def eval_after_train(stage: Stage, batch_size: int | None) -> None:
    """The training loader stays alive, as it does in a script. A batch size of None is the number of nodes."""
    from hopbench.training import Trainer

    work = node_work()
    every_node = np.arange(work.graph.num_nodes)
    training, trainer = stage.load(work), Trainer(work.graph, work.spec.num_hops)
    evaluation = stage.load(Work(work.graph, Spec([-1, -1]), every_node, batch_size or len(every_node)))
    for number in (1, 2):
        stage.note(f"training, round {number}")
        for batch in training.epoch():
            trainer.step(*blocks_of(replace(training.feed.to_batch(batch), frontier=training.work.spec.frontier)))
        stage.note(f"evaluating, round {number}")
        evaluation.judge()
