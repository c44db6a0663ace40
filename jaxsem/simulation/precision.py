"""Decides which precision a trial needs, and where noise is too faint for the one that it has.

Below K = d, whole groups of words nearly share one vector, and only noise sets them apart. It moves a
coordinate by about σ/√V of a vector's length, which is called the spread here. The limits on it were found by
comparing with float64 NumPy.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jax import Array
from jax.typing import DTypeLike

from ..core.choices import ProtocolName
from ..scoring.kernels import is_sweep, tie_tolerance
from .sample import Perturbations
from .shapes import ModelShapes


class Limits(NamedTuple):
    """Holds the spreads from which float32 is right with room to spare, and from which it is right at all."""

    safe: float
    least: float


# The tolerance for ties takes words for one long before round-off does.
WITH_TOLERANCE = Limits(0.015, 0.004)
WITHOUT_TOLERANCE = Limits(5e-4, 3e-5)
# Drawing the pairs of so few words takes most of a trial's time, and needs float64 anyway. One precision for
# any number of pairs then saves compiling a second program.
FEW_WORDS = 256


@dataclass(frozen=True)
class Resolution:
    """Says how finely a trial must tell its words apart, and how finely it can.

    Attributes:
        words: how many the trial has.
        crowded: for each scored K, whether it may be too small to give each word a vector of its own.
        can_drop_tolerance: whether the trial can be scored with no tolerance for ties. That needs a kernel
            which sums squared differences, and noise that leaves no two words truly equal.
    """

    words: int
    crowded: tuple[bool, ...]
    can_drop_tolerance: bool

    def spread(self, perturbations: Perturbations) -> Array | float:
        """Return the spread from noise and drawn pairs. A cell of N pairs has a variance of about V²/2N."""
        variance = _as_float32(perturbations.noise) ** 2 / self.words
        if perturbations.pairs is not None:
            variance += self.words / 2 / _as_float32(perturbations.pairs)
        return variance**0.5

    def _limits(self, dtype: DTypeLike) -> Limits:
        # The least distance that this precision tells from 0, as a share of float32's.
        scale = math.sqrt(tie_tolerance(dtype) / tie_tolerance(np.float32))
        limits = WITHOUT_TOLERANCE if self.can_drop_tolerance else WITH_TOLERANCE
        return Limits(scale * limits.safe, scale * limits.least)

    def prefers_float64(self, perturbations: Perturbations) -> bool:
        """Return whether float32 might not decide an accuracy, or would gain nothing.

        The perturbations must not be traced.
        """
        if perturbations.pairs is not None and self.words <= FEW_WORDS:
            return True
        # At any K, noise must also set apart the eigenvalues that would be equal without it.
        safe = self._limits(np.float32).safe if any(self.crowded) else WITHOUT_TOLERANCE.safe
        return bool(self.spread(perturbations) < safe)

    def drops_tolerance(self, perturbations: Perturbations) -> Array | bool:
        """Return whether the noise is so faint that the tolerance would make ties where there are none."""
        spread = self.spread(perturbations)
        is_faint = (spread > 0) & (spread < WITH_TOLERANCE.safe)
        return is_faint if self.can_drop_tolerance else False

    def is_too_faint(self, perturbations: Perturbations, dtype: DTypeLike) -> Array | np.ndarray:
        """Return for each scored K whether there is noise, but too little for this precision to follow."""
        spread = self.spread(perturbations)
        is_faint = (spread > 0) & (spread < self._limits(dtype).least)
        return is_faint & np.array(self.crowded)


def resolution_of(
    shapes: ModelShapes, perturbations: Perturbations, dims: tuple[int, ...], protocol: ProtocolName
) -> Resolution:
    enough = max(shapes.rank, math.log2(shapes.size) + 1)
    # Words that are never drawn have equal counts, and a user's function may make words equal too.
    has_twins = perturbations.pairs is not None or perturbations.perturb is not None
    can_drop_tolerance = is_sweep(dims, protocol) and not has_twins
    return Resolution(shapes.kept, tuple(dim < enough for dim in dims), can_drop_tolerance)


def _as_float32(number: Array | float) -> Array | float:
    """Return an array in one precision for all, and a plain number as it is, so that it stays on the host."""
    return number if isinstance(number, int | float) else number.astype(np.float32)
