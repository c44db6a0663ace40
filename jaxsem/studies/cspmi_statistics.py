"""csPMI against accuracy, frequency and distance, with intervals that allow for shared pairs and words."""

import numpy as np
import xarray as xr
from scipy import sparse, special

from ..core.types import Questions
from ..scoring.credits import pair_numbers
from ..scoring.cspmi import Pairs
from ..scoring.intervals import (
    Spread,
    accuracy_bounds,
    bounded_correlation,
    bounded_line,
    bounded_mean,
    bounded_variance,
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
REPORTED_VARIANCE_R, REPORTED_DISTANCE_R = -0.70, 0.502


def _spread(credit: np.ndarray, corners: np.ndarray) -> Spread:
    return jackknife(credit[None], np.zeros(len(credit), int), pair_numbers(corners))


def _bounded(spread: Spread) -> np.ndarray:
    """The accuracy, with the interval of `evaluate`."""
    return np.concatenate([spread.mean, *accuracy_bounds(spread)])


def _groups(family: np.ndarray, corners: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` families, which is the same for families that share a pair."""
    pairs = pair_numbers(corners).ravel()
    holds = sparse.csr_array((np.ones(len(pairs)), (family.repeat(2), pairs)), (count, pairs.max() + 1))
    return sparse.csgraph.connected_components(holds @ holds.T)[1]


def by_family(
    families: list[str],
    questions: Questions,
    pairs: Pairs,
    corners: np.ndarray,
    credit: np.ndarray,
    is_model: bool,
) -> xr.Dataset:
    family, rows = np.asarray(questions.family), []
    for number, name in enumerate(families):
        chosen = family == number
        words = np.unique(corners[chosen].reshape(-1, 2), axis=0)
        pmi, shifted = pairs.pmi_and_cspmi(words)
        occurs = np.isfinite(shifted)
        reported = REPORTED.get(name.lower(), (np.nan, np.nan))
        rows.append(
            {
                "cspmi_mean": bounded_mean(shifted[occurs], words[occurs]),
                "cspmi_variance": bounded_variance(shifted[occurs], words[occurs]),
                "pmi_mean": bounded_mean(pmi[occurs], words[occurs]),
                "accuracy": _bounded(_spread(credit[chosen], corners[chosen]))
                if chosen.any()
                else [np.nan] * 3,
                "pairs": occurs.sum(),
                "missing_pairs": (~occurs).sum(),
                "answered": chosen.sum(),
                "total": int(questions.total[number]),
                "reported_cspmi_mean": reported[0],
                "reported_pmi_mean": reported[1],
            }
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    variance, accuracy = columns["cspmi_variance"][:, 0], columns["accuracy"][:, 0]
    known = np.isfinite(variance)
    # A model's families all have the same words, so they make one group.
    groups = np.zeros(len(families), int) if is_model else _groups(family, corners, len(families))
    r = bounded_correlation(variance[known], accuracy[known], np.column_stack([groups, groups])[known])
    variables = {name: (("family", "bound")[: values.ndim], values) for name, values in columns.items()}
    return xr.Dataset(variables, {"family": families}).assign(
        variance_accuracy_r=("bound", r),
        independent_families=len(set(groups[known])),
        reported_variance_accuracy_r=REPORTED_VARIANCE_R,
    )


def _in_bin(credit: np.ndarray, corners: np.ndarray, rarer_pair: np.ndarray, is_model: bool) -> np.ndarray:
    # A few rare pairs can fill a bin with their questions, so only they count as independent.
    units = len(set(rarer_pair))
    spread = _spread(credit, corners)._replace(
        units=units, quantile=special.stdtrit(max(units - 1, 1), 0.975)
    )
    if is_model:
        # A model's word is in a pair of every family, and a bin mixes the families.
        by_word = np.bincount(corners.ravel(), (credit - credit.mean()).repeat(4)) / len(credit)
        spread = spread._replace(variance=np.maximum(spread.variance, by_word @ by_word))
    return _bounded(spread)


def by_frequency(pairs: Pairs, corners: np.ndarray, credit: np.ndarray, is_model: bool) -> xr.Dataset:
    """Questions in groups of about equal size, by the probability of the rarer of their two pairs."""
    both = pairs.joint(corners.reshape(-1, 2)).reshape(-1, 2)
    rarer, rarer_pair = both.min(1), np.where(both[:, 0] <= both[:, 1], *pair_numbers(corners).T)
    # Rounding keeps a model's equal probabilities in one group.
    levels = np.log(np.maximum(rarer, 1e-300)).round(9)
    edges = np.quantile(levels, np.arange(1, FREQUENCY_BINS) / FREQUENCY_BINS, method="lower")
    bins = np.searchsorted(edges, levels)
    groups = [bins == number for number in np.unique(bins)]
    accuracies = [_in_bin(credit[each], corners[each], rarer_pair[each], is_model) for each in groups]
    return xr.Dataset(
        {
            "frequency_accuracy": (("frequency_bin", "bound"), accuracies),
            "frequency_least": ("frequency_bin", [rarer[group].min() for group in groups]),
            "frequency_most": ("frequency_bin", [rarer[group].max() for group in groups]),
            "frequency_questions": ("frequency_bin", [group.sum() for group in groups]),
        },
        {"frequency_bin": 1 + np.arange(len(groups))},
    )


def by_distance(pairs: Pairs, shared: np.ndarray, table: np.ndarray, count: int, seed: int) -> xr.Dataset:
    """The line λ‖x − y‖² = −csPMI + α."""
    drawn = pairs.sample(count, shared, np.random.default_rng(seed))
    left, right = np.searchsorted(shared, drawn).T
    distances, shifted = ((table[left] - table[right]) ** 2).sum(1), pairs.pmi_and_cspmi(drawn)[1]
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
