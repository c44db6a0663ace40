"""The tables of `monte_carlo`."""

from typing import cast

import xarray as xr

from ..core.options import Record
from .layout import Layout
from .means import mean_tables
from .summary import summarize, trials_line
from .tables import Parts


def outputs_of(result: xr.Dataset, options: Record) -> list[str]:
    """A slice may have dropped some."""
    return [name for name in cast(Record, options["outputs"]) if name in result or f"{name}_mean" in result]


def tables(result: xr.Dataset, options: Record, layout: Layout | None = None) -> Parts:
    yield f"Mean ± standard error of {trials_line(result)}"
    grid = [axis for axis in cast(Record, options["grid"]) if axis in result.dims]
    layout = (layout or Layout()).or_recorded(result, ("row", "col"))
    yield from mean_tables(result, outputs_of(result, options), grid, layout)


def tidy(result: xr.Dataset) -> xr.Dataset:
    return summarize(result)
