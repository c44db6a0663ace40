"""Computes co-occurrence shifted PMI (Ethayarajh et al., 2019): csPMI(x,y) = PMI(x,y) + log P(x,y).

All of it runs on the host in float64. A pair that never occurs has no csPMI, and is left out.
"""

import numpy as np
import xarray as xr
from scipy import sparse, special

from ..core.cooccurrence import Cooccurrence, sparse_counts
from ..core.types import Questions
from .credits import pair_numbers
from .intervals import (
    Spread,
    accuracy_bounds,
    bounded_correlation,
    bounded_line,
    bounded_mean,
    bounded_variance,
    correlation,
    jackknife,
)

FREQUENCY_BINS = 5
# The poster's figures: each family's mean csPMI and mean PMI, and its two correlations.
REPORTED = {
    "capital-world": (-9.294, 6.103),
    "capital-common-countries": (-9.818, 4.339),
    "city-in-state": (-10.127, 4.003),
    "gram6-nationality-adjective": (-10.691, 3.733),
    "family": (-11.163, 4.111),
    "gram8-plural": (-11.787, 4.208),
    "gram5-present-participle": (-14.530, 2.416),
    "gram9-plural-verbs": (-14.688, 2.409),
    "gram7-past-tense": (-14.840, 1.006),
    "gram3-comparative": (-15.111, 1.894),
    "gram2-opposite": (-15.630, 2.897),
    "gram4-superlative": (-15.632, 2.015),
    "currency": (-15.900, 3.025),
    "gram1-adjective-to-adverb": (-17.497, 1.113),
}
REPORTED_VARIANCE_R = -0.70
REPORTED_DISTANCE_R = 0.502


