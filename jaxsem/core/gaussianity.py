"""Tests whether a direction among whitened words is less Gaussian than the best direction in noise would be.

Whitened Gaussian noise spans a uniformly random subspace, whatever its covariance and however many principal
components are kept. Each test allows for every direction in that subspace, so the search does not matter.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

# A direction is a finding only if noise has one that is as far from Gaussian at most so often.
SIGNIFICANT = 0.05


class Contrast(NamedTuple):
    """Holds a function of a score, with its moments if the score is Gaussian.

    The variances of the function and of its slope leave out what the scores' fixed mean and variance remove.
    """

    function: Callable[[np.ndarray], np.ndarray]
    mean: float
    variance: float
    slope_variance: float


# The first tells heavy or light tails, and the second a skew. Both are bounded, so no single word decides.
CONTRASTS = (
    Contrast(lambda x: np.exp(-(x**2) / 2), 2**-0.5, 3**-0.5 - 9 / 16, 3**-1.5 - 1 / 8),
    Contrast(lambda x: x * np.exp(-(x**2) / 2), 0, 3**-1.5 - 1 / 8, 2 * 3**-1.5 - 1 / 8),
)


def _log_p_of_contrast(contrast: Contrast, scores: np.ndarray, count: int, freedom: int) -> np.ndarray:
    """Return the tube formula's estimate for many words, with Chernoff's bound on its tail of χ²."""
    deviation = contrast.function(scores).mean(0) - contrast.mean
    ratio = np.maximum(freedom * deviation**2 / contrast.variance / count, 1)
    log_directions = (count - 1) / 2 * np.log(contrast.slope_variance / contrast.variance)
    return log_directions + count / 2 * (1 - ratio + np.log(ratio))


def _log_p_of_split(scores: np.ndarray, count: int, freedom: int) -> np.ndarray:
    """Return a bound on the chance that the subspace comes as near to any split of the words in two.

    It finds a binary attribute among very few words, and one that very few of the words have.
    """
    size = len(scores)
    lower = np.arange(1, size)[:, None]
    sums = np.sort(scores - scores.mean(0), 0).cumsum(0)[:-1]
    explained = sums**2 / (lower * (size - lower)) / scores.var(0)
    unexplained = np.maximum(1 - explained, np.finfo(float).eps)
    # For one split, that share follows a beta distribution, whose own function would underflow.
    a = freedom / 2
    b = count / 2
    log_tail = a * np.log(unexplained) + min(b - 1, 0) * np.log(explained) - np.log(a) - betaln(a, b)
    log_splits = gammaln(size + 1) - gammaln(lower + 1) - gammaln(size - lower + 1)
    return (log_splits + log_tail).min(0) + np.log(size - 1)


def noise_p_values(scores: np.ndarray, count: int) -> np.ndarray:
    """Return for each column the chance that Gaussian noise has any direction that is as far from Gaussian.

    Args:
        scores: A row for each word. Each column has mean 0 and variance 1.
        count: The number of principal components among which the columns were sought.
    """
    freedom = len(scores) - 1 - count
    if freedom < 1:  # The components then span every possible column.
        return np.ones(scores.shape[1])
    scores = scores.astype(float)
    log_p = [_log_p_of_contrast(contrast, scores, count, freedom) for contrast in CONTRASTS]
    log_p.append(_log_p_of_split(scores, count, freedom))
    return np.exp(np.minimum(np.min(log_p, 0) + np.log(len(log_p)), 0))
