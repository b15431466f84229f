"""The public graphs that can be named in place of a file. `downloads` fetches them."""

import os
from dataclasses import dataclass
from pathlib import Path

from hopkernels.cache import cache_folder

# If it is set, files are fetched from this address and not from their publishers.
MIRROR_VARIABLE = "HOPBENCH_DATASETS_MIRROR"
_OGB_NODES = "https://snap.stanford.edu/ogb/data/nodeproppred/"
_OGB_LINKS = "https://snap.stanford.edu/ogb/data/linkproppred/"
_SNAP = "https://snap.stanford.edu/data/"
_SNAP_TERMS = "none stated; cite SNAP"


@dataclass(frozen=True)
class Dataset:
    name: str
    official_url: str
    megabytes: int  # about the size of the download
    num_nodes: int
    num_edges: int  # in the file, without the reverses
    terms: str
    fanouts: tuple[int, ...] = (15, 10, 5)
    adds_reverse_edges: bool = True  # as training scripts for it usually do
    seed_type: str | None = None

    @property
    def file_name(self) -> str:
        return self.official_url.rpartition("/")[2]

    @property
    def url(self) -> str:
        mirror = os.environ.get(MIRROR_VARIABLE)
        return f"{mirror.rstrip('/')}/{self.file_name}" if mirror else self.official_url

    @property
    def folder(self) -> Path:
        """It exists only once the dataset is whole."""
        return cache_folder() / "datasets" / self.name


DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset("ogbn-arxiv", f"{_OGB_NODES}arxiv.zip", 80, 169_343, 1_166_243, "ODC-BY"),
        Dataset("ogbn-products", f"{_OGB_NODES}products.zip", 1_400, 2_449_029, 61_859_140, "Amazon license"),
        Dataset("ogbn-mag", f"{_OGB_NODES}mag.zip", 400, 1_939_743, 21_111_007, "ODC-BY", (25, 10), seed_type="paper"),
        Dataset("ogbn-proteins", f"{_OGB_NODES}proteins.zip", 210, 132_534, 39_561_252, "CC0"),
        Dataset("ogbn-papers100M", f"{_OGB_NODES}papers100M-bin.zip", 56_000, 111_059_956, 1_615_685_872, "ODC-BY"),
        Dataset("ogbl-collab", f"{_OGB_LINKS}collab.zip", 110, 235_868, 1_179_052, "ODC-BY"),
        Dataset("ogbl-ppa", f"{_OGB_LINKS}ppassoc.zip", 380, 576_289, 21_231_931, "CC0"),
        Dataset("ogbl-citation2", f"{_OGB_LINKS}citation-v2.zip", 2_100, 2_927_963, 30_387_995, "ODC-BY"),
        Dataset(
            "soc-LiveJournal1",
            f"{_SNAP}soc-LiveJournal1.txt.gz",
            megabytes=260,
            num_nodes=4_847_571,
            num_edges=68_993_773,
            terms=_SNAP_TERMS,
            adds_reverse_edges=False,
        ),
        Dataset(
            "soc-pokec",
            f"{_SNAP}soc-pokec-relationships.txt.gz",
            megabytes=130,
            num_nodes=1_632_803,
            num_edges=30_622_564,
            terms=_SNAP_TERMS,
            adds_reverse_edges=False,
        ),
    )
}


def find_dataset(source: object) -> Dataset | None:
    """A file or a folder of the same name comes first."""
    return DATASETS.get(source) if isinstance(source, str) and not os.path.exists(source) else None
