"""The dimensions at which one curve of accuracy emerges and breaks down."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...engine.moments import Values
from ...engine.table import DERIVED

EVENTS = ("emergence_dim", "breakdown_dim")
# The variables that hold curves, each with the prefix of its events' names.
CURVES = {"accuracy": "", "attribute_accuracy": "attribute_"}


def chance_bar(words: np.ndarray | int, protocol: np.ndarray | str) -> np.ndarray:
    """The accuracy that a peak must exceed to count: twice that of a guess, or else halfway from it to 1."""
    # The cosine protocols rule out a question's own three words.
    chance = 1 / np.maximum(words - 3 * (protocol != "nearest"), 1)
    return np.minimum(2 * chance, (1 + chance) / 2)


def turning_points(
    curves: Values, dims: np.ndarray, bar: Values | float, emergence: float, breakdown: float
) -> tuple[Values, Values]:
    """The first K at `emergence` times the peak, and the first past the peak below `breakdown` times it.

    K runs along the last axis. Each is NaN where there is no such K, or the peak is not above `bar`. It runs
    on the host or on a device.
    """
    xp = curves.__array_namespace__()
    known = xp.where(xp.isnan(curves), -1, curves)
    peak = xp.astype(xp.max(known, axis=-1, keepdims=True), float)
    is_past = np.arange(len(dims)) > xp.argmax(known, axis=-1, keepdims=True)

    def first(holds: Values) -> Values:
        is_reached = xp.any(holds, axis=-1) & (peak[..., 0] > bar)
        return xp.where(is_reached, xp.asarray(dims)[xp.argmax(holds, axis=-1)], np.nan)

    return first(curves >= emergence * peak), first(is_past & (curves < breakdown * peak))


@dataclass(frozen=True)
class TurningPoints:
    """What a summary-only study derives from each realization's mean curves, which it does not keep."""

    dims: tuple[int, ...]
    bar: float
    emergence: float
    breakdown: float

    def __call__(self, means: Mapping[str, Values]) -> dict[str, Values]:
        found: dict[str, Values] = {}
        for name in sorted(CURVES.keys() & means.keys()):
            curves = means[name].__array_namespace__().moveaxis(means[name], 1, -1)
            points = turning_points(curves, np.array(self.dims), self.bar, self.emergence, self.breakdown)
            found |= {
                DERIVED + CURVES[name] + event: dims for event, dims in zip(EVENTS, points, strict=True)
            }
        return found
