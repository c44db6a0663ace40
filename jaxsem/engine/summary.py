"""Means and standard errors over trials.

Trials of one realization share its parameters, so they are not independent. The unit is therefore the
realization's mean over its noise seeds, or the single trial if there is just one realization.
"""

from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import require

STATISTICS = ("mean", "se", "count")
EMERGENCE_LEVEL = 0.9


class Moments:
    """A running count, mean and sum of squared deviations, skipping NaN. Its state is a few arrays."""

    def __init__(self, shape: tuple[int, ...], group: int) -> None:
        self.group = group
        self.state = np.zeros((5, *shape))  # the three moments, then the count and sum of the open group

    def add(self, start: int, trials: np.ndarray) -> None:
        """Take in the trials numbered from `start`. Each `group` in a row makes one unit."""
        count, mean, squares, seen, total = (self.state[row, ...] for row in range(5))
        # One trial at a time, so that the result does not depend on how trials were chunked.
        for number, trial in enumerate(trials, start + 1):
            known = ~np.isnan(trial)
            seen += known
            total += np.where(known, trial, 0)
            if number % self.group == 0:
                value = np.where(seen > 0, total / np.maximum(seen, 1), mean)
                count += seen > 0
                deviation = value - mean
                mean += deviation / np.maximum(count, 1)
                squares += deviation * (value - mean)
                self.state[3:] = 0

    def result(self) -> dict[str, np.ndarray]:
        count, mean, squares = self.state[:3]
        variance = np.where(count > 1, squares / np.maximum(count - 1, 1), np.nan)
        error = np.sqrt(variance / np.maximum(count, 1))
        return {"mean": np.where(count > 0, mean, np.nan), "se": error, "count": count}


def summarize(result: xr.Dataset) -> xr.Dataset:
    """For each per-trial variable NAME: NAME_mean, NAME_se and NAME_count. A summary stays as it is.

    Noise seeds are averaged first, so the standard error is across realizations. With one realization it
    is across noise seeds. For a sweep, `emergence` is the least dimension at which the mean accuracy
    reaches 90% of its peak.
    """
    variables: dict[Any, Any] = {}
    for name, values in result.data_vars.items():
        if "noise_seed" in values.dims:
            inner, outer = ("noise_seed", "realization")[:: 1 if result.sizes["realization"] > 1 else -1]
            units = (
                values.mean(inner, dtype=np.float64)
                if values.sizes[inner] > 1
                else values.isel({inner: 0}, drop=True)
            )
            count, mean = units.count(outer), units.mean(outer, dtype=np.float64)
            variance = ((units - mean.astype(units.dtype)) ** 2).sum(outer) / (count - 1).where(count > 1)
            variables |= {
                f"{name}_mean": mean,
                f"{name}_se": (variance / count) ** 0.5,
                f"{name}_count": count,
            }
        elif "realization" not in values.dims:
            variables[name] = values
    require("accuracy_mean" in variables, "Only the results of sweep and compare have trials to summarize.")
    mean = variables["accuracy_mean"]
    if result.attrs.get("kind") == "sweep":
        variables["emergence"] = (
            mean["dim"].where((mean >= EMERGENCE_LEVEL * mean.max("dim")) & (mean > 0)).min("dim")
        )
    return xr.Dataset(variables, attrs=result.attrs)
