"""csPMI against accuracy, frequency and distance, with bootstrap intervals."""

import numpy as np
import xarray as xr

from ...analogy.cspmi import Pairs, correlation, distance_fit, with_interval
from ...core.questions import Questions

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


def _variance(values: np.ndarray) -> float:
    return values.var(ddof=1) if len(values) > 1 else np.nan


def by_family(
    families: list[str],
    questions: Questions,
    pairs: Pairs,
    corners: np.ndarray,
    credit: np.ndarray,
    rng: np.random.Generator,
) -> xr.Dataset:
    rows = []
    for number, name in enumerate(families):
        chosen = np.asarray(questions.family) == number
        pmi, shifted = pairs.pmi_and_cspmi(np.unique(corners[chosen].reshape(-1, 2), axis=0))
        occurs = np.isfinite(shifted)
        reported = REPORTED.get(name.lower(), (np.nan, np.nan))
        rows.append(
            {
                "cspmi_mean": with_interval(np.mean, rng, shifted[occurs]),
                "cspmi_variance": with_interval(_variance, rng, shifted[occurs]),
                "pmi_mean": with_interval(np.mean, rng, pmi[occurs]),
                "accuracy": with_interval(np.mean, rng, credit[chosen]),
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
    r = np.broadcast_to(with_interval(correlation, rng, variance[known], accuracy[known]), 3)
    variables = {name: (("family", "bound")[: values.ndim], values) for name, values in columns.items()}
    return xr.Dataset(
        variables
        | {"variance_accuracy_r": ("bound", r), "reported_variance_accuracy_r": REPORTED_VARIANCE_R},
        {"family": families},
    )


def by_frequency(
    pairs: Pairs, corners: np.ndarray, credit: np.ndarray, rng: np.random.Generator
) -> xr.Dataset:
    """Questions in groups of about equal size, by the probability of the rarer of their two pairs."""
    rarer = np.minimum(pairs.joint(corners[:, :2]), pairs.joint(corners[:, 2:]))
    # Rounding keeps a model's equal probabilities in one group.
    levels = np.log(np.maximum(rarer, 1e-300)).round(9)
    edges = np.quantile(levels, np.arange(1, FREQUENCY_BINS) / FREQUENCY_BINS, method="lower")
    bins = np.searchsorted(edges, levels)
    groups = [bins == number for number in np.unique(bins)]
    return xr.Dataset(
        {
            "frequency_accuracy": (
                ("frequency_bin", "bound"),
                [with_interval(np.mean, rng, credit[group]) for group in groups],
            ),
            "frequency_least": ("frequency_bin", [rarer[group].min() for group in groups]),
            "frequency_most": ("frequency_bin", [rarer[group].max() for group in groups]),
            "frequency_questions": ("frequency_bin", [group.sum() for group in groups]),
        },
        {"frequency_bin": 1 + np.arange(len(groups))},
    )


def by_distance(
    pairs: Pairs, shared: np.ndarray, table: np.ndarray, count: int, rng: np.random.Generator
) -> xr.Dataset:
    drawn = pairs.sample(count, shared, rng)
    left, right = np.searchsorted(shared, drawn).T
    distances, shifted = ((table[left] - table[right]) ** 2).sum(1), pairs.pmi_and_cspmi(drawn)[1]
    fit = np.broadcast_to(with_interval(distance_fit, rng, distances, shifted), (3, 3))
    return xr.Dataset(
        {
            "pair_squared_distance": ("pair", distances),
            "pair_cspmi": ("pair", shifted),
            **{
                f"distance_{name}": ("bound", row)
                for name, row in zip(("lambda", "alpha", "r"), fit, strict=True)
            },
            "reported_distance_r": REPORTED_DISTANCE_R,
        }
    )
