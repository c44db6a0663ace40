"""One number for each point of a sweep's grid: against one axis, or as a heat map over two."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ....core.errors import require
from ...layout import Layout, is_numeric
from ...panels import Canvas
from ...simulation.summary import summarize
from ...simulation.turning import EVENTS
from ...style import finish, label_once, literal
from ...tables import label
from ..view import curve_summary
from .curves import PLACES, finish_grid, laid_out, means, recorded, series

MAX_TICKS, MAX_WRITTEN_CELLS = 8, 64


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


def _leaves_some_out(data: xr.Dataset) -> bool:
    return bool(((data["missed"] > 0) & data["mean"].notnull()).any())


def _centres(axis: xr.DataArray) -> np.ndarray:
    """Where an axis has its values: evenly spaced, except that many dimensions are on a log scale."""
    return np.log(axis.values) if axis.name == "dim" and len(axis) > 32 else np.arange(len(axis))


def _ticks(axis: xr.DataArray) -> tuple[np.ndarray, list[str]]:
    centres = _centres(axis)
    if centres.dtype.kind == "f":
        chosen = np.unique(
            np.abs(centres - np.linspace(centres[0], centres[-1], MAX_TICKS)[:, None]).argmin(1)
        )
    else:
        chosen = np.arange(0, len(axis), -(-len(axis) // MAX_TICKS))
    return centres[chosen], [literal(label(value)) for value in axis.values[chosen].tolist()]


def breakdown(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap", "x", "value"), "the plot of breakdown")
    asked = recorded(result, canvas, layout)
    data, name = _shown(result, layout)
    if asked is not layout and all(
        size == 1 or axis in asked.given.values() for axis, size in data.sizes.items()
    ):
        # The study's own layout leaves no axis for x.
        asked = replace(asked, hue=None) if asked.hue else layout
    taken = [axis for role, axis in asked.given.items() if role in PLACES]
    across = asked.arranged(data["mean"], ("x", "rest"), taken)["x"]
    require(across, "This plot needs an axis with several values for x, such as vary makes.")
    along = across[0]
    data = data.sortby(along) if is_numeric(data[along]) else data
    values = data[along].values if is_numeric(data[along]) else np.arange(data.sizes[along])
    panels, hue = laid_out(data, along, canvas, asked)
    for ax, part in panels:
        for curve, legend, style in series(part, hue, along):
            ax.errorbar(
                values, curve["mean"], curve["se"], marker="o", markersize=4, capsize=2, label=legend, **style
            )
            if (is_partial := (curve["missed"] > 0).values).any():
                shown = values[is_partial], curve["mean"].values[is_partial]
                ax.plot(*shown, "o", color=style["color"], markerfacecolor="white", markersize=5, zorder=3)
        if not is_numeric(data[along]):
            ax.set_xticks(*_ticks(data[along]))
        elif values.min() > 0 and values.max() >= 30 * values.min():
            ax.set_xscale("log")
        if name.endswith("_dim") and data["mean"].max() >= 10 * data["mean"].where(data["mean"] > 0).min():
            ax.set_yscale("log")
        note = "\nHollow points leave out realizations that did not reach it." * _leaves_some_out(data)
        ax.set_xlabel(literal(along) + note)
        finish(ax, f"{literal(name)} (mean ± standard error)")
    return finish_grid(panels, hue)


def heatmap(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only(("row", "col", "col_wrap", "x", "y", "value"), "a heat map")
    data, name = _shown(result, layout)
    roles = ("x", "y", "col", "row")
    if not layout.arranged(data["mean"], roles)["y"] and not layout.x and layout.value in (None, "accuracy"):
        data, name = _shown(result, layout := replace(layout, x="dim"))
    found = layout.arranged(data["mean"], roles)
    require(found["x"] and found["y"], "A heat map needs two axes with several values, such as vary makes.")
    (x,), (y,) = found["x"], found["y"]
    data = data.sortby([axis for axis in (x, y) if is_numeric(data[axis])])
    finite = data["mean"].values[np.isfinite(data["mean"].values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    panels = canvas.facets(data, found["row"], found["col"], layout.col_wrap)
    across, up = _centres(data[x]), _centres(data[y])
    for ax, part in panels:
        cells = part.squeeze([axis for axis in part.dims if axis not in (x, y)]).transpose(y, x)
        image = ax.pcolormesh(across, up, cells["mean"], vmin=low, vmax=high)
        for (row, column), mean in np.ndenumerate(cells["mean"].values):
            if cells["mean"].size <= MAX_WRITTEN_CELLS and cells.sizes[x] <= MAX_TICKS:
                text = (
                    f"{mean:.3g}" + "*" * bool(cells["missed"].values[row, column])
                    if np.isfinite(mean)
                    else "–"
                )
                colour = "white" if mean < (low + high) / 2 or mean == low else "black"
                ax.text(
                    across[column], up[row], text, ha="center", va="center", fontsize="small", color=colour
                )
        ax.set_xticks(*_ticks(data[x]))
        ax.set_yticks(*_ticks(data[y]))
        ax.set(xlabel=literal(x), ylabel=literal(y))
    axes = [ax for ax, _ in panels]
    note = "\n* not reached in some realizations" * _leaves_some_out(data)
    axes[0].figure.colorbar(image, ax=axes, label=f"{literal(name)} (mean){note}")
    label_once(axes)
    return axes[0]