class WordPairs:
    """Looks up the statistics of word pairs, given as an array of shape (pairs, 2)."""

    def __init__(self, source: Cooccurrence) -> None:
        counts = sparse_counts(source)
        self.cells = np.asarray(source.joint(), float) if counts is None else counts
        self.total = float(self.cells.sum())
        self.marginals = self.cells.sum(1) / self.total

    def joint(self, pairs: np.ndarray) -> np.ndarray:
        return self.cells[pairs[:, 0], pairs[:, 1]] / self.total if len(pairs) else np.zeros(0)

    def pmi_and_cspmi(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's PMI and csPMI, which are NaN if it never occurs."""
        joint = self.joint(pairs)
        joint = np.where(joint > 0, joint, np.nan)
        pmi = np.log(joint / self.marginals[pairs].prod(1))
        return pmi, pmi + np.log(joint)

    def sample(self, count: int, words: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw up to `count` pairs of different `words` that occur, uniformly and without repeats."""
        rows, columns = self.cells.nonzero()
        allowed = np.isin(np.arange(len(self.marginals)), words)
        places = np.flatnonzero((rows < columns) & allowed[rows] & allowed[columns])
        chosen = rng.choice(places, min(count, len(places)), replace=False)
        return np.column_stack([rows[chosen], columns[chosen]])

    def rows(self, words: list[int]) -> np.ndarray:
        rows: sparse.csr_array = self.cells[words]
        return np.asarray(rows.toarray() if sparse.issparse(rows) else rows) / self.total


def four_word_checks(pairs: WordPairs, a: int, b: int, x: int, y: int, epsilon: float) -> dict[str, float]:
    """Test the theorem's three conditions for a : b :: x : y, and p(w|a)/p(w|b) ≈ p(w|x)/p(w|y).

    The gaps and `coplanarity`, the third singular value over the first, are 0 where the conditions hold.
    """
    ab, xy, ax, by = pairs.pmi_and_cspmi(np.array([[a, b], [x, y], [a, x], [b, y]]))[1]
    joint = pairs.rows([a, b, x, y])
    marginals = np.where(pairs.marginals > 0, pairs.marginals, np.inf)
    conditional = joint / marginals[[a, b, x, y], None]
    pmi = np.log(conditional / marginals + epsilon)
    singular = np.linalg.svd(pmi[:3] - pmi[3], compute_uv=False)
    logs = np.log(conditional[:, (joint > 0).all(0)])
    left = logs[0] - logs[1]
    right = logs[2] - logs[3]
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


def _spread(credit: np.ndarray, corners: np.ndarray) -> Spread:
    return jackknife(credit[None], np.zeros(len(credit), int), pair_numbers(corners))


def _accuracy_with_bounds(spread: Spread) -> np.ndarray:
    """Return the accuracy, with the interval of `evaluate`."""
    return np.concatenate([spread.mean, *accuracy_bounds(spread)])


def _family_groups(family: np.ndarray, corners: np.ndarray, count: int) -> np.ndarray:
    """Return a number for each of `count` families, which is the same for families that share a pair."""
    pairs = pair_numbers(corners).ravel()
    holds = sparse.csr_array((np.ones(len(pairs)), (family.repeat(2), pairs)), (count, pairs.max() + 1))
    return sparse.csgraph.connected_components(holds @ holds.T)[1]


def by_family(
    families: list[str],
    questions: Questions,
    pairs: WordPairs,
    corners: np.ndarray,
    credit: np.ndarray,
    is_model: bool,
) -> xr.Dataset:
    """Return each family's csPMI and accuracy, and the correlation of csPMI's variance with accuracy."""
    family = np.asarray(questions.family)
    rows = []
    for number, name in enumerate(families):
        chosen = family == number
        words = np.unique(corners[chosen].reshape(-1, 2), axis=0)
        pmi, shifted = pairs.pmi_and_cspmi(words)
        occurs = np.isfinite(shifted)
        reported = REPORTED.get(name.lower(), (np.nan, np.nan))
        accuracy = np.full(3, np.nan)
        if chosen.any():
            accuracy = _accuracy_with_bounds(_spread(credit[chosen], corners[chosen]))
        rows.append(
            {
                "cspmi_mean": bounded_mean(shifted[occurs], words[occurs]),
                "cspmi_variance": bounded_variance(shifted[occurs], words[occurs]),
                "pmi_mean": bounded_mean(pmi[occurs], words[occurs]),
                "accuracy": accuracy,
                "pairs": occurs.sum(),
                "missing_pairs": (~occurs).sum(),
                "answered": chosen.sum(),
                "total": int(questions.total[number]),
                "reported_cspmi_mean": reported[0],
                "reported_pmi_mean": reported[1],
            }
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    variance = columns["cspmi_variance"][:, 0]
    accuracy = columns["accuracy"][:, 0]
    known = np.isfinite(variance)
    # A model's families all have the same words, so they make one group.
    groups = np.zeros(len(families), int) if is_model else _family_groups(family, corners, len(families))
    r = bounded_correlation(variance[known], accuracy[known], np.column_stack([groups, groups])[known])
    variables = {name: (("family", "bound")[: values.ndim], values) for name, values in columns.items()}
    return xr.Dataset(variables, {"family": families}).assign(
        variance_accuracy_r=("bound", r),
        independent_families=len(set(groups[known])),
        reported_variance_accuracy_r=REPORTED_VARIANCE_R,
    )


def _bin_accuracy(
    credit: np.ndarray, corners: np.ndarray, rarer_pair: np.ndarray, is_model: bool
) -> np.ndarray:
    # A few rare pairs can fill a bin with their questions, so only they count as independent.
    units = len(set(rarer_pair))
    quantile = special.stdtrit(max(units - 1, 1), 0.975)
    spread = _spread(credit, corners)._replace(units=units, quantile=quantile)
    if is_model:
        # A model's word is in a pair of every family, and a bin mixes the families.
        by_word = np.bincount(corners.ravel(), (credit - credit.mean()).repeat(4)) / len(credit)
        spread = spread._replace(variance=np.maximum(spread.variance, by_word @ by_word))
    return _accuracy_with_bounds(spread)


def by_frequency(pairs: WordPairs, corners: np.ndarray, credit: np.ndarray, is_model: bool) -> xr.Dataset:
    """Return the accuracy in bins of about equal size, by the probability of a question's rarer pair."""
    both = pairs.joint(corners.reshape(-1, 2)).reshape(-1, 2)
    rarer = both.min(1)
    rarer_pair = np.where(both[:, 0] <= both[:, 1], *pair_numbers(corners).T)
    # Rounding keeps a model's equal probabilities in one group.
    levels = np.log(np.maximum(rarer, 1e-300)).round(9)
    edges = np.quantile(levels, np.arange(1, FREQUENCY_BINS) / FREQUENCY_BINS, method="lower")
    bins = np.searchsorted(edges, levels)
    groups = [bins == number for number in np.unique(bins)]
    accuracies = [
        _bin_accuracy(credit[group], corners[group], rarer_pair[group], is_model) for group in groups
    ]
    return xr.Dataset(
        {
            "frequency_accuracy": (("frequency_bin", "bound"), accuracies),
            "frequency_least": ("frequency_bin", [rarer[group].min() for group in groups]),
            "frequency_most": ("frequency_bin", [rarer[group].max() for group in groups]),
            "frequency_questions": ("frequency_bin", [group.sum() for group in groups]),
        },
        {"frequency_bin": 1 + np.arange(len(groups))},
    )


def by_distance(pairs: WordPairs, shared: np.ndarray, table: np.ndarray, count: int, seed: int) -> xr.Dataset:
    """Fit the line λ‖x − y‖² = −csPMI + α to a sample of pairs."""
    drawn = pairs.sample(count, shared, np.random.default_rng(seed))
    left, right = np.searchsorted(shared, drawn).T
    distances = ((table[left] - table[right]) ** 2).sum(1)
    shifted = pairs.pmi_and_cspmi(drawn)[1]
    slope, intercept = bounded_line(distances, shifted, drawn)
    return xr.Dataset(
        {
            "pair_squared_distance": ("pair", distances),
            "pair_cspmi": ("pair", shifted),
            "distance_lambda": ("bound", -slope[[0, 2, 1]]),
            "distance_alpha": ("bound", intercept),
            "distance_r": ("bound", bounded_correlation(distances, -shifted, drawn)),
            "reported_distance_r": REPORTED_DISTANCE_R,
        }
    )
