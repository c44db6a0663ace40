"""Means over trials, and what they say about the dimension at which analogies emerge."""

import json
from collections.abc import Hashable, Mapping
from functools import reduce
from operator import or_

import numpy as np
import xarray as xr

from ...core.arrays import band_tolerance
from ...core.errors import fraction, refuse_idle, require, require_type
from ...engine.moments import STATISTICS
from ...engine.result_file import recorded_options
from .options import Study
from .recorded import along, exact_ties, kept_words
from .turning import CURVES, EVENTS, chance_bar, turning_points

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


def summarize(
    result: xr.Dataset,
    *,
    reference: Mapping[str, object] | None = None,
    emergence_level: float | None = None,
    breakdown_level: float | None = None,
) -> xr.Dataset:
    """Reduce the trials of a result to means and standard errors, and find where analogies emerge.

    The noise seeds of a realization are averaged first, so the standard error is across realizations. With
    one realization, it is across noise seeds.

    A sweep also gets these variables:

    - `emergence` is the least dimension at which the mean accuracy reaches 90% of its peak. It is NaN unless
      the peak, less its standard error, is above twice the accuracy of a guess.
    - `cuts_band` is true at each K whose eigenvalue equals the next, so that the embedding is not unique.
    - `rests_on_ties` is true at each K where the tolerance for ties sets the accuracy.
    - `emergence_is_robust` says that there is an emergence, and that neither flag is true up to it.
    - `emergence_dim` is the first K at which one realization reaches 90% of its own peak. `breakdown_dim` is
      the first K past that peak at which it falls below half of it. `attribute_emergence_dim` and
      `attribute_breakdown_dim` are the same for each attribute. For all four, `NAME_not_reached` counts the
      realizations that have no such K, and that the mean leaves out.

    Args:
        result: What `sweep` or `compare` returned, or a slice of that.
        reference: A point to compare with, such as `{"asymmetry": 1}`. It adds `NAME_difference_mean`, `_se`
            and `_count`, for the difference from that point within each realization. Points share their
            random draws, so this paired error is smaller than their own errors suggest.
        emergence_level: The share of the peak that counts as emerged. By default, that of the study.
        breakdown_level: The share of the peak that counts as broken down. By default, that of the study.

    Returns:
        A dataset with `NAME_mean`, `NAME_se` and `NAME_count` for each variable of the trials, and the
        variables above. A result of `summary_only` keeps the means that it has.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> jaxsem.summarize(result).emergence.item()
        3.0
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
        if name not in per_trial and ("realization" not in values.dims or "accuracy" not in result)
    ]
    summary = (
        statistics(result, *per_trial)
        .assign({name: result[name] for name in others})
        .assign_attrs(result.attrs)
    )
    trials = result[per_trial]
    levels = {"emergence_level": emergence_level, "breakdown_level": breakdown_level}
    if result.attrs.get("kind") == "sweep" and "dim" in summary["accuracy_mean"].dims:
        emergence, breakdown = _settled(levels, summary, has_trials=bool(per_trial))
        summary, events = _with_turning_points(
            _with_emergence(summary, emergence), trials, emergence, breakdown
        )
        trials = trials.assign(events)
    else:
        for name in (name for name in levels if levels[name] is not None):
            refuse_idle(name, "on a result without a sweep's curves over dim")
    return summary if reference is None else summary.assign(_differences(trials, reference))


def _settled(given: Mapping[str, float | None], summary: xr.Dataset, has_trials: bool) -> list[float]:
    """The levels that apply, which are then recorded in the summary."""
    options = recorded_options(summary)
    held = {name: fraction(name, options.get(name, Study.declared[name].default)) for name in given}
    levels = {name: held[name] if level is None else fraction(name, level) for name, level in given.items()}
    if levels != held:
        require(has_trials, "A summary holds no curves to apply another level to. Give the level to sweep.")
        summary.attrs["options"] = json.dumps(options | levels)
    return list(levels.values())


def _bar(summary: xr.Dataset) -> xr.DataArray:
    return xr.apply_ufunc(chance_bar, kept_words(summary), along(summary, "protocol"))


def _with_emergence(summary: xr.Dataset, level: float) -> xr.Dataset:
    mean = summary["accuracy_mean"]
    is_real = (mean - summary["accuracy_se"].fillna(0)).max("dim") > _bar(summary)
    emergence = mean["dim"].where((mean >= level * mean.max("dim")) & is_real).min("dim")

    is_noiseless = (along(summary, "noise") == 0) & (recorded_options(summary)["pairs"] is None)
    flags = {
        "rests_on_ties": is_noiseless & ~exact_ties(summary) & (mean["dim"] < along(summary, "attributes"))
    }
    if "eigenvalues_mean" in summary and "rank" in summary.dims:
        flags["cuts_band"] = _cuts_band(summary)
    flags = {name: (mean.notnull() & flag).transpose(*mean.dims) for name, flag in flags.items()}
    is_doubtful = reduce(or_, flags.values()) & (mean["dim"] <= emergence)
    found = {"emergence": emergence, "emergence_is_robust": emergence.notnull() & ~is_doubtful.any("dim")}
    return summary.assign(
        flags | {name: each.transpose(*mean.dims, missing_dims="ignore") for name, each in found.items()}
    )


def _cuts_band(summary: xr.Dataset) -> xr.DataArray:
    """Eigenvalues are sorted, so two have equal means only if they are equal in every trial."""
    values = summary["eigenvalues_mean"]
    weights = values.where(along(summary, "order") != "magnitude", abs(values))
    gaps = (weights - weights.shift(rank=-1)).fillna(summary.get("gap_to_next_mean", np.inf))
    is_equal = gaps <= band_tolerance(summary.attrs["precision"]) * abs(values).max("rank")
    return (is_equal & (weights > 0)).rename(rank="dim").reindex(dim=summary["dim"], fill_value=False)


def _with_turning_points(
    summary: xr.Dataset, trials: xr.Dataset, emergence: float, breakdown: float
) -> tuple[xr.Dataset, dict[str, xr.DataArray]]:
    """The summary, and the turning points of the units over which its errors are taken."""

    def find(curves: xr.DataArray) -> tuple[xr.DataArray, ...]:
        return xr.apply_ufunc(
            lambda values, bar: turning_points(values, summary["dim"].values, bar, emergence, breakdown),
            curves,
            _bar(summary),
            input_core_dims=[["dim"], []],
            output_core_dims=[[], []],
        )

    events = {}
    for curve, prefix in CURVES.items():
        if curve in trials:
            curves = trials[curve]
            has_seeds = curves.sizes.get("noise_seed", 1) > 1
            found = find(
                curves.mean("noise_seed", dtype=np.float64)
                if has_seeds
                else curves.isel(noise_seed=0, drop=True, missing_dims="ignore")
            )
            units = find(curves) if has_seeds and curves.sizes.get("realization", 1) == 1 else found
            for event, each, unit in zip(EVENTS, found, units, strict=True):
                if (name := prefix + event) not in trials:  # A user's own measurement keeps its name.
                    events[name] = unit
                    summary = summary.assign({name: each, **statistics(unit.to_dataset(name=name), name)})
        for name in (prefix + event for event in EVENTS):
            if {f"{name}_count", f"{curve}_count"} <= set(summary) and name not in trials:
                summary[f"{name}_not_reached"] = (
                    summary[f"{curve}_count"].max("dim") - summary[f"{name}_count"]
                )
    return summary, events


def _differences(trials: xr.Dataset, reference: Mapping[str, object]) -> xr.Dataset:
    require_type(reference, Mapping, 'a dict for reference, such as {"noise": 0}.')
    require(trials, "Paired differences need the trials, which a summary lacks. Run without summary_only.")
    axes, places = [axis for axis in trials["accuracy"].dims if axis not in TRIAL_AXES], {}
    require(
        reference and reference.keys() <= set(axes), f"reference gives values of some of the axes {axes}."
    )
    for axis, value in reference.items():
        labels = trials[axis].values.tolist()
        wanted = str(value) if isinstance(labels[0], str) else value
        require(wanted in labels, f"The reference needs {axis} to be one of {labels}; got {value!r}.")
        places[axis] = labels.index(wanted)
    differences = {
        f"{name}_difference": values - values.isel(places, drop=True)
        for name, values in trials.data_vars.items()
        if places.keys() <= set(values.dims)
    }
    return statistics(xr.Dataset(differences), *differences)
