"""Rows that the report of a stored result must show, worked out from its file with xarray alone."""

import re
from decimal import Decimal

import numpy as np
import xarray as xr

TRIALS = ["realization", "noise_seed"]


def shows(line, numbers):
    """Return whether the line has these numbers in this order, each rounded as it is printed."""
    printed = map(Decimal, re.findall(r"-?\d+\.\d+(?:e[+-]\d+)?", line))
    return all(any(_rounds_to(number, shown_number) for shown_number in printed) for number in numbers)


def _rounds_to(number, printed):
    return abs(number - float(printed)) <= 0.501 * 10.0 ** printed.as_tuple().exponent


def rows_of(stored):
    """Return a label and the numbers of each row. Rows that hold NaN are left out."""
    label, values, along = ROWS[stored.attrs["kind"]](stored)
    values = values.transpose(..., along)
    labels = label.broadcast_like(values).transpose(*values.dims).values[..., 0].ravel()
    rows = zip(labels.tolist(), values.values.reshape(len(labels), -1), strict=True)
    return [(label, numbers.tolist()) for label, numbers in rows if np.isfinite(numbers).all()]


def _side_by_side(*columns):
    return xr.concat(columns, "column", coords="minimal", compat="override")


def _sweep(stored):
    """Give the mean accuracy at the last K, with its standard error."""
    last = stored.isel(dim=-1)
    if "accuracy_mean" in last:
        columns = [last["accuracy_mean"], last["accuracy_se"]]
    else:
        per_realization = last["accuracy"].mean("noise_seed")
        units = (
            per_realization.groupby("replicate").mean()
            if "replicate" in per_realization.coords
            else per_realization
        )
        axis = "replicate" if "replicate" in per_realization.coords else "realization"
        columns = [per_realization.mean("realization"), units.std(axis, ddof=1) / np.sqrt(units.sizes[axis])]
    return stored["target"], _side_by_side(*columns), "column"


def _by_family(stored):
    return stored["family"], stored["correct"] / stored["answered"], "dim"


def _align(stored):
    return stored["family"], (stored["correct"] / stored["answered"]).isel(dim=-1), "side"


def _attributes(stored):
    return stored["family"], _side_by_side(stored["side_strength"], stored["pair_strength"]), "column"


def _cspmi(stored):
    estimates = stored.sel(bound="estimate")
    columns = (estimates[name] for name in ("cspmi_mean", "pmi_mean", "cspmi_variance", "accuracy"))
    return stored["family"], _side_by_side(*columns), "column"


def _compare(stored):
    return xr.DataArray("loss above optimum"), stored["excess_loss"].max(TRIALS), "method"


def _geometry(stored):
    return stored["concept"], _side_by_side(stored["overlap"], stored["overlap_null"]), "column"


def _bench(stored):
    return stored["variant"], _side_by_side(1000 * stored["seconds"]), "column"


ROWS = {
    "sweep": _sweep,
    "analyze": _by_family,
    "evaluate": _by_family,
    "align": _align,
    "attributes": _attributes,
    "cspmi": _cspmi,
    "compare": _compare,
    "geometry": _geometry,
    "bench": _bench,
}
