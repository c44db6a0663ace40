"""Means, variances and straight lines with 95% intervals, for observations that are not independent.

`units` has two numbers for each observation, such as the words of a pair. Observations that share a unit may
depend on each other. Each estimate comes with the low and the high end of its interval.
"""

from collections.abc import Callable

import numpy as np

from .intervals import jackknife

# A statistic takes the means of some moments, which lie along the first axis.
Statistic = Callable[[np.ndarray], np.ndarray]
LEAST_UNITS = 4


def _varies(values: np.ndarray) -> bool:
    """By more than round-off."""
    return bool(np.ptp(values) > 1e-9 * max(1, np.abs(values).max()))


def correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Pearson's r, or NaN if either side is constant."""
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 2 and _varies(x) and _varies(y) else np.nan


def _steps(
    statistic: Statistic, moments: np.ndarray, units: np.ndarray, normal: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """From the estimate to itself and to both ends of its interval, by a jackknife over the units.

    If the observations are normal and independent, n of them give the statistic the variance a/(n − b), where
    `normal` is (a, b). A jackknife of a few often finds less by chance, so that is the least.
    """
    count = len(units)
    if min(count, len(np.unique(units))) < LEAST_UNITS:
        return np.array([0, np.nan, np.nan])
    with np.errstate(divide="ignore", invalid="ignore"):  # Without one observation, the rest may be constant.
        left_out = statistic((moments.sum(1, keepdims=True) - moments) / (count - 1))
        spread = jackknife((count - 1) * left_out[None], np.zeros(count, int), units)
    variance = np.maximum(spread.variance[0], normal[0] / (spread.units - normal[1]))
    reach = spread.quantile * np.sqrt(variance)
    return np.array([0, -reach, reach])


def bounded_mean(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    if not len(values):
        return np.full(3, np.nan)
    return values.mean() + _steps(lambda means: means[0], values[None], units)


def bounded_variance(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Its interval is symmetric in the logarithm."""
    if len(values) < 2 or not _varies(values):
        return np.full(3, 0.0 if len(values) > 1 else np.nan)
    centred = values - values.mean()
    steps = _steps(
        lambda means: np.log(means[1] - means[0] ** 2), np.array([centred, centred**2]), units, (2, 1)
    )
    with np.errstate(over="ignore"):
        return values.var(ddof=1) * np.exp(steps)


def _moments(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - x.mean(), y - y.mean()
    return np.array([x, y, x * x, y * y, x * y])


def _slope(means: np.ndarray) -> np.ndarray:
    x, y, xx, _, xy = means
    return (xy - x * y) / (xx - x * x)


def _fisher(means: np.ndarray) -> np.ndarray:
    x, y, xx, yy, xy = means
    r = (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))
    return np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))


def bounded_correlation(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Pearson's r. Its interval is symmetric in Fisher's z."""
    if np.isnan(correlation(x, y)):
        return np.full(3, np.nan)
    moments = _moments(x, y)
    return np.tanh(_fisher(moments.mean(1)) + _steps(_fisher, moments, units, (1, 3)))


def bounded_line(x: np.ndarray, y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the intercept of y against x, by least squares."""
    if np.isnan(correlation(x, y)):
        return np.full(3, np.nan), np.full(3, np.nan)
    moments = _moments(x, y)

    def intercept(means: np.ndarray) -> np.ndarray:
        return y.mean() + means[1] - _slope(means) * (x.mean() + means[0])

    slope, at_zero = (each(moments.mean(1)) + _steps(each, moments, units) for each in (_slope, intercept))
    return slope, at_zero
