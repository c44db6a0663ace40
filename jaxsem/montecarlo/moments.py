"""Running means and standard errors over trials.

Trials of one realization share its parameters, so they are not independent. The unit is therefore the
realization's mean over its noise seeds, or the single trial if there is just one realization.
"""

from collections.abc import Collection, Mapping
from typing import ClassVar, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import pad_to

STATISTICS = ("mean", "se", "count")
# A mean that would leave out more than this share of the realizations is no fair one, and is not given.
MOST_LEFT_OUT = 0.02
# Where realizations are not independent, they fall in turn into so many replicates that are.
REPLICATES = 16
# After a name, it marks the array that has a row for each replicate.
BY_REPLICATE = "_by_replicate"
Values = TypeVar("Values", Array, np.ndarray)


class Derivation(Protocol):
    """More arrays, from the means of units. Each has a row a unit. It runs on the host and on devices."""

    # The arrays in which a unit's mean skips NaN. In any other, one value that is not finite spoils it.
    sparse: ClassVar[Collection[str]]

    def __call__(self, means: Mapping[str, Values]) -> dict[str, Values]: ...


def _flat(arrays: Mapping[str, Array]) -> Array:
    return jnp.hstack([values.reshape(len(values), -1).astype(float) for values in arrays.values()])


def _like(arrays: Mapping[str, Array], flat: Array) -> dict[str, Array]:
    parts = jnp.split(flat, np.cumsum([values[0].size for values in arrays.values()])[:-1], 1)
    return {name: part.reshape(-1, *arrays[name].shape[1:]) for name, part in zip(arrays, parts, strict=True)}


def partial_moments(
    arrays: dict[str, Array], numbers: Array, is_wanted: Array, group: int, derive: Derivation | None = None
) -> dict[str, Array]:
    """On a device, reduce consecutive trials to seven rows of each array. Each `group` in a row makes a unit.

    The first and the last unit may lack trials, so they get a count and a sum each. The rows between those
    hold the count, the mean and the sum of squared deviations of the other units. Derived arrays have
    only those.
    """
    trials = _flat(arrays)
    sparse = derive.sparse if derive else ()
    is_sparse = np.concatenate([np.full(values[0].size, name in sparse) for name, values in arrays.items()])
    is_known = is_wanted[:, None] & ~(is_sparse[None] & jnp.isnan(trials))
    unit, units = numbers // group - numbers[0] // group, len(numbers) // group + 2
    seen, total = (
        jax.ops.segment_sum(values, unit, units, indices_are_sorted=True)
        for values in (is_known.astype(float), jnp.where(is_known, trials, 0))
    )
    means = jnp.where(seen > 0, total / jnp.maximum(seen, 1), jnp.nan)
    if derived := derive(_like(arrays, means)) if derive else {}:
        arrays, means = arrays | derived, jnp.hstack([means, _flat(derived)])
    index = jnp.arange(units, dtype=unit.dtype)[:, None]
    is_inner = (index > 0) & (index < unit[-1]) & jnp.isfinite(means)
    count = is_inner.sum(0, dtype=float)
    mean = jnp.where(is_inner, means, 0).sum(0) / jnp.maximum(count, 1)
    squares = jnp.where(is_inner, (means - mean[None]) ** 2, 0).sum(0)
    ends = pad_to(jnp.stack([seen[0], total[0], seen[unit[-1]], total[unit[-1]]]), len(count), axis=1)
    return _like(arrays, jnp.vstack([ends[:2], count, mean, squares, ends[2:]]))


def by_replicate(values: Array, is_wanted: Array, replicate: Array) -> Array:
    """The count and the sum of the finite values in each replicate. `values` has a row for each trial."""
    is_known = jnp.isfinite(values) & is_wanted.reshape(-1, *[1] * (values.ndim - 1))
    parts = is_known.astype(float), jnp.where(is_known, values.astype(float), 0)
    return jnp.stack([jax.ops.segment_sum(part, replicate, REPLICATES) for part in parts])


def grouped_error(counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The standard error of a mean, from independent groups of its values along the first axis."""
    groups, total = (counts > 0).sum(0), np.maximum(counts.sum(0), 1)
    squares = ((sums - counts * sums.sum(0) / total) ** 2).sum(0)
    return np.where(groups > 1, np.sqrt(squares * groups / np.maximum(groups - 1, 1)) / total, np.nan)


def error_of(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """`grouped_error` of the finite values, whose rows belong to these groups."""
    is_known, order = np.isfinite(values), np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    parts = is_known, np.where(is_known, values, 0)
    return grouped_error(*(np.add.reduceat(part[order].astype(float), starts) for part in parts))


class Moments:
    """A running count, mean and sum of squared deviations, of the finite values. Its state is an array."""

    def __init__(self, shape: tuple[int, ...], group: int) -> None:
        self.group = group
        self.state = np.zeros((5, *shape))  # the three moments, then the count and sum of the open group

    def add(self, start: int, stop: int, part: np.ndarray) -> list[np.ndarray]:
        """Take in the `partial_moments` of the trials from `start` up to `stop`.

        Returns the means of the units that were completed here rather than on the device.
        """
        first, middle, last = np.split(part.astype(float), [2, 5])
        with np.errstate(invalid="ignore"):  # A unit may hold infinities of both signs.
            self.state[3:] += first
        completed = []
        if start // self.group < (stop - 1) // self.group:
            completed.append(self._close_unit())
            self._merge(*middle)
            self.state[3:] = last
        if stop % self.group == 0:
            completed.append(self._close_unit())
        return completed

    def _close_unit(self) -> np.ndarray:
        seen, total = self.state[3:]
        self.add_unit(mean := np.where(seen > 0, total / np.maximum(seen, 1), np.nan))
        self.state[3:] = 0
        return mean

    def add_unit(self, value: np.ndarray) -> None:
        is_known = np.isfinite(value)
        self._merge(is_known.astype(float), np.where(is_known, value, 0), np.zeros_like(value))

    def _merge(self, count: np.ndarray, mean: np.ndarray, squares: np.ndarray) -> None:
        """The pairwise update of Chan, Golub and LeVeque."""
        share, deviation = count / np.maximum(self.state[0] + count, 1), mean - self.state[1]
        self.state[2] += squares + deviation**2 * self.state[0] * share
        self.state[1] += deviation * share
        self.state[0] += count

    def result(self) -> dict[str, np.ndarray]:
        count, mean, squares = self.state[:3]
        variance = np.where(count > 1, squares / np.maximum(count - 1, 1), np.nan)
        error = np.sqrt(variance / np.maximum(count, 1))
        return {"mean": np.where(count > 0, mean, np.nan), "se": error, "count": count}
