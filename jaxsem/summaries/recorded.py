"""What a result records of its study: its options at each point, and its numbers of trials."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import numpy as np
import xarray as xr

from ..core.options import Record
from ..io.results import recorded_options
from ..models import MODELS
from ..montecarlo.table import STOPPED_AT, share_of
from ..simulation.emergence import CURVES

TRIAL_AXES = ("realization", "noise_seed")
STORED_STRENGTHS = {"strengths", "model_strengths"}


def varied_in(options: Record) -> Mapping[str, list[object]]:
    return cast(Mapping[str, list[object]], options.get("vary") or {})


def along(result: xr.Dataset, name: str) -> xr.DataArray:
    """The values of a scalar option, which is no axis of the result if it has only one."""
    if name in result.coords:
        return result[name].reset_coords(drop=True)
    options = recorded_options(result)
    return xr.DataArray(np.ravel(np.asarray(varied_in(options).get(name, options.get(name))))[0])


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
    # Results of the first format record no sizes, and have one model.
    kind = MODELS.get(str(recorded_options(result)["model"]))
    levels = len(kind.model.levels) if kind else 2
    return xr.apply_ufunc(np.vectorize(lambda d: sizes.get(str(d), levels**d)), along(result, "attributes"))


def kept_words(result: xr.Dataset) -> xr.DataArray:
    return (along(result, "keep") * vocabulary_of(result)).round()


def held_realizations(part: xr.Dataset) -> range:
    options = recorded_options(part)
    return share_of(cast(int, options["realizations"]), cast(Sequence[int] | None, options.get("shard")))


def trial_variables(result: xr.Dataset) -> list[str]:
    """The variables that have a value for each trial. A summary has none."""
    outputs = cast(Iterable[str], recorded_options(result).get("outputs", CURVES))
    if not (held := [name for name in outputs if name in result]):
        return []
    # A slice may have lost the axes that tell trials from other variables.
    trial_axes = set(TRIAL_AXES) & set(result[held[0]].dims)
    return [str(name) for name, values in result.data_vars.items() if trial_axes <= set(values.dims)]


def trial_counts(result: xr.Dataset) -> tuple[int, int]:
    """The realizations and noise seeds, which after slicing or joining are not what the options say."""
    if trial_variables(result):
        return result.sizes.get("realization", 1), result.sizes.get("noise_seed", 1)
    return len(held_realizations(result)), cast(int, recorded_options(result).get("noise_seeds", 1))


def unit_count(result: xr.Dataset) -> int | xr.DataArray:
    """How many values a mean has, if it leaves none out. Points that stopped at an error differ in that."""
    if STOPPED_AT in result.coords and trial_counts(result)[0] > 1:
        stops = along(result, STOPPED_AT)
        return (result["realization"] < stops).sum("realization") if "realization" in result.dims else stops
    realizations, seeds = trial_counts(result)
    is_shard = recorded_options(result).get("shard") and not trial_variables(result)
    return realizations if realizations > 1 or is_shard else seeds
