"""Running a point until its means are precise enough."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.arrays import ceil_div
from .collectors import Collector
from .moments import MOST_LEFT_OUT

# An error from fewer realizations is too often far too small.
FIRST_LOOK = 128
# A goal that asks for a later first look than this is more likely one for outputs on a small scale.
LATEST_FIRST_LOOK = 10_000
# A case that n realizations have not met has a probability below 3/n, at 95%. If it moves an output by 1,
# that is two errors of this size over n.
UNSEEN_ERROR = 1.5


@dataclass(frozen=True)
class StoppingRule:
    """The standard error that the means of each watched output are to reach.

    Attributes:
        most: the realizations after which a point stops anyway.
        has_replicates: whether the realizations are scrambled Sobol points.
    """

    errors: Mapping[str, float]
    most: int
    has_replicates: bool = False

    def next_check(self, realizations: int) -> int:
        """Return the next number at which the error is looked at, which may be this one.

        The numbers are fixed, so no device or interruption changes where a point stops. There are four to
        each doubling, but Sobol points are even only at 2ᵏ and 1.5·2ᵏ.
        """
        # A case that is too rare to have been met by then moves a share by about two errors at most.
        least = min(0.5 / min(self.errors.values()), LATEST_FIRST_LOOK)
        wanted = int(max(realizations, least, FIRST_LOOK))
        looks_per_doubling = 2 if self.has_replicates else 4
        step = 2 ** (wanted.bit_length() - 1) // looks_per_doubling
        return min(ceil_div(wanted, step) * step, self.most)

    def describe(self, ratio: float) -> str:
        """Return an `error_ratio` in words for a progress bar: as an error, if only one output is watched."""
        first, *others = self.errors.values()
        return f"{ratio:.2g} × its goal" if others else f"{ratio * first:.2g}"

    def error_ratio(self, collector: Collector) -> float:
        """Return the largest ratio of an error to its goal."""
        ratios = [0.0]
        for name, goal in self.errors.items():
            errors, counts = collector.errors(name)
            count = int(counts.max())
            if not count:
                continue
            is_watched = counts >= (1 - MOST_LEFT_OUT) * count
            # A mean of a single value has no error yet.
            error = float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf)[is_watched].max())
            # An output that seems to need just one realization may be an event that has not yet occurred.
            if error * count**0.5 < goal:
                error = max(error, UNSEEN_ERROR / count)
            ratios.append(error / goal)
        return max(ratios)
