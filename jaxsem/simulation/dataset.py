"""Turns the trials of a study of models into a dataset, with axes for attributes and for ranks."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from ..montecarlo.table import PARAMETER, TrialTable

ATTRIBUTE_AXES = "attribute", "other_attribute"
COUNTED_FROM_ONE = (*ATTRIBUTE_AXES, "rank")


def model_dataset(table: TrialTable, inner_axes: Mapping[str, Sequence[str]], attributes: int) -> xr.Dataset:
    """Return the table's arrays, where the axes within a trial have the names in `inner_axes`.

    Those of a parameter that has a value for each of the `attributes`, or for each two, are named so.
    """
    named = dict(inner_axes)
    for name in table.arrays:
        shape = table.inner_shape(name)
        if name.startswith(PARAMETER) and len(shape) <= 2 and set(shape) == {attributes}:
            named[name] = ATTRIBUTE_AXES[: len(shape)]
    result = table.dataset(named)
    counted = [axis for axis in COUNTED_FROM_ONE if axis in result.dims and axis not in table.axes]
    return result.assign_coords({axis: 1 + np.arange(result.sizes[axis]) for axis in counted})
