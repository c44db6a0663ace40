"""Running means and standard errors over trials.

Trials of one realization share its parameters, so they are not independent. The unit is therefore the
realization's mean over its noise seeds, or the single trial if there is just one realization.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

STATISTICS = ("mean", "se", "count")


def partial_moments(
    arrays: dict[str, Array], numbers: Array, is_wanted: Array, group: int
) -> dict[str, Array]:
    """On a device, reduce consecutive trials to seven rows of each array. Each `group` in a row makes a unit.

    The first and the last unit may lack trials, so they get a count and a sum each. The rows between those
    hold the count, the mean and the sum of squared deviations of the other units.
    """
    trials = jnp.hstack([values.reshape(len(values), -1).astype(float) for values in arrays.values()])
    is_known = is_wanted[:, None] & ~jnp.isnan(trials)
    unit, units = numbers // group - numbers[0] // group, len(numbers) // group + 2
    seen, total = (
        jax.ops.segment_sum(values, unit, units, indices_are_sorted=True)
        for values in (is_known.astype(float), jnp.where(is_known, trials, 0))
    )
    index, means = jnp.arange(units)[:, None], total / jnp.maximum(seen, 1)
    is_inner = (index > 0) & (index < unit[-1]) & (seen > 0)
    count = is_inner.sum(0, dtype=float)
    mean = jnp.where(is_inner, means, 0).sum(0) / jnp.maximum(count, 1)
    squares = jnp.where(is_inner, (means - mean) ** 2, 0).sum(0)
    rows = jnp.stack([seen[0], total[0], count, mean, squares, seen[unit[-1]], total[unit[-1]]])
    parts = jnp.split(rows, np.cumsum([values[0].size for values in arrays.values()])[:-1], 1)
    return {name: part.reshape(7, *arrays[name].shape[1:]) for name, part in zip(arrays, parts, strict=True)}


class Moments:
    """A running count, mean and sum of squared deviations, skipping NaN. Its state is a few arrays."""

    def __init__(self, shape: tuple[int, ...], group: int) -> None:
        self.group = group
        self.state = np.zeros((5, *shape))  # the three moments, then the count and sum of the open group

    def add(self, start: int, stop: int, part: np.ndarray) -> None:
        """Take in the `partial_moments` of the trials from `start` up to `stop`."""
        first, middle, last = np.split(part.astype(float), [2, 5])
        self.state[3:] += first
        if start // self.group < (stop - 1) // self.group:
            self._close_unit()
            self._merge(*middle)
            self.state[3:] = last
        if stop % self.group == 0:
            self._close_unit()

    def _close_unit(self) -> None:
        seen, total = self.state[3:]
        self._merge(np.minimum(seen, 1), total / np.maximum(seen, 1), np.zeros_like(total))
        self.state[3:] = 0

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
