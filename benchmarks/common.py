"""The settings that the suites share."""

from hopbench import asv

# Ratios divide by this commit's times. It is the first release.
REFERENCE = "7597b76d821e11e696ca752d1eb76d09a8af5b92"

_EPOCH = {"placement": "cpu", "batch_size": 256, "batches": 16, "seed": 0}
ARXIV = _EPOCH | {"graph": "arxiv-like", "fanouts": [15, 10, 5]}
MAG = _EPOCH | {"graph": "mag-like", "scale": 0.1, "fanouts": [25, 10]}
SAMPLER = {"level": "sampler"}
LOADER = {"level": "loader"}
PROCESSES = ["fork", "spawn", "forkserver"]
START_METHODS = [*PROCESSES, "thread"]


class Speed(asv.Speed):
    reference = REFERENCE
