"""Decides when the means of a point are precise enough to stop."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.arrays import ceil_div
from .collectors import Collector
from .moments import MOST_LEFT_OUT, Statistics

# An error from fewer realizations is too often far too small.
FIRST_CHECK = 128
# A wanted error that needs a later first check than this is more likely meant for outputs on a small scale.
LATEST_FIRST_CHECK = 10_000
# A case that n realizations have not met has a probability below 3/n, at 95%. If it moves an output by 1,
# that is two errors of this size over n.
UNSEEN_ERROR = 1.5


@dataclass(frozen=True)
class StoppingRule:
    """Says when a point has enough realizations.

    Attributes:
        errors: the wanted standard error of each watched output.
        most: the realizations after which a point stops anyway.
        has_replicates: whether the realizations are scrambled Sobol points.
    """

    errors: Mapping[str, float]
    most: int
    has_replicates: bool = False

    def next_check(self, realizations: int) -> int:
        """Return the next number of realizations at which the error is checked, which may be this one.

        The numbers are fixed, so no device or interruption changes where a point stops. There are four to
        each doubling, but Sobol points are even only at 2ᵏ and 1.5·2ᵏ.
        """
        # A case that is too rare to have been met by then moves a share by about two errors at most.
        least = min(0.5 / min(self.errors.values()), LATEST_FIRST_CHECK)
        wanted = int(max(realizations, least, FIRST_CHECK))
        checks_per_doubling = 2 if self.has_replicates else 4
        step = 2 ** (wanted.bit_length() - 1) // checks_per_doubling
        return min(ceil_div(wanted, step) * step, self.most)

    def error_ratio(self, collector: Collector) -> float:
        """Return the largest ratio of an error to the wanted one. The point may stop at 1 or below."""
        return max(
            _largest_error(collector.statistics(name), wanted_error) / wanted_error
            for name, wanted_error in self.errors.items()
        )

    def describe(self, error_ratio: float) -> str:
        """Return the ratio in words for a progress bar: as an error, if only one output is watched."""
        wanted_error, *other_errors = self.errors.values()
        return f"{error_ratio:.2g} × its goal" if other_errors else f"{error_ratio * wanted_error:.2g}"


def _largest_error(statistics: Statistics, wanted_error: float) -> float:
    """Return the largest error among those means of an output that leave out few realizations."""
    count = int(statistics.count.max())
    if not count:
        return 0.0
    is_watched = statistics.count >= (1 - MOST_LEFT_OUT) * count
    # A mean of a single value has no error yet.
    errors = np.where(np.isnan(statistics.se), np.inf, statistics.se)
    error = float(errors[is_watched].max())
    # An output that seems to need just one realization may be an event that has not yet occurred.
    if error * count**0.5 < wanted_error:
        return max(error, UNSEEN_ERROR / count)
    return error
