"""Means over trials, and what they say about the dimension at which analogies emerge."""

import json
from collections.abc import Hashable, Iterator
from functools import reduce
from operator import or_

import numpy as np
import xarray as xr

from ...core.arrays import band_tolerance
from ...core.errors import require, require_type
from ...core.options import Record
from ...engine.moments import STATISTICS
from ...engine.result_file import recorded_options
from ...model import MODELS
from ..tables import label

EMERGENCE_LEVEL = 0.9
TRIAL_AXES = ("realization", "noise_seed")


def statistics(result: xr.Dataset, *names: str) -> xr.Dataset:
    """NAME_mean, NAME_se and NAME_count for these variables, from trials or from a summary."""
    parts: dict[Hashable, xr.DataArray] = {}
    for name in names:
        keys = [f"{name}_{part}" for part in STATISTICS]
        if name not in result:
            parts |= {key: result[key] for key in keys}
            continue
        values = result[name].expand_dims([axis for axis in TRIAL_AXES if axis not in result[name].dims])
        outer, inner = TRIAL_AXES[:: 1 if values.sizes["realization"] > 1 else -1]
        units = (
            values.mean(inner, dtype=np.float64)
            if values.sizes[inner] > 1
            else values.isel({inner: 0}, drop=True)
        )
        count, mean = units.count(outer), units.mean(outer, dtype=np.float64)
        variance = ((units - mean.astype(units.dtype)) ** 2).sum(outer) / (count - 1).where(count > 1)
        parts |= zip(keys, (mean, (variance / count) ** 0.5, count), strict=True)
    return xr.Dataset(parts)


def summarize(result: xr.Dataset) -> xr.Dataset:
    """For each per-trial variable NAME: NAME_mean, NAME_se and NAME_count. A summary keeps its own.

    Noise seeds are averaged first, so the standard error is across realizations. With one realization it
    is across noise seeds. A sweep also gets:

    - `emergence`: the least dimension at which the mean accuracy reaches 90% of its peak. It is NaN unless
      the peak, less its standard error, is above twice the accuracy of a guess.
    - `cuts_band`: True at each K whose eigenvalue equals the next, so that the embedding is not unique.
    - `rests_on_ties`: True at each K where the tie tolerance sets the accuracy.
    - `emergence_is_robust`: whether there is an emergence, with neither flag raised up to its dimension.
    """
    require_type(result, xr.Dataset, "the dataset that sweep or compare returned.")
    require(
        {"accuracy", "accuracy_mean"} & set(result)
        and result.attrs.get("kind", "sweep") in ("sweep", "compare"),
        "Only the results of sweep and compare have trials to summarize.",
    )
    # A slice may have lost the axes that tell trials from other variables.
    trial_axes = set(TRIAL_AXES) & set(result["accuracy"].dims) if "accuracy" in result else {"no trials"}
    per_trial = [str(name) for name, values in result.data_vars.items() if trial_axes <= set(values.dims)]
    others = [
        name
        for name, values in result.data_vars.items()
        if name not in per_trial and "realization" not in values.dims
    ]
    summary = (
        statistics(result, *per_trial)
        .assign({name: result[name] for name in others})
        .assign_attrs(result.attrs)
    )
    is_curve = result.attrs.get("kind") == "sweep" and "dim" in summary["accuracy_mean"].dims
    return _with_emergence(summary) if is_curve else summary


def _with_emergence(summary: xr.Dataset) -> xr.Dataset:
    options, mean = recorded_options(summary), summary["accuracy_mean"]

    def along(axis: str) -> xr.DataArray:
        """The values of an option, which is no axis of the result if it has only one."""
        return (
            summary[axis] if axis in summary.coords else xr.DataArray(np.ravel(np.asarray(options[axis]))[0])
        )

    kind, d, keep = MODELS.get(str(options["model"])), along("attributes"), along("keep")
    sizes = json.loads(summary.attrs.get("vocabulary", "{}"))
    levels = len(kind.model.levels) if kind else 2
    words = (keep * xr.apply_ufunc(np.vectorize(lambda d: sizes.get(str(d), levels**d)), d)).round()
    # The cosine protocols rule out a question's own three words.
    chance = 1 / (words - 3 * (options["protocol"] != "nearest")).clip(1)
    is_real = (mean - summary["accuracy_se"].fillna(0)).max("dim") > np.minimum(2 * chance, (1 + chance) / 2)
    emergence = mean["dim"].where((mean >= EMERGENCE_LEVEL * mean.max("dim")) & is_real).min("dim")

    has_exact_ties = bool(kind and kind.has_exact_ties(np.asarray(options[kind.parameter]))) & (keep == 1)
    is_noiseless = (along("noise") == 0) & (options["pairs"] is None)
    flags = {"rests_on_ties": is_noiseless & ~has_exact_ties & (mean["dim"] < d)}
    if "eigenvalues_mean" in summary and "rank" in summary.dims:
        flags["cuts_band"] = _cuts_band(summary, options)
    flags = {name: (mean.notnull() & flag).transpose(*mean.dims) for name, flag in flags.items()}
    is_doubtful = reduce(or_, flags.values()) & (mean["dim"] <= emergence)
    found = {"emergence": emergence, "emergence_is_robust": emergence.notnull() & ~is_doubtful.any("dim")}
    return summary.assign(
        flags | {name: each.transpose(*mean.dims, missing_dims="ignore") for name, each in found.items()}
    )


def _cuts_band(summary: xr.Dataset, options: Record) -> xr.DataArray:
    """Eigenvalues are sorted, so two have equal means only if they are equal in every trial."""
    values = summary["eigenvalues_mean"]
    weights = abs(values) if options["order"] == "magnitude" else values
    gaps = (weights - weights.shift(rank=-1)).fillna(summary.get("gap_to_next_mean", np.inf))
    is_equal = gaps <= band_tolerance(summary.attrs["precision"]) * abs(values).max("rank")
    return (is_equal & (weights > 0)).rename(rank="dim").reindex(dim=summary["dim"], fill_value=False)


def model_line(options: Record) -> Iterator[str]:
    """Which model ran, if one did. A list of parameters is one model, where a list of noises is a grid."""
    if "model" in options:
        parts = [f"Model: {options['model']}", f"d = {label(options['attributes'])}"]
        for name in ("strengths", *(kind.parameter for kind in MODELS.values())):
            if (value := options.get(name)) is not None:
                is_listed = isinstance(value, list) and len(value) > 1
                parts.append(f"{name} {label(value)}" + " (one for each attribute)" * is_listed)
        yield "; ".join(parts)
