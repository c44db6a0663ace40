"""Computes means and standard errors over the trials of a result."""

import itertools
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import xarray as xr

from ..errors import JaxsemError, require, require_type
from ..montecarlo.grid import position_of
from ..montecarlo.moments import (
    BY_REPLICATE,
    MOST_LEFT_OUT,
    REPLICATES,
    STATISTICS,
    moments_of_units,
    statistics_of,
)
from ..montecarlo.table import STOPPED_AT
from ..simulation.emergence import CURVES, HISTOGRAM
from .recorded import TRIAL_AXES, along, option_values, unit_count

UNIT = "independent unit"
PAIRED = "_difference"


def _refuse_repeats(result: xr.Dataset, axis: str) -> None:
    """Refuse joined runs of one seed, which share their trials. Those of other seeds share only labels."""
    if axis not in result.indexes or result.indexes[axis].is_unique:
        return
    labels = result.indexes[axis].to_series()
    copies = labels.groupby(level=0).cumcount().values
    drawn = result[[name for name, values in result.data_vars.items() if axis in values.dims]].astype(float)

    def are_equal(left: xr.Dataset, right: xr.Dataset) -> bool:
        # Another device may tip a few questions.
        return all(np.isclose(left[name], right[name], 1e-3, 1e-5, True).mean() > 0.99 for name in drawn)

    if are_equal(drawn, drawn.roll({axis: 1})):
        return  # Nothing is random, so no error can shrink.
    for pair in itertools.combinations(np.unique(copies), 2):
        require(
            not are_equal(*xr.align(*(drawn.isel({axis: copies == copy}) for copy in pair))),
            f"The dataset holds the same draws twice along {axis}, which would shrink its errors. "
            "Join only runs of different seeds, or extend one run with more realizations.",
        )


def independent_units(values: xr.DataArray, skips_nan: bool = True) -> xr.DataArray:
    """Return the independent values along `UNIT`: each realization's mean, or the trials of the only one."""
    values = values.expand_dims([axis for axis in TRIAL_AXES if axis not in values.dims])
    outer, inner = TRIAL_AXES if values.sizes["realization"] > 1 else reversed(TRIAL_AXES)
    if values.sizes[inner] > 1:
        with np.errstate(invalid="ignore"):  # A unit may hold infinities of both signs.
            units = values.mean(inner, skipna=skips_nan, dtype=np.float64)
    else:
        units = values.isel({inner: 0})
    return units.drop_vars(TRIAL_AXES, errors="ignore").rename({outer: UNIT})


def _statistics_of_trials(
    name: str, trials: xr.DataArray, result: xr.Dataset
) -> dict[Hashable, xr.DataArray]:
    """Return NAME_mean, NAME_se and NAME_count for one variable of the `result`."""
    # A fit that blows up has an infinite loss, which is a finding.
    are_fits = result.attrs.get("kind") == "compare"
    units = independent_units(trials, skips_nan=are_fits or name.removesuffix(PAIRED) in CURVES)
    units = units.transpose(UNIT, ...)
    has_replicates = "replicate" in units.coords and units["replicate"].dims == (UNIT,)
    replicate = units["replicate"].values if has_replicates else None
    statistics = statistics_of(moments_of_units(units.values, replicate, counts_infinite=are_fits))
    coordinates = {axis: labels for axis, labels in units.coords.items() if UNIT not in labels.dims}
    return {
        f"{name}_{part}": xr.DataArray(values, coordinates, units.dims[1:])
        for part, values in vars(statistics).items()
    }


