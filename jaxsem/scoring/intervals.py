"""95% intervals for questions that share their pairs. The manual's theory page gives the method."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

Bounds = tuple[np.ndarray, np.ndarray]


class Spread(NamedTuple):
    """A mean over questions at each dimension, with its variance.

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
    """Numbers from 0 for the distinct combinations of these columns' values."""
    keys = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    return np.unique(keys, return_inverse=True)[1]


def jackknife(values: np.ndarray, family: np.ndarray, pairs: np.ndarray) -> Spread:
    """Leave out each pair in turn, with all its questions in every family. Families keep their weights."""
    family, count = numbered(family), len(family)
    sizes = np.bincount(family)
    residuals = values - np.array([np.bincount(family, row) / sizes for row in values])[:, family]

    # One entry for each pair of each question.
    has_two = pairs[:, 0] != pairs[:, 1]
    question = np.concatenate([np.arange(count), np.flatnonzero(has_two)])
    pair = numbered(np.concatenate([pairs[:, 0], pairs[has_two, 1]]))
    within = numbered(family[question], pair)
    drawn = np.bincount(family[question][np.unique(within, return_index=True)[1]])[family[question]]
    size = sizes[family[question]]
    remaining = size - np.bincount(within)[within]
    weights = np.sqrt(1 - 1 / drawn) * size / np.where(remaining > 0, remaining, np.inf)
    by_pair = ((residuals @ sparse.csr_array((weights, (question, pair)))) ** 2).sum(1)

    # A question leaves with either of its pairs, so what is particular to the two has been counted twice.
    couple = numbered(pairs.min(1), pairs.max(1))
    twice = ((residuals @ sparse.csr_array((has_two.astype(float), (np.arange(count), couple)))) ** 2).sum(1)
    units = min(int(pair.max()) + 1, count)
    quantile = float(special.stdtrit(max(units - len(sizes), 1), 0.975))
    return Spread(
        values.mean(1, float), np.maximum(by_pair - twice, twice) / count**2, count, units, quantile
    )


def accuracy_bounds(spread: Spread) -> Bounds:
    """Wilson's interval, for the number of independent questions that would give this variance."""
    share, variance, count, units, quantile = spread
    # Where all answers agree, the variance is 0 and says nothing. This prior, worth one question, then takes
    # each pair for one trial.
    trials = np.minimum((share * (1 - share) + 1 / count) / (variance + 1 / (count * units)), count)
    pull = quantile**2 / trials
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (
        np.clip((share + pull / 2 - reach) / (1 + pull), 0, share),
        np.clip((share + pull / 2 + reach) / (1 + pull), share, 1),
    )


def difference_bounds(spread: Spread) -> Bounds:
    """Student's interval for a difference of accuracies. With under three pairs, nothing is known of it."""
    # Without any variance, other pairs may still differ. Wilson's interval bounds their share.
    unseen = spread.quantile**2 / (spread.units + spread.quantile**2)
    reach = np.where(spread.variance > 0, spread.quantile * np.sqrt(spread.variance), unseen)
    reach = reach if spread.units > 2 else np.full_like(reach, 2)
    return np.maximum(spread.mean - reach, -1), np.minimum(spread.mean + reach, 1)
