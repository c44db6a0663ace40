"""Running a point until its means are precise enough."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .store import Collector

# An error from fewer realizations is too often far too small.
FIRST_LOOK = 128


@dataclass(frozen=True)
class Goal:
    """The standard error that the means of each watched output are to reach.

    Attributes:
        most: the realizations after which a point stops anyway.
        least: those before which it does not.
        shown_from: a mean with less than this share of the realizations is not shown, and so not watched.
    """

    errors: Mapping[str, float]
    most: int
    least: float = 0
    shown_from: float = 0

    def look_from(self, realizations: int) -> int:
        """The next number at which the error is looked at, which may be this one.

        There are four to each doubling. They are fixed, so no device or interruption changes where a point
        stops, and each gives all replicates as many realizations.
        """
        wanted = int(max(realizations, self.least, FIRST_LOOK))
        step = 1 << wanted.bit_length() - 3
        return min(-(-wanted // step) * step, self.most)

    def excess(self, collector: Collector) -> float:
        """The largest ratio of an error to its goal."""
        ratios = [0.0]
        for name, goal in self.errors.items():
            errors, counts = collector.errors(name)
            is_watched = (counts > 0) & (counts >= self.shown_from * counts.max())
            # A mean of a single value has no error yet.
            ratios.append(np.nan_to_num(errors, nan=np.inf, posinf=np.inf)[is_watched].max(initial=0) / goal)
        return float(max(ratios))
