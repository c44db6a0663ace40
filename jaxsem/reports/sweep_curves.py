"""A curve for each point of a sweep's grid."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .grids import PLACES, finish_grid, laid_out, means, recorded, series
from .layout import Layout
from .panels import Canvas
from .style import band, dimension_axis, finish, spectrum_axes


def accuracy_label(result: xr.Dataset) -> str:
    return ", ".join(["accuracy", *filter(None, [result.attrs.get("protocol")])]) + " (mean ± standard error)"


def accuracy(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap"), "the plot of accuracy")
    panels, hue = laid_out(means(result, "accuracy"), "dim", canvas, recorded(result, canvas, layout))
    for ax, part in panels:
        for curve, legend, style in series(part, hue, "dim"):
            band(ax, result["dim"], curve["mean"], curve["se"], legend, **style)
            # A line would not show a value that lies between two gaps.
            is_known = np.pad(curve["mean"].notnull().values, 1)
            if (is_alone := is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]).any():
                ax.plot(result["dim"][is_alone], curve["mean"][is_alone], ".", color=style["color"])
        dimension_axis(ax, result["dim"].values)
        finish(ax, accuracy_label(result), is_accuracy=True)
    return finish_grid(panels, hue)


def eigenvalues(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap"), "the plot of eigenvalues")
    panels, hue = laid_out(means(result, "eigenvalues"), "rank", canvas, recorded(result, canvas, layout))
    for ax, part in panels:
        for curve, legend, style in series(part, hue, "rank"):
            mean, error = curve["mean"], curve["se"]
            band(ax, result["rank"], mean.where(mean > 0), error.where(error < mean), legend, **style)
        spectrum_axes(ax, result["rank"].values)
    return finish_grid(panels, hue)
