"""Standard errors for the measurements of claims."""

import math
from collections.abc import Callable
from typing import NamedTuple, SupportsFloat, TypeVar

import numpy as np
import xarray as xr
from scipy import stats

RESAMPLES = 200
Samples = TypeVar("Samples", xr.DataArray, xr.Dataset)


class Estimate(NamedTuple):
    """Holds a measured value, its standard error, and the number of independent samples behind that error."""

    value: float
    error: float
    samples: float = math.inf

    @property
    def half_width(self) -> float:
        """Return half the width of Student's 95% interval."""
        return float(stats.t.ppf(0.975, self.samples - 1)) * self.error


def bootstrap(
    data: Samples, statistic: Callable[[Samples], SupportsFloat], over: str = "realization"
) -> Estimate:
    """Return a statistic of the data, with its error from resampling the axis `over`."""
    count = data.sizes[over]
    data = data.drop_vars(over, errors="ignore")
    resamples = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    values = [float(statistic(data.isel({over: chosen}))) for chosen in resamples]
    # The resamples' variance is too small by the factor (n − 1)/n.
    variance = np.nanvar(values, ddof=1) * count / (count - 1)
    return Estimate(float(statistic(data)), math.sqrt(variance), count)


def of_means(trials: Samples, statistic: Callable[[Samples], SupportsFloat] = float) -> Estimate:
    """Return a statistic of the means over the realizations, with its bootstrap error."""
    return bootstrap(trials, lambda resampled: statistic(resampled.mean("realization")))


def largest(values: xr.DataArray, errors: xr.DataArray, samples: xr.DataArray) -> Estimate:
    """Return the largest of the values, with its own standard error."""
    columns = [
        array.transpose(*values.dims).values.ravel() for array in xr.broadcast(values, errors, samples)
    ]
    place = np.nanargmax(columns[0])
    return Estimate(*(float(column[place]) for column in columns))


def from_interval(bounded: xr.DataArray) -> Estimate:
    """Return the estimate along the axis `bound`, with the error that its 95% interval implies."""
    value, low, high = bounded.sel(bound=["estimate", "low", "high"]).values.tolist()
    return Estimate(value, (high - low) / 2 / float(stats.norm.ppf(0.975)))
