"""Computes 95% intervals for observations that are not independent, as the manual's theory page explains.

Each observation has two `units`, such as the pairs of a question or the words of a pair. Observations that
share a unit may depend on each other. A `bounded` estimate comes with the low and high end of its interval.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

Bounds = tuple[np.ndarray, np.ndarray]
# A statistic takes the means of some moments, which lie along the first axis.
Statistic = Callable[[np.ndarray], np.ndarray]
MIN_UNITS = 4


class Spread(NamedTuple):
    """Holds a mean over questions at each dimension, with its variance.

    Attributes:
        units: how many independent things were drawn: the pairs, or the questions if those are fewer.
        quantile: of Student's t, for a 95% interval.
    """

    mean: np.ndarray
    variance: np.ndarray
    questions: int
    units: int
    quantile: float


def numbered(*columns: np.ndarray) -> np.ndarray:
    """Return numbers from 0 for the distinct combinations of these columns' values."""
    keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    return np.unique(keys, return_inverse=True)[1]


def jackknife(values: np.ndarray, family: np.ndarray, pairs: np.ndarray) -> Spread:
    """Leave out each pair in turn, with all its questions in every family. Families keep their weights."""
    count = len(family)
    family = numbered(family)
    sizes = np.bincount(family)
    family_means = np.array([np.bincount(family, row) / sizes for row in values])
    residuals = values - family_means[:, family]

    # One entry for each pair of each question.
    has_two = pairs[:, 0] != pairs[:, 1]
    question = np.concatenate([np.arange(count), np.flatnonzero(has_two)])
    pair = numbered(np.concatenate([pairs[:, 0], pairs[has_two, 1]]))
    within = numbered(family[question], pair)
    _, first_entries = np.unique(within, return_index=True)
    pairs_per_family = np.bincount(family[question][first_entries])
    drawn = pairs_per_family[family[question]]
    size = sizes[family[question]]
    remaining = size - np.bincount(within)[within]
    weights = np.sqrt(1 - 1 / drawn) * size / np.where(remaining > 0, remaining, np.inf)
    pair_weights = sparse.csr_array((weights, (question, pair)))
    by_pair = ((residuals @ pair_weights) ** 2).sum(1)

    # A question leaves with either of its pairs, so what is particular to the two has been counted twice.
    couple = numbered(pairs.min(1), pairs.max(1))
    in_couple = sparse.csr_array((has_two.astype(float), (np.arange(count), couple)))
    twice = ((residuals @ in_couple) ** 2).sum(1)
    units = min(int(pair.max()) + 1, count)
    quantile = float(special.stdtrit(max(units - len(sizes), 1), 0.975))
    variance = np.maximum(by_pair - twice, twice) / count**2
    return Spread(values.mean(1, float), variance, count, units, quantile)


def accuracy_bounds(spread: Spread) -> Bounds:
    """Return Wilson's interval, for the number of independent questions that would give this variance."""
    share, variance, count, units, quantile = spread
    # Where all answers agree, the variance is 0 and says nothing. This prior, worth one question, then takes
    # each pair for one trial.
    trials = np.minimum((share * (1 - share) + 1 / count) / (variance + 1 / (count * units)), count)
    shrinkage = quantile**2 / trials
    half_width = np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4)
    return (
        np.clip((share + shrinkage / 2 - half_width) / (1 + shrinkage), 0, share),
        np.clip((share + shrinkage / 2 + half_width) / (1 + shrinkage), share, 1),
    )


def difference_bounds(spread: Spread) -> Bounds:
    """Return Student's interval for a difference of accuracies. Under three pairs, it is [−1, 1]."""
    # Without any variance, other pairs may still differ. Wilson's interval bounds their share.
    unseen = spread.quantile**2 / (spread.units + spread.quantile**2)
    half_width = np.where(spread.variance > 0, spread.quantile * np.sqrt(spread.variance), unseen)
    half_width = half_width if spread.units > 2 else np.full_like(half_width, 2)
    return np.maximum(spread.mean - half_width, -1), np.minimum(spread.mean + half_width, 1)


def _varies(values: np.ndarray) -> bool:
    """Return whether the values differ by more than round-off."""
    return bool(np.ptp(values) > 1e-9 * max(1, np.abs(values).max()))


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Return Pearson's r, or NaN if either side is constant."""
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 2 and _varies(x) and _varies(y) else np.nan


def _interval_offsets(
    statistic: Statistic, moments: np.ndarray, units: np.ndarray, normal: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Return the offsets from an estimate to itself and to both ends of its interval, by a jackknife.

    If the observations are normal and independent, n of them give the statistic the variance a/(n − b), where
    `normal` is (a, b). A jackknife of a few often finds less by chance, so that is the least.
    """
    count = len(units)
    if min(count, len(np.unique(units))) < MIN_UNITS:
        return np.array([0, np.nan, np.nan])
    with np.errstate(divide="ignore", invalid="ignore"):  # Without one observation, the rest may be constant.
        left_out = statistic((moments.sum(1, keepdims=True) - moments) / (count - 1))
        spread = jackknife((count - 1) * left_out[None], np.zeros(count, int), units)
    variance = np.maximum(spread.variance[0], normal[0] / (spread.units - normal[1]))
    half_width = spread.quantile * np.sqrt(variance)
    return np.array([0, -half_width, half_width])


def bounded_mean(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    if not len(values):
        return np.full(3, np.nan)
    return values.mean() + _interval_offsets(lambda means: means[0], values[None], units)


def bounded_variance(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the variance with its interval, which is symmetric in the logarithm."""
    if len(values) < 2 or not _varies(values):
        return np.full(3, 0.0 if len(values) > 1 else np.nan)
    centred = values - values.mean()
    steps = _interval_offsets(
        lambda means: np.log(means[1] - means[0] ** 2), np.array([centred, centred**2]), units, (2, 1)
    )
    with np.errstate(over="ignore"):
        return values.var(ddof=1) * np.exp(steps)


def _moments(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x = x - x.mean()
    y = y - y.mean()
    return np.array([x, y, x * x, y * y, x * y])


def _slope(means: np.ndarray) -> np.ndarray:
    x, y, xx, _, xy = means
    return (xy - x * y) / (xx - x * x)


def _fisher(means: np.ndarray) -> np.ndarray:
    x, y, xx, yy, xy = means
    r = (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))
    return np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))


def bounded_correlation(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return Pearson's r with its interval, which is symmetric in Fisher's z."""
    if np.isnan(correlation(x, y)):
        return np.full(3, np.nan)
    moments = _moments(x, y)
    return np.tanh(_fisher(moments.mean(1)) + _interval_offsets(_fisher, moments, units, (1, 3)))


def bounded_line(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and the intercept of y against x, by least squares."""
    if np.isnan(correlation(x, y)):
        return np.full(3, np.nan), np.full(3, np.nan)
    moments = _moments(x, y)

    def intercept(means: np.ndarray) -> np.ndarray:
        return y.mean() + means[1] - _slope(means) * (x.mean() + means[0])

    slope = _slope(moments.mean(1)) + _interval_offsets(_slope, moments, units)
    at_zero = intercept(moments.mean(1)) + _interval_offsets(intercept, moments, units)
    return slope, at_zero
