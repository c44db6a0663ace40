"""One number for each point of a sweep's grid: against one axis, or as a heat map over two."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..errors import require
from .grids import means
from .layout import Layout
from .panels import Canvas
from .points import MAP_ROLES, against_axis, heat_map
from .summary import summarize
from .sweep_view import curve_summary
from .turning import CURVES, EVENTS

MEDIAN_PARTS = {"mean": "", "low": "_low", "high": "_high"}


def _shown(result: xr.Dataset, layout: Layout) -> tuple[xr.Dataset, str]:
    """The layout's value as the plots take it, and a name for it.

    The default is the breakdown where some point has one, and else the accuracy.
    """
    name, keeps_dim = layout.value, "dim" in layout.given.values()
    summary = curve_summary(result) if name in (None, "accuracy", *EVENTS) else summarize(result)
    if name is None:
        has_breakdown = "breakdown" in summary and np.isfinite(summary["breakdown"]).any()
        name = "breakdown" if has_breakdown and not keeps_dim else "accuracy"
    medians = [prefix + event for prefix in CURVES.values() for event in EVENTS if prefix + event in summary]
    if name in medians:
        data = xr.Dataset({part: summary[name + suffix] for part, suffix in MEDIAN_PARTS.items()})
        return data.assign_attrs(last_dim=summary["dim"].max().item()), name
    known = [str(each).removesuffix("_mean") for each in summary.data_vars if str(each).endswith("_mean")]
    require(name in known, f"value must be one of {', '.join(medians + known)}; got {name!r}.")
    counts = summary[f"{name}_count"]
    data = means(summary, name).assign(missed=counts.max() - counts)
    if "dim" in data.dims and not keeps_dim:
        best = data["mean"].fillna(-np.inf).argmax("dim")
        return data.isel(dim=best).drop_vars("dim"), f"peak {name}"
    return data, name


def breakdown(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    return against_axis(result, *_shown(result, layout), canvas, layout)


def heatmap(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    data, name = _shown(result, layout)
    if (
        not layout.arranged(data["mean"], MAP_ROLES)["y"]
        and not layout.x
        and layout.value in (None, "accuracy")
    ):
        data, name = _shown(result, layout := replace(layout, x="dim"))
    return heat_map(data, name, canvas, layout)
