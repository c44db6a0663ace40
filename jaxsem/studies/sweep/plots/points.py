"""One number for each point of a sweep's grid: against one axis, or as a heat map over two."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ....core.errors import require
from ...display.grids import means
from ...display.layout import Layout
from ...display.panels import Canvas
from ...display.points import MAP_ROLES, against_axis, heat_map
from ...simulation.summary import summarize
from ...simulation.turning import EVENTS
from ..view import curve_summary


def _shown(result: xr.Dataset, layout: Layout) -> tuple[xr.Dataset, str]:
    """The mean, error and unreached count of the layout's value, and a name for them.

    The default is the breakdown where some point has one, and else the accuracy.
    """
    name, keeps_dim = layout.value, "dim" in layout.given.values()
    summary = curve_summary(result) if name in (None, "accuracy", *EVENTS) else summarize(result)
    if name is None:
        has_breakdown = "breakdown_dim_mean" in summary and summary["breakdown_dim_mean"].notnull().any()
        name = "breakdown_dim" if has_breakdown and not keeps_dim else "accuracy"
    known = [str(each).removesuffix("_mean") for each in summary.data_vars if str(each).endswith("_mean")]
    require(name in known, f"value must be one of {', '.join(known)}; got {name!r}.")
    data = means(summary.drop_vars(name, errors="ignore"), name)
    data["missed"] = summary.get(f"{name}_not_reached", xr.zeros_like(data["mean"]))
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