def share_interval(mean: np.ndarray, error: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of a 95% interval for the mean of `count` shares, whose error is across replicates.

    It is Wilson's, for as many draws of 0 or 1 as would give this error, since near 0 and 1 a mean is skewed.
    Its quantile is Student's, since an error from so few replicates is itself uncertain.
    """
    from scipy.special import stdtrit

    quantile = stdtrit(np.clip(count, 2, REPLICATES) - 1, 0.975)
    variance = np.maximum(mean * (1 - mean), 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = np.where(variance > 0, variance / error**2, count)
        weight = np.where(np.isnan(error), np.nan, quantile**2 / draws)
    centre = (mean + weight / 2) / (1 + weight)
    half_width = np.sqrt(weight * variance + weight**2 / 4) / (1 + weight)
    return np.clip(centre - half_width, 0, mean), np.clip(centre + half_width, mean, 1)


def all_statistics(result: xr.Dataset, names: Iterable[str]) -> xr.Dataset:
    """Return `statistics`, but with a mean however many realizations it leaves out."""
    for axis in TRIAL_AXES:
        _refuse_repeats(result, axis)
    parts: dict[Hashable, xr.DataArray] = {}
    for name in names:
        keys = [f"{name}_{part}" for part in STATISTICS]
        if all(key in result for key in keys):
            parts |= {key: result[key] for key in keys}
        else:
            parts |= _statistics_of_trials(name, result[name], result)
    return xr.Dataset(parts)


def statistics(result: xr.Dataset, *names: str) -> xr.Dataset:
    """Return NAME_mean, NAME_se and NAME_count for these variables, from trials or from a summary."""
    return without_selected_means(all_statistics(result, names), result, unit_count(result))


def means(result: xr.Dataset, name: str) -> xr.Dataset:
    """Return a variable's `.mean` and `.se`, and how many realizations those have `.missed`.

    The dots keep these names apart from those of a user's axes.
    """
    mean, error, count = statistics(result, name).data_vars.values()
    return xr.Dataset({".mean": mean, ".se": error, ".missed": unit_count(result) - count})


def _averaged_names(summary: xr.Dataset) -> list[str]:
    """Return the names of the variables of the trials whose statistics a summary holds."""
    names = [str(name).removesuffix("_se") for name in summary if str(name).endswith("_se")]
    return [name for name in names if f"{name}_count" in summary]


def without_selected_means(summary: xr.Dataset, result: xr.Dataset, trials: int | xr.DataArray) -> xr.Dataset:
    """Drop each mean that leaves out too many of the `trials`, since the others are no fair sample."""
    kind = result.attrs.get("kind")
    is_sweep = kind == "sweep" and any(option_values(result, "keep"))
    if not is_sweep and kind != "monte_carlo":
        return summary
    held = _averaged_names(result)
    for name in _averaged_names(summary):
        if is_sweep and name.endswith((HISTOGRAM, BY_REPLICATE)):
            continue  # A shard keeps these for `merge`.
        base = name.removesuffix(PAIRED)
        if base != name and {base, name} <= set(held) and STOPPED_AT in result.coords:
            continue  # It was judged when it was made, by the realizations that both of its points have.
        count = summary[f"{name}_count"]
        expected = xr.DataArray(trials)
        expected = expected.max([axis for axis in expected.dims if axis not in count.dims])
        if is_sweep and base in CURVES:
            # Whether a trial has any question to ask is pure chance, and the same at every K.
            may_lack_questions = (along(result, "keep") < 1) | along(result, "questions_sample").astype(bool)
            expected = xr.where(may_lack_questions, count.max({"dim"} & set(count.dims)), expected)
        is_fair = count >= (1 - MOST_LEFT_OUT) * expected
        summary = summary.assign({key: summary[key].where(is_fair) for key in (f"{name}_mean", f"{name}_se")})
    return summary


def _reference_places(trials: xr.Dataset, reference: Mapping[str, object]) -> dict[str, int]:
    """Return the index of the reference's value on each axis that it names."""
    axes = [axis for axis in trials.get("accuracy", trials).dims if axis not in TRIAL_AXES]
    require(
        reference and reference.keys() <= set(axes), f"reference gives values of some of the axes {axes}."
    )
    places = {}
    for axis, value in reference.items():
        labels = trials[axis].values.tolist()
        place = position_of(value, labels)
        if place is None:
            raise JaxsemError(f"The reference needs {axis} to be one of {labels}; got {value!r}.")
        places[axis] = place
    return places


def paired_differences(trials: xr.Dataset, reference: Mapping[str, object]) -> xr.Dataset:
    """Return the statistics of each variable's difference from the reference point, trial by trial."""
    require_type(reference, Mapping, 'a dict for reference, such as {"noise": 0}.')
    require(trials, "Paired differences need the trials, which a summary lacks. Run without summary_only.")
    places = _reference_places(trials, reference)
    parts: dict[Hashable, xr.DataArray] = {}
    for variable, values in trials.data_vars.items():
        if not places.keys() <= set(values.dims):
            continue
        name = f"{variable}{PAIRED}"
        require(
            name not in trials, f"The paired differences need the name {name}. Rename or drop your output."
        )
        # In float32, the difference of two large values could overflow.
        differences = values - values.isel(places, drop=True).astype(np.float64)
        parts |= _statistics_of_trials(name, differences, trials)
    counts = xr.DataArray(unit_count(trials))
    shared = counts.clip(max=counts.isel(places, drop=True, missing_dims="ignore"))
    return without_selected_means(xr.Dataset(parts), trials, shared)
