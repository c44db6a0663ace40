"""Summarizes `analyze`: the means over sets of documents, and the K and size at which a family is learned."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from .means import all_statistics
from .recorded import option_value

# Each of these has `correct_NAME` and `accuracy_NAME`, beside the scores of the corpus as it is.
VARIANTS = "pruned", "control", "thinned"
# The prefixes of the variables for each family, and for all questions.
SCOPES = "", "overall_"
EMERGENCE_LEVEL = 0.9
ENDS = "_low", "_high"


def text_trials(result: xr.Dataset) -> xr.Dataset:
    """Return the numbers that each trial has and that are worth a mean, with the paired effect of pruning."""
    accuracies = [name for name in map(str, result) if "accuracy" in name and not name.endswith(ENDS)]
    others = [
        name
        for name in ("eigenvalues", "lacking_words", "counted_tokens", "deleted_tokens")
        if name in result
    ]
    trials = result[accuracies + others]
    for scope in SCOPES:
        if f"{scope}accuracy_pruned" in trials:
            baseline = trials.get(f"{scope}accuracy_control", trials[f"{scope}accuracy"])
            trials[f"{scope}pruning_effect"] = trials[f"{scope}accuracy_pruned"] - baseline
    return trials


def text_summary(result: xr.Dataset, emergence_level: float = EMERGENCE_LEVEL) -> xr.Dataset:
    """Return the statistics of the trials, the mean intervals over pairs, and the turning points."""
    trials = text_trials(result)
    summary = all_statistics(trials, map(str, trials))
    bounds = result[[name for name in map(str, result) if name.endswith(ENDS)]]
    summary = summary.assign(bounds.mean("realization") if "realization" in bounds.dims else bounds)
    summary = summary.assign(answered=result["answered"], total=result["total"])
    for scope in SCOPES:
        curves = summary[f"{scope}accuracy_mean"]
        points = _emergence(curves, emergence_level) if "dim" in curves.dims else {}
        points |= _half_size(curves) if "tokens" in curves.dims else {}
        summary = summary.assign({scope + name: values for name, values in points.items()})
    return summary.assign_attrs(result.attrs)


def corpus_size(result: xr.Dataset) -> int | None:
    """Return the number of tokens in the whole corpus, if that is known."""
    counting = option_value(result, "counting")
    return counting.get("tokens") if isinstance(counting, dict) else None


def with_corpus_size(reference: Mapping[str, object], result: xr.Dataset) -> Mapping[str, object]:
    """Return a point of reference in which the size "all" is the number that it stands for."""
    if isinstance(reference, Mapping) and reference.get("tokens") == "all":
        return {**reference, "tokens": corpus_size(result)}
    return reference


def _first(is_reached: xr.DataArray, axis: str) -> xr.DataArray:
    """Return the lowest label of the axis at which a condition holds, or NaN."""
    return is_reached[axis].where(is_reached).transpose(*is_reached.dims).min(axis)


def _emergence(curves: xr.DataArray, level: float) -> dict[str, xr.DataArray]:
    peak = curves.max("dim")
    shares = curves / peak.where(peak > 0)
    return {
        "emergence": _first(shares >= level, "dim"),
        "peak_accuracy": peak,
        "peak_dim": _first(shares >= 1, "dim"),
    }


def _half_size(curves: xr.DataArray) -> dict[str, xr.DataArray]:
    """Return where curves first reach half of their best, on a straight line in the logarithm of the size.

    The two sizes around that place bound it. Below the smallest size, only the upper bound is known.
    """
    best = curves.max("tokens")
    shares = curves / best.where(best > 0)
    sizes = curves["tokens"]
    high = _first(shares >= 0.5, "tokens")
    low = sizes.where((sizes < high) & shares.notnull()).max("tokens")
    below, above = (shares.where(sizes == end).max("tokens") for end in (low, high))
    size = np.exp(np.log(low) + np.log(high / low) * (0.5 - below) / (above - below))
    variables = {"half_tokens": size, "half_tokens_low": low.fillna(0 * high), "half_tokens_high": high}
    return {name: values.transpose(*best.dims) for name, values in variables.items()}
