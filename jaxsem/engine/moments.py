"""Running means and standard errors over trials.

Trials of one realization share its parameters, so they are not independent. The unit is therefore the
realization's mean over its noise seeds, or the single trial if there is just one realization.
"""

import numpy as np

STATISTICS = ("mean", "se", "count")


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
