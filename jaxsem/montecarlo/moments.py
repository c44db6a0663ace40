"""Merges the moments of Monte Carlo values, and derives the mean and standard error from them.

Trials of one realization share its parameters, so they are not independent. The values that are counted are
therefore units: each realization's mean over its noise seeds, or single trials if there is one realization.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np
from jax import Array

STATISTICS = ("mean", "se", "count")
# A mean that would leave out more than this share of the realizations is no fair one, and is not given.
MOST_LEFT_OUT = 0.02
# Where realizations are not independent, they fall in turn into so many replicates that are.
REPLICATES = 16
# After a name, it marks the array that has a row for each replicate.
BY_REPLICATE = "_by_replicate"
# Units are turned into float64 in blocks of about so many numbers, which fit in a processor's cache.
BLOCK_SIZE = 2**15
MIN_BLOCK_ROWS = 16
Values = TypeVar("Values", Array, np.ndarray)


class Derivation(Protocol):
    """Computes more arrays from the means of units, with a row for each unit, on the host or on a device."""

    # The arrays in which a unit's mean skips NaN. In any other, one value that is not finite spoils it.
    sparse: ClassVar[Collection[str]]

    def __call__(self, means: Mapping[str, Values]) -> dict[str, Values]: ...


@dataclass(frozen=True)
class Statistics:
    """Holds what a result says of a mean. The mean of no value is NaN, and so is the error of just one."""

    mean: np.ndarray
    se: np.ndarray
    count: np.ndarray


@dataclass(frozen=True)
class Moments(Generic[Values]):
    """Describes disjoint sets of values, which lie along the first axis. An empty set has zeros.

    Attributes:
        count: the number of values in each set.
        mean: their mean.
        squared_deviations: the sum of their squared distances from that mean.
    """

    count: Values
    mean: Values
    squared_deviations: Values

    def merged(self) -> "Moments[Values]":
        """Return the moments of the union of the sets, without the first axis."""
        xp = self.count.__array_namespace__()
        # Values that are infinite have no deviations, and the NaN says so.
        with np.errstate(invalid="ignore", over="ignore"):
            count = self.count.sum(0)
            mean = (self.count * self.mean).sum(0) / xp.maximum(count, 1)
            offsets = self.mean - mean[None]
            squared_deviations = (self.squared_deviations + self.count * offsets * offsets).sum(0)
        return Moments(count, mean, squared_deviations)


def singletons(values: Values, is_counted: Values) -> Moments[Values]:
    """Return the moments of each value as a set of its own, which is empty if it is not counted."""
    xp = values.__array_namespace__()
    mean = xp.where(is_counted, values, 0).astype(float)
    return Moments(is_counted.astype(float), mean, xp.zeros_like(mean))


def stacked(parts: Sequence[Moments[np.ndarray]]) -> Moments[np.ndarray]:
    """Return the parts along a new first axis."""
    return Moments(
        np.array([part.count for part in parts]),
        np.array([part.mean for part in parts]),
        np.array([part.squared_deviations for part in parts]),
    )


def statistics_of(replicates: Moments[np.ndarray]) -> Statistics:
    """Return the mean of all values, and its standard error. The first axis runs over the replicates.

    If it has one row, the values are independent. Otherwise only the replicates are, and each weighs as much
    as it has values.
    """
    whole = replicates.merged()
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if len(replicates.count) == 1:
            independent = whole.count
            squares = whole.squared_deviations
        else:
            independent = np.count_nonzero(replicates.count, axis=0)
            squares = np.square(replicates.count * (replicates.mean - whole.mean)).sum(0)
        error = np.sqrt(squares * independent / (independent - 1)) / whole.count
    return Statistics(
        mean=np.where(whole.count > 0, whole.mean, np.nan),
        se=np.where(independent > 1, error, np.nan),
        count=np.asarray(whole.count, np.int64),
    )


def moments_behind(statistics: Statistics) -> Moments[np.ndarray]:
    """Return the moments of the independent values that have these statistics."""
    count = statistics.count.astype(float)
    mean = np.where(count > 0, statistics.mean, 0)
    with np.errstate(over="ignore"):
        squared_deviations = np.where(count > 1, statistics.se**2 * count * (count - 1), 0)
    return Moments(count, mean, squared_deviations)


def moments_of_units(
    units: np.ndarray, replicate: np.ndarray | None, counts_infinite: bool = False
) -> Moments[np.ndarray]:
    """Return the moments by replicate of the finite units, which lie along the first axis.

    Args:
        replicate: the label of each unit's replicate, or None if the units are independent.
        counts_infinite: whether to leave out only NaN.
    """
    if replicate is None:
        return stacked([_moments_of_rows(units, np.arange(len(units)), counts_infinite)])
    labels, places = np.unique(replicate, return_inverse=True)
    # Empty replicates keep their rows, so that the units of a single one do not pass for independent.
    rows = [np.flatnonzero(places == place) for place in range(max(len(labels), REPLICATES))]
    return stacked([_moments_of_rows(units, own_rows, counts_infinite) for own_rows in rows])


def _moments_of_rows(units: np.ndarray, rows: np.ndarray, counts_infinite: bool) -> Moments[np.ndarray]:
    shape = units.shape[1:]
    block_rows = max(BLOCK_SIZE // max(math.prod(shape), 1), MIN_BLOCK_ROWS)
    zeros = np.zeros(shape)
    moments = Moments(zeros, zeros, zeros)
    for start in range(0, len(rows), block_rows):
        block = units[rows[start : start + block_rows]]
        is_counted = ~np.isnan(block) if counts_infinite else np.isfinite(block)
        moments = stacked([moments, singletons(block, is_counted).merged()]).merged()
    return moments
