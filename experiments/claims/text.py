"""Statements about real text.

The questions of a family share their words, so errors come from resampling whole families.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr
from scipy import stats

from ..figures import text_methods
from ..run import Run
from ..style import overall
from .claim import SAME, Claim, at_least, at_most, near
from .estimates import Estimate, bootstrap, from_interval


def claims(run: Run) -> list[Claim]:
    if not run.corpus:
        return []
    return [*_observations(run), *_pruning(run), *_cspmi(run), *_methods(run)]


def _of_accuracy(result: xr.Dataset, statistic: Callable[[xr.DataArray], xr.DataArray]) -> Estimate:
    """Return a statistic of the accuracy over all questions."""
    return bootstrap(result[["correct", "answered"]], lambda sample: statistic(overall(sample)), "family")


def _least_gain(accuracy: xr.DataArray) -> xr.DataArray:
    return (accuracy.sel(target="pmi") - accuracy.sel(target="ratio")).sel(dim=slice(10, None)).min()


def _observations(run: Run) -> Iterator[Claim]:
    for place, (protocol, result) in enumerate(run.text.items()):
        yield at_least(
            f"Under `{protocol}`, analogies emerge in the top eigenvectors of M.",
            SAME if place else "The peak accuracy.",
            "K25 (i)",
            _of_accuracy(result.sel(target="ratio"), xr.DataArray.max),
            0.1,
        )
    for place, (protocol, result) in enumerate(run.text.items()):
        yield at_least(
            f"Under `{protocol}`, log M beats M.",
            SAME if place else "The least gap between their accuracies at K ≥ 10.",
            "K25 (iii)",
            _of_accuracy(result, _least_gain),
            0,
        )
    for place, (protocol, result) in enumerate(run.text.items()):
        yield at_least(
            f"Under `{protocol}`, the accuracy of log M saturates as K grows.",
            SAME if place else "The accuracy at the largest K, divided by the peak.",
            "K25 (ii), Fig. 2b",
            _of_accuracy(result.sel(target="pmi"), lambda curve: curve[-1] / curve.max()),
            0.9,
        )


def _share_kept(result: xr.Dataset) -> xr.DataArray:
    return overall(result, "correct_pruned").max() / overall(result).max()


def _pruning(run: Run) -> Iterator[Claim]:
    results = {"cosadd": run.pruned_text, "nearest": run.pruned("nearest")}
    measure = "The peak accuracy after pruning, divided by the peak before."
    for how, whose in {"each": "a family's", "all": "all families'"}.items():
        for protocol, pruned in results.items():
            counts = pruned[how][["correct", "correct_pruned", "answered"]]
            text = f"Under `{protocol}`, analogies survive the pruning of {whose} pairs."
            yield at_least(text, measure, "K25 (iv), Fig. 3b", bootstrap(counts, _share_kept, "family"), 0.8)
            measure = SAME


def rank_correlation(first: xr.DataArray, second: xr.DataArray) -> Estimate:
    """Return Spearman's ρ over the families that have both values."""
    both = xr.Dataset({"first": first, "second": second}).dropna("family")

    def rho(sample: xr.Dataset) -> float:
        if not (np.ptp(sample["first"].values) and np.ptp(sample["second"].values)):
            return math.nan
        return float(stats.spearmanr(sample["first"], sample["second"]).statistic)

    return bootstrap(both, rho, "family")


def _cspmi(run: Run) -> Iterator[Claim]:
    result = run.cspmi
    estimates = result.sel(bound="estimate")
    yield at_least(
        "The families rank by mean csPMI as in the poster.",
        "Spearman's ρ between the two rankings.",
        "E19 table",
        rank_correlation(estimates["cspmi_mean"], estimates["reported_cspmi_mean"]),
        0.8,
    )
    yield near(
        "A family's accuracy falls with the variance of its csPMI, as reported.",
        "Their correlation r over families.",
        "E19",
        from_interval(result["variance_accuracy_r"]),
        -0.70,
        0.15,
    )
    yield near(
        "A pair's −csPMI grows with its squared distance, as reported.",
        "Their correlation r over pairs of words.",
        "E19",
        from_interval(result["distance_r"]),
        0.502,
        0.15,
    )
    rarest, *_, commonest = map(from_interval, result["frequency_accuracy"].transpose(..., "bound"))
    yield at_least(
        "Analogies between frequent pairs are answered more often.",
        "The accuracy of the most frequent fifth of the questions minus that of the rarest.",
        "E19",
        Estimate(commonest.value - rarest.value, math.hypot(commonest.error, rarest.error)),
        0.05,
    )


def _methods(run: Run) -> Iterator[Claim]:
    result = text_methods.measure(run)
    spectral = result.sel({"method": "spectral"}, drop=True)
    gains = xr.Dataset({"correct": result["correct"] - spectral["correct"], "answered": spectral["answered"]})
    yield at_most(
        "The method `l2` is as accurate as `spectral`.",
        "The gap between their accuracies.",
        "`text_methods`",
        _of_accuracy(gains.sel({"method": "l2"}), abs),
        0.02,
    )
    for place, method in enumerate(("sgns", "qwem", "glove")):
        yield at_least(
            f"The method `{method}` beats `spectral` on the same counts.",
            SAME if place else "Its accuracy minus that of `spectral`.",
            "`text_methods`",
            bootstrap(gains.sel({"method": method}), overall, "family"),
            0.02,
        )
