"""Measures how well cosines rank rated word pairs."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ..core.arrays import unit_rows
from ..core.lookup import Lookup
from ..errors import require
from ..io.rating_files import Ratings
from .intervals import bounded_correlation
from .word_questions import SHOWN_WORDS

LEAST_PAIRS = 4


def correlations(
    vectors: np.ndarray, lookup: Lookup, name: str, ratings: Ratings, dims: Sequence[int]
) -> tuple[np.ndarray, int]:
    """Return Spearman's ρ and its 95% bounds, as three rows over `dims`, and the number of known pairs."""
    known = [pair for pair in ratings.pairs if lookup.variants(pair[0]) and lookup.variants(pair[1])]
    require(
        known,
        f"None of the {len(ratings.pairs):,} pairs of {name} is known. Its columns {ratings.columns} start "
        f"with {[pair[:2] for pair in ratings.pairs[:3]]!s:.200}, and the vocabulary with "
        f"{list(lookup.words[:SHOWN_WORDS])!s:.200}. Spell the words alike, or give --similarity-columns.",
    )
    estimates = np.full((3, len(dims)), np.nan)
    scores = np.array([score for _, _, score in known])
    if len(known) < LEAST_PAIRS:
        return estimates, len(known)
    words = np.array([[lookup.first(first), lookup.first(second)] for first, second, _ in known])
    both = vectors[words].astype(float)
    for place, dim in enumerate(dims):
        cosines = unit_rows(both[..., :dim]).prod(1).sum(1)
        estimates[:, place] = bounded_correlation(stats.rankdata(cosines), stats.rankdata(scores), words)
    # Pairs that share a word widen the interval. It is at least that of Bonett and Wright.
    rho, low, high = estimates
    half_width = np.tanh(stats.norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / (len(known) - 3)))
    low = np.fmin(low, (rho - half_width) / (1 - rho * half_width))
    high = np.fmax(high, (rho + half_width) / (1 + rho * half_width))
    return np.stack([rho, low, high]), len(known)
