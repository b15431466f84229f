"""Finds a graph's class labels and splits for the training workload, and passes them to the children."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hopbench.timing.chosen_seeds import path_of, save_arrays
from hopsampler.errors import InputError, counted, listing, quote
from hopsampler.graph.arrays import Array
from hopsampler.readers.load import LoadedGraph

if TYPE_CHECKING:
    from hopsampler.readers.seed_sets import SeedSet

_LABEL_NAMES = ("y", "label", "labels")
_MAX_CLASSES = 1000
_VALIDATION_SHARE = 0.2


class NoLabelsError(Exception):
    """The message completes "it records no accuracy, since"."""


@dataclass(frozen=True)
class Labels:
    """For the nodes of the seeds' type."""

    classes: Array  # each node's class, numbered from 0, or -1
    train: Array
    validation: Array

    def save(self) -> str:
        """Returns the digest that `load` takes."""
        return save_arrays(vars(self))

    @classmethod
    def load(cls, digest: str) -> "Labels":
        with np.load(path_of(digest)) as arrays:
            return cls(**arrays)


def find_labels(loaded: LoadedGraph, seed_type: str, seeds: "SeedSet | None") -> tuple[Labels, str]:
    """The labels, and a sentence that says where they and the splits are from. `seeds` replaces the training split."""
    name, classes = _read_classes(loaded, seed_type)
    labeled = np.flatnonzero(classes >= 0)
    train = _split(loaded, "train", seed_type) if seeds is None else seeds.ids
    validation = _split(loaded, "valid", seed_type)
    origins = ["its training split" if seeds is None else "--seeds", "its validation split"]
    if validation is None:
        candidates = labeled if train is None else np.intersect1d(train, labeled)
        validation = np.random.RandomState(0).permutation(candidates)[: round(_VALIDATION_SHARE * len(candidates))]
        train = None if train is None else np.setdiff1d(train, validation)
        origins[1] = f"a random {_VALIDATION_SHARE:.0%} of {'the labeled nodes' if train is None else 'those'}"
    if train is None:
        train, origins[0] = np.setdiff1d(labeled, validation), "the other labeled nodes"
    if num_shared := len(np.intersect1d(train, validation)):
        train = np.setdiff1d(train, validation)
        origins[0] += f", without its {counted(num_shared, 'validation node')}"
    labels = Labels(classes, np.intersect1d(train, labeled), np.intersect1d(validation, labeled))
    if not (len(labels.train) and len(labels.validation)):
        raise NoLabelsError(f"{quote(name)} labels no validation node, or no training node apart from those")
    num_classes = counted(int(classes.max()) + 1, "class", "es")
    return (
        labels,
        f"training learns {quote(name)} ({num_classes}), is validated on {origins[1]}, and trains on {origins[0]}",
    )


def _read_classes(loaded: LoadedGraph, seed_type: str) -> tuple[str, Array]:
    """Negative values and NaN mean that a node has no label."""
    attributes = loaded.graph.node_attrs(seed_type)
    name = next((name for name in _LABEL_NAMES if name in attributes), None)
    if name is None:
        raise NoLabelsError(f"its seed nodes have no attribute named {listing(_LABEL_NAMES)}")
    values = attributes[name].reshape(-1)
    if len(values) == len(attributes[name]) and values.dtype.kind in "biuf":
        is_labeled = values >= 0
        distinct, numbers = np.unique(values[is_labeled], return_inverse=True)
        if 2 <= len(distinct) <= _MAX_CLASSES and (distinct.astype(float) % 1 == 0).all():
            classes = np.full(len(values), -1)
            classes[is_labeled] = numbers
            return name, classes
    raise NoLabelsError(f"{quote(name)} is not one whole number per node, with 2 to {_MAX_CLASSES:,} classes")


def _split(loaded: LoadedGraph, name: str, seed_type: str) -> Array | None:
    from hopsampler.readers.seed_sets import has_seeds, load_seeds

    if not has_seeds(loaded, name, seed_type):
        return None
    try:
        split = load_seeds(loaded, name, seed_type, seed_type, may_be_file=False)
    except InputError as error:
        raise NoLabelsError(f"its {name} split cannot be used ({error})") from None
    return None if split.link_type or split.are_graphs else split.ids
