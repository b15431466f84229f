"""Joint distribution: a sample's draws must be uniform together, and not only one by one, in rows of every length.

Few such properties have a closed form, so each is counted in the backend's samples and in those of a plain reference.
If both are right, an occurrence is as likely to be in any sample as in any other, which the usual bound then tests.
"""

import math
from collections.abc import Iterator

import numpy as np

from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.conformance.row_samples import sample_rows
from hopbench.oracle.significance import is_surprising, percent
from hopsampler.graph.arrays import Array

# There is one between any two powers of two, since that is where samplers switch algorithms.
_DEGREES = (8, 13, 24, 48, 97, 200, 400, 800, 1_500, 3_000, 6_000, 12_000, 24_000, 50_000)
_NUM_SAMPLES = 1_500
_MAX_EDGES = 300_000
_REFERENCE_MULTIPLE = 3


def _fanouts(degree: int) -> list[int]:
    """A small one and a usual one. In shorter rows, also one that takes most of the row."""
    usual = 10 if degree < 100 else 25
    return sorted({3, min(usual, degree - 2), *([3 * degree // 4] if degree <= 200 else [])})


def together(context: CheckContext, replace: bool = False) -> None:
    """Gaps, clusters and pairs within a sample are as frequent as in a correct one, and samples do not recur."""
    for degree in _DEGREES:
        for fanout in _fanouts(degree):
            positions = sample_rows(context, degree, fanout, replace, _NUM_SAMPLES, max_seeds=_MAX_EDGES // degree)
            expect_jointly_uniform(context, positions.reshape(-1, fanout), degree, replace)


def expect_jointly_uniform(context: CheckContext, samples: Array, degree: int, replace: bool) -> None:
    """`samples` has one row of positions per sample."""
    num_samples, fanout = samples.shape
    random = np.random.RandomState(degree + fanout)
    reference = _reference_samples(random, _REFERENCE_MULTIPLE * num_samples, degree, fanout, replace)
    both = np.sort(np.concatenate([samples, reference]))
    for name, values in _properties(both, degree, random):
        observed, total = np.bincount(values[:num_samples], minlength=values.max() + 1), np.bincount(values)
        value = context.most_surprising(observed, total, num_samples / len(both))
        if value is not None:
            expected = percent((total[value] - observed[value]) / len(reference))
            got = f"{percent(observed[value] / num_samples)} ({observed[value]:,} of {num_samples:,})"
            raise CheckFailedError(f"{name.format(value)} in about {expected} of samples", got)
    _expect_no_recurring_shapes(context, both[:num_samples], degree)


def _reference_samples(random: np.random.RandomState, count: int, degree: int, fanout: int, replace: bool) -> Array:
    if replace:
        return random.randint(degree, size=(count, fanout))
    if degree < fanout**2:
        return random.random_sample((count, degree)).argpartition(fanout - 1)[:, :fanout]
    samples = random.randint(degree, size=(count, fanout))
    while (has_repeat := (np.diff(np.sort(samples)) == 0).any(axis=1)).any():
        samples[has_repeat] = random.randint(degree, size=(has_repeat.sum(), fanout))
    return samples


def _properties(samples: Array, degree: int, random: np.random.RandomState) -> Iterator[tuple[str, Array]]:
    """Descriptions with a place for a number, and that number for each sample. The samples must be sorted."""
    count, fanout = samples.shape
    gaps = np.diff(samples, append=samples[:, :1] + degree)  # around the row, as if it were a ring

    def num_distinct(sorted_rows: Array) -> Array:
        return np.asarray(1 + (np.diff(sorted_rows) != 0).sum(axis=1))

    def scale(lengths: Array) -> Array:
        return np.asarray(np.ceil(np.log2(np.maximum(1, lengths))), np.int64)

    yield "{} draws from the first half of the row", (samples < degree // 2).sum(axis=1)
    yield "{} draws at odd positions", (samples % 2).sum(axis=1)
    yield "{} draws of the row's first edge", (samples == 0).sum(axis=1)
    yield "{} draws of the row's last edge", (samples == degree - 1).sum(axis=1)
    yield "{} different neighbors", num_distinct(samples)
    yield "{} pairs of adjacent neighbors", (gaps == 1).sum(axis=1)
    yield "{} different gaps between the draws", num_distinct(np.sort(gaps))
    yield "a smallest gap of about 2 to the power {}", scale(gaps.min(axis=1))
    yield "a largest gap in tenth {} of the row's length", 1 + 10 * (gaps.max(axis=1) - 1) // degree
    yield f"draws from {{}} of the row's {fanout} equal parts", num_distinct(samples * fanout // degree)
    yield "draws from {} blocks of 16 neighbors", num_distinct(samples // 16)
    for modulus in (3, 8):
        yield f"{{}} different positions modulo {modulus}", num_distinct(np.sort(samples % modulus))

    first_index = random.randint(fanout, size=count)
    second_index = (first_index + 1 + random.randint(fanout - 1, size=count)) % fanout
    first, second = samples[np.arange(count), first_index], samples[np.arange(count), second_index]
    yield "a distance of {} between two of the draws", np.minimum((first - second) % degree, (second - first) % degree)
    yield "two draws whose positions add up to {}", first + second
    yield "two draws whose positions differ in the bits {:b}", first ^ second
    yield "two draws from the quarters {} of the row", 11 + 10 * (4 * first // degree) + 4 * second // degree


def _expect_no_recurring_shapes(context: CheckContext, samples: Array, degree: int) -> None:
    """A sampler that picks from a small table of patterns, even at a random offset, repeats its gaps."""
    count, fanout = samples.shape
    # No shape is likelier than this, with replacement or without: any of its offsets, with its draws in any order.
    log_probability = math.log(degree) + math.lgamma(fanout + 1) - sum(math.log(degree - i) for i in range(fanout))
    most_likely = count * math.exp(min(0.0, log_probability))
    num_repeats = count - len(np.unique(np.diff(samples), axis=0))
    context.comparisons += 1
    if num_repeats > count * most_likely and is_surprising(num_repeats, count, max(most_likely, 1e-12)):
        got = f"{num_repeats:,} of {count:,} samples with the same gaps as an earlier one"
        raise CheckFailedError("samples that almost never have the same gaps", got)
