"""Finds the dimensions at which analogies emerge and break down in each curve, and their medians.

Curves are counted by where they turn. These histograms add up, so a summary needs no curve for exact medians.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..montecarlo.moments import Values
from ..montecarlo.table import DERIVED

EVENTS = ("emergence", "breakdown")
# The variables that hold curves, each with the prefix of its events' names.
CURVES = {"accuracy": "", "attribute_accuracy": "attribute_"}
PEAK = "peak_accuracy"
# Results store a histogram under this name, and with these axes.
HISTOGRAM = "turning_tally"
HISTOGRAM_AXES = ("turn", "outcome")
# A histogram has rows for the earliest and the latest that emergence can be, and the same for breakdown. Its
# columns are these two outcomes, and then the dimensions.
AT_CHANCE = 0
NEVER = 1
FIRST_DIM = 2
TAIL = 0.025  # on each side of an interval


class Turns(NamedTuple):
    """Holds the medians with their 95% intervals, and the counts of curves that surely have no breakdown."""

    emergence: np.ndarray
    emergence_low: np.ndarray
    emergence_high: np.ndarray
    breakdown: np.ndarray
    breakdown_low: np.ndarray
    breakdown_high: np.ndarray
    never_broke_down: np.ndarray
    never_above_chance: np.ndarray


def chance_bar(words: np.ndarray | int, protocol: np.ndarray | str) -> np.ndarray:
    """Return the accuracy that a peak must exceed: twice that of a guess, or else halfway from it to 1."""
    # The cosine protocols rule out a question's own three words.
    ruled_out = np.where(np.asarray(protocol) == "nearest", 0, 3)
    chance = 1 / np.maximum(words - ruled_out, 1)
    return np.minimum(2 * chance, (1 + chance) / 2)


def _has_held(holds: Values) -> Values:
    """Return whether `holds` is true at each place along the last axis, or before it."""
    xp = holds.__array_namespace__()
    return xp.cumsum(xp.astype(holds, int), axis=-1) > 0


def _last_place(holds: Values) -> Values:
    """Return the last place along the last axis at which `holds` is true, or -1."""
    xp = holds.__array_namespace__()
    places = xp.broadcast_to(np.arange(holds.shape[-1]), holds.shape)
    return xp.max(xp.where(holds, places, -1), axis=-1, keepdims=True)


def histograms(
    curves: Values,
    words: np.ndarray | int,
    protocol: np.ndarray | str,
    dims: np.ndarray,
    emergence: float,
    breakdown: float,
) -> Values:
    """Return a histogram for each curve, on the host or on a device. K runs along the last axis of `curves`.

    A K that was not scored may hold a higher peak, up to 1, unless the curve falls below the level of
    breakdown between it and the peak that was seen. A curve without any value is not counted.
    """
    xp = curves.__array_namespace__()
    places = xp.broadcast_to(np.arange(len(dims)), curves.shape)
    spare_words = xp.broadcast_to(np.asarray(words)[..., None] - dims, curves.shape)
    is_known = ~xp.isnan(curves)
    known = xp.where(is_known, curves, -1)
    peak = xp.astype(xp.max(known, axis=-1, keepdims=True), float)
    peak_place = xp.argmax(known, axis=-1, keepdims=True)
    highest = xp.ones_like(peak)
    is_at_chance = peak <= xp.broadcast_to(chance_bar(words, protocol)[..., None], peak.shape)
    is_low = curves < breakdown * peak
    is_broken = is_low & (places > peak_place)

    # Each run of skipped K is marked at the scored K that follows it.
    skipped = np.maximum(np.minimum(dims - 1, np.asarray(words)[..., None]) - np.append(0, dims[:-1]), 0.0)
    # A mask in place of this product would be a constant, which XLA takes seconds to fold.
    has_room = xp.broadcast_to(skipped, curves.shape) * (highest - peak) > 0
    is_past_rise = places > _last_place(is_low & (places < peak_place))
    is_before_fall = places <= 1 + _last_place(~_has_held(is_broken))
    # The ups and downs of a curve at chance say nothing of where a peak may be.
    may_hide_peak = has_room & ((is_past_rise & is_before_fall) | is_at_chance)
    is_cut_off = ~xp.any((is_known & (spare_words <= 0)) | is_broken, axis=-1, keepdims=True)

    def with_gap_before(holds: Values) -> Values:
        """Extend `holds` back over the places without a value, where the curve may have turned."""
        return (places > _last_place(is_known & ~_has_held(holds))) & (spare_words >= 0)

    def outcome(holds: Values) -> Values:
        first = FIRST_DIM + xp.argmax(holds, axis=-1, keepdims=True)
        return xp.where(xp.any(holds, axis=-1, keepdims=True), first, NEVER)

    has_emerged = curves >= emergence * peak
    is_past_any_peak = (places >= _last_place(may_hide_peak)) & ~is_cut_off
    first_emergence = outcome(with_gap_before(has_emerged & ~is_at_chance) | may_hide_peak)
    last_emergence = outcome((curves >= emergence * highest) | (_has_held(has_emerged) & is_past_any_peak))
    breaks_from_hidden_peak = _has_held(may_hide_peak) & (curves < breakdown * highest)
    first_breakdown = outcome(with_gap_before(is_broken | breaks_from_hidden_peak))
    last_breakdown = outcome(is_broken)

    may_rise = is_cut_off | xp.any(may_hide_peak, axis=-1, keepdims=True)
    rows = [
        xp.where(is_at_chance & ~may_rise, AT_CHANCE, first_emergence),
        xp.where(is_at_chance, AT_CHANCE, last_emergence),
        xp.where(is_at_chance, AT_CHANCE, first_breakdown),
        xp.where(is_at_chance, xp.where(may_rise, NEVER, AT_CHANCE), last_breakdown),
    ]
    outcomes: Values = xp.where(peak >= 0, xp.concat(rows, axis=-1), -1)
    columns = xp.broadcast_to(np.arange(FIRST_DIM + len(dims)), (*outcomes.shape, FIRST_DIM + len(dims)))
    return outcomes[..., None] == columns


def _ranked(counts: np.ndarray, dims: np.ndarray, at_chance: float, rank: np.ndarray) -> np.ndarray:
    """Return the value of the curve of this rank, counted from 1. Ranks past the ends give 0 and infinity."""
    values = np.array([at_chance, np.inf, *dims])
    order = np.argsort(values)
    place = (counts[..., order].cumsum(-1) < rank[..., None]).sum(-1)
    return np.where(rank < 1, 0, np.append(values[order], np.inf)[place])


def medians(histogram: np.ndarray, dims: np.ndarray) -> Turns:
    """Find the medians from the sum of the curves' histograms. The intervals assume no distribution."""
    first_emergence, last_emergence, first_breakdown, last_breakdown = np.moveaxis(histogram, -2, 0)
    count = first_emergence.sum(-1)
    at_chance = first_emergence[..., AT_CHANCE]
    middle = ((count + 1) // 2, count // 2 + 1)
    outer = np.vectorize(_outer_rank, otypes=[int])(count)
    # A curve that turned at a scored K may have done so at any since the one before.
    since = np.append(0, dims[:-1]) + 1

    def estimate(earliest: np.ndarray, latest: np.ndarray, chance_value: float) -> list[np.ndarray]:
        """Return the median, if the curves settle it, and the ends of its interval."""
        first = sum(_ranked(earliest, since, chance_value, rank) for rank in middle) / 2
        last = sum(_ranked(latest, dims, chance_value, rank) for rank in middle) / 2
        low = _ranked(earliest, since, chance_value, outer)
        high = _ranked(latest, dims, chance_value, count + 1 - outer)
        median = np.where(first == last, first, np.nan)
        return [np.where(2 * at_chance < count, value, np.nan) for value in (median, low, high)]

    # A curve that stays at chance emerges after all others, and breaks down before them.
    emergence = estimate(first_emergence, last_emergence, np.inf)
    breakdown = estimate(first_breakdown, last_breakdown, 0)
    return Turns._make([*emergence, *breakdown, first_breakdown[..., NEVER], at_chance])


def _outer_rank(count: int) -> int:
    """Return the highest rank whose value exceeds the true median with a probability of at most `TAIL`."""
    from scipy.special import bdtr

    reach = 2 * int(count**0.5) + 2
    ranks = np.arange(max(count // 2 - reach, 0), count // 2 + 1)
    return int(ranks[0] + (bdtr(ranks, count, 0.5) <= TAIL).sum())


@dataclass(frozen=True)
class TurningPoints:
    """Derives the histograms from each realization's mean curves, which a summary does not keep."""

    words: int
    protocol: str
    dims: tuple[int, ...]
    emergence: float
    breakdown: float
    # A noise seed may leave no question to ask, which is pure chance.
    sparse: ClassVar[Collection[str]] = tuple(CURVES)

    def __call__(self, means: Mapping[str, Values]) -> dict[str, Values]:
        derived: dict[str, Values] = {}
        dims = np.array(self.dims)
        for name in sorted(CURVES.keys() & means.keys()):
            xp = means[name].__array_namespace__()
            curves = xp.moveaxis(means[name], 1, -1)
            counts = histograms(curves, self.words, self.protocol, dims, self.emergence, self.breakdown)
            derived[DERIVED + CURVES[name] + HISTOGRAM] = xp.astype(counts, float)
        return derived
