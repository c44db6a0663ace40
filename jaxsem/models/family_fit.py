"""The model of one family of analogies: a binary attribute for the side, and a category for the pair."""

from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

LEAST_PAIRS = 3
PARAMETERS = 4
SWEEPS = 200


class FamilyFit(NamedTuple):
    """Strengths as `FactorModel` defines them, and how far the counts are from the fit.

    Attributes:
        explained: the share of the deviance that the two factors remove, against one constant M for all.
    """

    side_strength: float
    pair_strength: float
    deviance: float
    explained: float


def degrees_of_freedom(pairs: int) -> int:
    return pairs * (2 * pairs + 1) - PARAMETERS


def _strength(like: float, unlike: float, levels: int) -> float:
    """From the ratio (1 + s) : (1 − s/(levels − 1))."""
    return (like - unlike) / (unlike + like / (levels - 1))


def fit_family(observed: np.ndarray, independent: np.ndarray) -> FamilyFit:
    """Fit M = M_side ⊗ M_pair by maximum likelihood, with each word's frequency taken as it is.

    M_side is any symmetric 2×2 table. M_pair has one value within a pair, and another between pairs.

    Args:
        observed: symmetric counts of the first words of all pairs, and then of their second words.
        independent: the counts that M = 1 would give.
    """
    size = len(observed) // 2
    side, pair = np.divmod(np.arange(2 * size), size)
    sides, is_same = side[:, None] + side, (pair[:, None] == pair).astype(int)
    seen, expected = (
        np.bincount((2 * sides + is_same).ravel(), cells.ravel()).reshape(3, 2)
        for cells in (observed, independent)
    )
    by_pair = np.ones(2)
    with np.errstate(invalid="ignore"):  # Words that never meet give NaN.
        # Proportional fitting, unlike Newton's method, also reaches an optimum at which some cells are 0.
        for _ in range(SWEEPS):
            by_side = seen.sum(1) / (expected @ by_pair)
            by_pair = seen.sum(0) / (by_side @ expected)
        # A pair of words adds to two cells, which cancels the deviance's factor 2.
        deviance = kl_div(observed, independent * by_side[sides] * by_pair[is_same]).sum()
        at_most = kl_div(observed, independent * seen.sum() / expected.sum()).sum()
        return FamilyFit(
            _strength(np.sqrt(by_side[0] * by_side[2]), by_side[1], 2),
            _strength(by_pair[1], by_pair[0], size),
            deviance,
            1 - deviance / at_most,
        )
