"""A curve for each point of a sweep's grid."""

import xarray as xr
from matplotlib.axes import Axes

from ...display.grids import PLACES, finish_grid, laid_out, means, recorded, series
from ...display.layout import Layout
from ...display.panels import Canvas
from ...display.style import (
    band,
    dimension_axis,
    finish,
    spectrum_axes,
)
from ...simulation.summary import statistics


def accuracy_label(result: xr.Dataset) -> str:
    return ", ".join(["accuracy", *filter(None, [result.attrs.get("protocol")])]) + " (mean ± standard error)"


def accuracy(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap"), "the plot of accuracy")
    data, counts = means(result, "accuracy"), statistics(result, "accuracy")["accuracy_count"]
    data["is_partial"] = (counts < counts.max()) & (counts > 0)
    panels, hue = laid_out(data, "dim", canvas, recorded(result, canvas, layout))
    for ax, part in panels:
        for curve, legend, style in series(part, hue, "dim"):
            band(ax, result["dim"], curve["mean"], curve["se"], legend, **style)
            if (is_partial := curve["is_partial"].values).any():
                shown = result["dim"].values[is_partial], curve["mean"].values[is_partial]
                ax.plot(*shown, "o", color=style["color"], markerfacecolor="white", markersize=4, zorder=3)
        dimension_axis(ax, result["dim"].values)
        if data["is_partial"].any():
            ax.set_xlabel(f"{ax.get_xlabel()}\nHollow points leave out trials that have no value.")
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
