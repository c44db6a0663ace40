"""Reads what a result records of its study: its options at each point, and its numbers of trials."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from inspect import signature
from typing import TypeVar

import numpy as np
import xarray as xr

from ..io.results import recorded_options
from ..models import MODELS
from ..montecarlo.table import STOPPED_AT, share_of
from ..simulation.emergence import CURVES

TRIAL_AXES = ("realization", "noise_seed")
STORED_STRENGTHS = {"strengths", "model_strengths"}
Options = TypeVar("Options")


@dataclass(frozen=True)
class GridOptions:
    """Holds the options that say which trials a study ran. A command that lacks one gets its default here.

    Attributes:
        vary: the axes that `sweep` or `compare` was given by that name.
        grid: the axes of `monte_carlo`.
        outputs: the axes of each output of `monte_carlo`.
    """

    realizations: int | None = None
    noise_seeds: int = 1
    shard: Sequence[int] | None = None
    sampler: str | None = None
    vary: Mapping[str, Sequence[object]] | None = None
    grid: Mapping[str, Sequence[object]] = field(default_factory=dict)
    outputs: Mapping[str, Sequence[str]] = field(default_factory=dict)


def options_as(holder: Callable[..., Options], result: xr.Dataset) -> Options:
    """Return those of a result's options for which the dataclass `holder` has fields."""
    return _parser(holder)(result.attrs.get("options", "{}"))


@lru_cache
def _parser(holder: Callable[..., Options]) -> Callable[[str], Options]:
    names = signature(holder).parameters

    @lru_cache(maxsize=16)
    def parse(text: str) -> Options:
        return holder(**{name: value for name, value in json.loads(text).items() if name in names})

    return parse


def varied_axes(result: xr.Dataset) -> Mapping[str, Sequence[object]]:
    return options_as(GridOptions, result).vary or {}


def option_value(result: xr.Dataset, name: str) -> object:
    """Return the recorded value of one option, or None if it had no effect or the command lacks it."""
    return recorded_options(result).get(name)


def option_values(result: xr.Dataset, name: str) -> Sequence[object]:
    """Return all values that one option had in the study, whether or not `vary` gave them."""
    values = varied_axes(result).get(name) or option_value(result, name)
    return values if isinstance(values, list) else [values]


def along(result: xr.Dataset, name: str) -> xr.DataArray:
    """Return the values of a scalar option, which is no axis of the result if it has only one."""
    if name in result.coords:
        return result[name].reset_coords(drop=True)
    return xr.DataArray(np.ravel(np.asarray(option_values(result, name)))[0])


def with_vocabulary(result: xr.Dataset, sizes: xr.DataArray, attributes: Sequence[object]) -> xr.Dataset:
    """Record the models' sizes: for each d in `attributes`, or as a coordinate if they depend on more."""
    rows = sizes.transpose("attributes", ..., missing_dims="ignore").values.reshape(len(attributes), -1)
    result.attrs.pop("vocabulary", None)
    if np.ptp(rows, 1).any():
        return result.assign_coords(vocabulary=sizes)
    return result.assign_attrs(vocabulary=json.dumps(dict(zip(attributes, rows[:, 0].tolist(), strict=True))))


def vocabulary_of(result: xr.Dataset) -> xr.DataArray:
    if "vocabulary" in result.coords:
        return along(result, "vocabulary")
    sizes = json.loads(result.attrs.get("vocabulary", "{}"))
    # Runs that a user joined along `attributes` keep only the sizes of the first.
    kind = MODELS.get(str(option_value(result, "model")))
    levels = len(kind.model.levels) if kind else 2
    return xr.apply_ufunc(np.vectorize(lambda d: sizes.get(str(d), levels**d)), along(result, "attributes"))


def kept_words(result: xr.Dataset) -> xr.DataArray:
    return (along(result, "keep") * vocabulary_of(result)).round()


def held_realizations(part: xr.Dataset) -> range:
    options = options_as(GridOptions, part)
    return share_of(options.realizations or 1, options.shard)


def trial_variables(result: xr.Dataset) -> list[str]:
    """Return the variables that have a value for each trial. A summary has none."""
    outputs = options_as(GridOptions, result).outputs or CURVES
    if not (held := [name for name in outputs if name in result]):
        return []
    # A slice may have lost the axes that tell trials from other variables.
    trial_axes = set(TRIAL_AXES) & set(result[held[0]].dims)
    return [str(name) for name, values in result.data_vars.items() if trial_axes <= set(values.dims)]


def trial_counts(result: xr.Dataset) -> tuple[int, int]:
    """Count the realizations and noise seeds, which slicing or joining can make differ from the options."""
    if trial_variables(result):
        return result.sizes.get("realization", 1), result.sizes.get("noise_seed", 1)
    return len(held_realizations(result)), options_as(GridOptions, result).noise_seeds


def unit_count(result: xr.Dataset) -> int | xr.DataArray:
    """Return how many values a mean has if it omits none. Points that stopped at an error differ in that."""
    if STOPPED_AT in result.coords and trial_counts(result)[0] > 1:
        stops = along(result, STOPPED_AT)
        return (result["realization"] < stops).sum("realization") if "realization" in result.dims else stops
    realizations, seeds = trial_counts(result)
    is_shard = options_as(GridOptions, result).shard and not trial_variables(result)
    return realizations if realizations > 1 or is_shard else seeds
