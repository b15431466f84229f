"""Trains under real Lightning on two CPU ranks. Each rank writes the seeds of its epochs into the folder given."""

import json
import os
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch_geometric.data import Data
from torch_geometric.data.lightning import LightningNodeData

from hopbench.pyg import LinkNeighborLoader, NeighborLoader
from hopbench.pyg.sampler import NeighborSampler

RING = Data(x=torch.ones(24, 1), edge_index=torch.stack([torch.arange(24), torch.arange(24).roll(1)]))


class Model(lightning.LightningModule):
    def __init__(self, output):
        super().__init__()
        self.output = output
        self.layer = torch.nn.Linear(1, 1)
        self.seeds = {}

    def training_step(self, batch, _number):
        ids = batch.n_id[: batch.batch_size] if "batch_size" in batch else batch.input_id
        self.seeds.setdefault(self.current_epoch, []).extend(ids.tolist())
        return self.layer(batch.x).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def on_train_end(self):
        Path(f"{self.output}-{self.global_rank}.json").write_text(json.dumps(list(self.seeds.values())))


class WithLoader(Model):
    def train_dataloader(self):
        return NeighborLoader(RING, [1], batch_size=4, shuffle=True, num_workers=1)


class SplitByHand(Model):
    def train_dataloader(self):
        return NeighborLoader(RING, [1], torch.arange(24).chunk(2)[self.global_rank], batch_size=4, shuffle=True)


def trainer(folder, ranks=2, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "default_root_dir": folder}
    strategy = "ddp_fork" if ranks > 1 else "auto"
    return lightning.Trainer(accelerator="cpu", devices=ranks, strategy=strategy, max_epochs=2, **quiet, **options)


if __name__ == "__main__":
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    folder = Path(sys.argv[1])
    lightning.seed_everything(0, verbose=False)
    trainer(folder).fit(WithLoader(folder / "hook"))
    trainer(folder).fit(Model(folder / "passed"), NeighborLoader(RING, [1], batch_size=4, shuffle=True))
    links = LinkNeighborLoader(RING, [1], batch_size=4, shuffle=True, neg_sampling_ratio=1, exclude="self")
    trainer(folder).fit(Model(folder / "links"), links)
    trainer(folder, use_distributed_sampler=False).fit(SplitByHand(folder / "by-hand"))
    module = LightningNodeData(RING, torch.arange(24), node_sampler=NeighborSampler(RING, [1]), batch_size=4)
    trainer(folder).fit(Model(folder / "module"), module)

    # One rank resumes from a checkpoint in the middle of its first epoch.
    every_step = ModelCheckpoint(folder / "steps", "{step}", every_n_train_steps=1, save_top_k=-1)
    trainer(folder, ranks=1, callbacks=every_step).fit(WithLoader(folder / "whole"))
    trainer(folder, ranks=1).fit(WithLoader(folder / "resumed"), ckpt_path=folder / "steps" / "step=2.ckpt")
