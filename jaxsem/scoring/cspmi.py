"""Co-occurrence shifted PMI (Ethayarajh et al., 2019): csPMI(x,y) = PMI(x,y) + log P(x,y).

All of it runs on the host in float64. A pair that never occurs has no csPMI, and is left out.
"""

import numpy as np
from scipy import sparse

from ..core.cooccurrence import Cooccurrence, sparse_counts
from .intervals import correlation


class Pairs:
    """Looks up the statistics of word pairs, given as an array of shape (pairs, 2)."""

    def __init__(self, source: Cooccurrence) -> None:
        counts = sparse_counts(source)
        self.cells = np.asarray(source.joint(), float) if counts is None else counts
        self.total = float(self.cells.sum())
        self.marginals = self.cells.sum(1) / self.total

    def joint(self, pairs: np.ndarray) -> np.ndarray:
        return self.cells[pairs[:, 0], pairs[:, 1]] / self.total if len(pairs) else np.zeros(0)

    def pmi_and_cspmi(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN for a pair that never occurs."""
        joint = self.joint(pairs)
        joint = np.where(joint > 0, joint, np.nan)
        pmi = np.log(joint / self.marginals[pairs].prod(1))
        return pmi, pmi + np.log(joint)

    def sample(self, count: int, words: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` pairs of different `words`, uniformly and without repeats among those that occur."""
        rows, columns = self.cells.nonzero()
        allowed = np.isin(np.arange(len(self.marginals)), words)
        places = np.flatnonzero((rows < columns) & allowed[rows] & allowed[columns])
        chosen = rng.choice(places, min(count, len(places)), replace=False)
        return np.column_stack([rows[chosen], columns[chosen]])

    def rows(self, words: list[int]) -> np.ndarray:
        rows: sparse.csr_array = self.cells[words]
        return np.asarray(rows.toarray() if sparse.issparse(rows) else rows) / self.total


def four_word_checks(pairs: Pairs, a: int, b: int, x: int, y: int, epsilon: float) -> dict[str, float]:
    """The theorem's three conditions for a : b :: x : y, and the test of p(w|a)/p(w|b) ≈ p(w|x)/p(w|y).

    The gaps and `coplanarity`, the third singular value over the first, are 0 where the conditions hold.
    """
    ab, xy, ax, by = pairs.pmi_and_cspmi(np.array([[a, b], [x, y], [a, x], [b, y]]))[1]
    joint = pairs.rows([a, b, x, y])
    marginals = np.where(pairs.marginals > 0, pairs.marginals, np.inf)
    conditional = joint / marginals[[a, b, x, y], None]
    pmi = np.log(conditional / marginals + epsilon)
    singular = np.linalg.svd(pmi[:3] - pmi[3], compute_uv=False)
    logs = np.log(conditional[:, (joint > 0).all(0)])
    left, right = logs[0] - logs[1], logs[2] - logs[3]
    return {
        "cspmi_ab": ab,
        "cspmi_xy": xy,
        "gap_within_pairs": abs(ab - xy),
        "cspmi_ax": ax,
        "cspmi_by": by,
        "gap_across_pairs": abs(ax - by),
        "coplanarity": singular[-1] / singular[0] if singular[0] else 0.0,
        "ratio_correlation": correlation(left, right),
        "ratio_rms_log_gap": float(np.sqrt(np.mean((left - right) ** 2))) if len(left) else np.nan,
        "shared_contexts": len(left),
    }
