"""The dimensions at which analogies emerge and break down: in each curve, and their medians.

Curves are tallied by where they turn. Tallies add up, so a summary needs no curve to give exact medians.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..montecarlo.moments import Values
from ..montecarlo.table import DERIVED

EVENTS = ("emergence", "breakdown")
# The variables that hold curves, each with the prefix of its events' names.
CURVES = {"accuracy": "", "attribute_accuracy": "attribute_"}
TALLY, TALLY_AXES = "turning_tally", ("turn", "outcome")
# A tally has rows for the earliest and the latest that emergence can be, and the same for breakdown. Its
# columns are these two outcomes, and then the dimensions.
AT_CHANCE, NEVER, FIRST_DIM = range(3)
TAIL = 0.025  # on each side of an interval


class Turns(NamedTuple):
    """The medians with their 95% intervals, and the counts of curves that have no breakdown."""

    emergence: np.ndarray
    emergence_low: np.ndarray
    emergence_high: np.ndarray
    breakdown: np.ndarray
    breakdown_low: np.ndarray
    breakdown_high: np.ndarray
    never_broke_down: np.ndarray
    never_above_chance: np.ndarray


def chance_bar(words: np.ndarray | int, protocol: np.ndarray | str) -> np.ndarray:
    """The accuracy that a peak must exceed to count: twice that of a guess, or else halfway from it to 1."""
    # The cosine protocols rule out a question's own three words.
    chance = 1 / np.maximum(words - 3 * (np.asarray(protocol) != "nearest"), 1)
    return np.minimum(2 * chance, (1 + chance) / 2)


def tallies(
    curves: Values,
    words: np.ndarray | int,
    protocol: np.ndarray | str,
    dims: np.ndarray,
    emergence: float,
    breakdown: float,
) -> Values:
    """A tally for each curve, on the host or on a device. K runs along the last axis of `curves`.

    A curve without any value is not counted.
    """
    xp = curves.__array_namespace__()
    places, is_known = xp.broadcast_to(np.arange(len(dims)), curves.shape), ~xp.isnan(curves)
    known = xp.where(is_known, curves, -1)
    peak = xp.astype(xp.max(known, axis=-1, keepdims=True), float)
    is_broken = (places > xp.argmax(known, axis=-1, keepdims=True)) & (curves < breakdown * peak)
    # A curve that is cut off before it breaks down may still rise, as far as 1.
    spare_words = xp.broadcast_to(np.asarray(words)[..., None] - dims, curves.shape)
    highest = xp.where(xp.any((is_known & (spare_words <= 0)) | is_broken, axis=-1, keepdims=True), peak, 1)

    def earliest(holds: Values) -> Values:
        """A curve may have turned anywhere in the gap that leads up to where it is seen to."""
        is_before = is_known & (xp.cumsum(xp.astype(holds, int), axis=-1) == 0)
        return (places > xp.max(xp.where(is_before, places, -1), axis=-1, keepdims=True)) & (spare_words >= 0)

    turns = [
        earliest(curves >= emergence * peak),
        curves >= emergence * highest,
        earliest(is_broken),
        is_broken,
    ]
    holds = xp.stack(turns, axis=-2)
    first = xp.where(xp.any(holds, axis=-1), FIRST_DIM + xp.argmax(holds, axis=-1), NEVER)
    bar = xp.broadcast_to(chance_bar(words, protocol)[..., None], peak.shape)
    outcomes: Values = xp.where(peak > bar, first, xp.where(peak >= 0, AT_CHANCE, -1))
    columns = xp.broadcast_to(np.arange(FIRST_DIM + len(dims)), (*outcomes.shape, FIRST_DIM + len(dims)))
    return outcomes[..., None] == columns


def _ranked(counts: np.ndarray, dims: np.ndarray, at_chance: float, rank: np.ndarray) -> np.ndarray:
    """The value of the curve that has this rank, counted from 1. Ranks past the ends give 0 and infinity."""
    values = np.array([at_chance, np.inf, *dims])
    order = np.argsort(values)
    place = (counts[..., order].cumsum(-1) < rank[..., None]).sum(-1)
    return np.where(rank < 1, 0, np.append(values[order], np.inf)[place])


def medians(tally: np.ndarray, dims: np.ndarray) -> Turns:
    """From the sum of the curves' tallies. The intervals are exact: they assume no distribution."""
    rows = np.moveaxis(tally, -2, 0)
    count, at_chance = rows[0].sum(-1), rows[0, ..., AT_CHANCE]
    middle, outer = ((count + 1) // 2, count // 2 + 1), np.vectorize(_outer_rank, otypes=[int])(count)
    # A curve that turned at a scored K may have done so at any since the one before.
    since = np.append(0, dims[:-1]) + 1
    values = []
    # A curve that stays at chance emerges after all others, and breaks down before them.
    for (earliest, latest), place in ((rows[:2], np.inf), (rows[2:], 0)):
        first, last = (
            sum(_ranked(row, dims, place, rank) for rank in middle) / 2 for row in (earliest, latest)
        )
        values += [
            np.where(first == last, first, np.nan),
            _ranked(earliest, since, place, outer),
            _ranked(latest, dims, place, count + 1 - outer),
        ]
    values = [np.where(2 * at_chance < count, each, np.nan) for each in values]
    return Turns._make([*values, rows[-1, ..., NEVER], at_chance])


def _outer_rank(count: int) -> int:
    """The highest rank whose value exceeds the true median with a probability of at most `TAIL`."""
    from scipy.special import bdtr

    reach = 2 * int(count**0.5) + 2
    ranks = np.arange(max(count // 2 - reach, 0), count // 2 + 1)
    return int(ranks[0] + (bdtr(ranks, count, 0.5) <= TAIL).sum())


@dataclass(frozen=True)
class TurningPoints:
    """What a summary-only study derives from each realization's mean curves, which it does not keep."""

    words: int
    protocol: str
    dims: tuple[int, ...]
    emergence: float
    breakdown: float

    def __call__(self, means: Mapping[str, Values]) -> dict[str, Values]:
        found: dict[str, Values] = {}
        for name in sorted(CURVES.keys() & means.keys()):
            xp = means[name].__array_namespace__()
            curves, dims = xp.moveaxis(means[name], 1, -1), np.array(self.dims)
            tally = tallies(curves, self.words, self.protocol, dims, self.emergence, self.breakdown)
            found[DERIVED + CURVES[name] + TALLY] = xp.astype(tally, float)
        return found
