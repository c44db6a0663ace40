"""Word similarity: how well cosines rank pairs of words as people do."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ..core.arrays import unit_rows
from ..core.lookup import Lookup
from ..errors import require
from .intervals import bounded_correlation
from .rating_files import Ratings

LEAST_PAIRS, SHOWN_WORDS = 4, 5


def correlations(
    vectors: np.ndarray, lookup: Lookup, name: str, ratings: Ratings, dims: Sequence[int]
) -> tuple[np.ndarray, int]:
    """Spearman's ρ and its 95% bounds, as three rows over `dims`, and the number of pairs that are known."""
    known = [pair for pair in ratings.pairs if lookup.variants(pair[0]) and lookup.variants(pair[1])]
    require(
        known,
        f"None of the {len(ratings.pairs):,} pairs of {name} is known. Its columns {ratings.columns} start "
        f"with {[pair[:2] for pair in ratings.pairs[:3]]!s:.200}, and the vocabulary with "
        f"{list(lookup.words[:SHOWN_WORDS])!s:.200}. Spell the words alike, or give --similarity-columns.",
    )
    found, scores = np.full((3, len(dims)), np.nan), np.array([score for _, _, score in known])
    if len(known) < LEAST_PAIRS:
        return found, len(known)
    words = np.array([[lookup.first(first), lookup.first(second)] for first, second, _ in known])
    both = vectors[words].astype(float)
    for place, dim in enumerate(dims):
        cosines = unit_rows(both[..., :dim]).prod(1).sum(1)
        found[:, place] = bounded_correlation(stats.rankdata(cosines), stats.rankdata(scores), words)
    # Pairs that share a word widen the interval. It is at least that of Bonett and Wright.
    rho, low, high = found
    reach = np.tanh(stats.norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / (len(known) - 3)))
    low, high = (
        np.fmin(low, (rho - reach) / (1 - rho * reach)),
        np.fmax(high, (rho + reach) / (1 + rho * reach)),
    )
    return np.stack([rho, low, high]), len(known)
