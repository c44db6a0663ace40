"""A result's options at each point of its grid."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
import xarray as xr

from ..core.options import Record
from ..io.results import recorded_options
from ..models import MODELS
from ..simulation.vary import MODEL_PARAMETERS, PRIOR_PARTS
from .tables import label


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


def _described(value: object) -> str:
    """A function is recorded by its name, and a lambda's name says nothing."""
    return "from your own function" if value == "<<lambda>>" else label(value)


def model_line(options: Record) -> Iterator[str]:
    """Which model ran, if one did. A list of parameters is one model, where a list of noises is a grid."""
    if "model" not in options:
        return
    varied = varied_in(options)
    model = options.get("factors") or options["model"] or varied["model"]
    parts = [f"Model: {_described(model)}", f"d = {label(options['attributes'])}"]
    for name in ("strengths", *MODEL_PARAMETERS, "zipf", "merge"):
        if (value := options.get(name)) is not None and (value or name not in ("zipf", "merge")):
            if name == "strengths" and varied.keys() & PRIOR_PARTS.keys():
                law, *numbers = str(value).replace(":", ",").split(",")
                names = [part for part, prior in PRIOR_PARTS.items() if prior.startswith(law)]
                value = f"{law}:" + ",".join(
                    part if part in varied else number for part, number in zip(names, numbers, strict=True)
                )
            is_listed = isinstance(value, list) and len(value) > 1
            parts.append(f"{name} {_described(value)}" + " (one for each attribute)" * is_listed)
    yield "; ".join(parts)
