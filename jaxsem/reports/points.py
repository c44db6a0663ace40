"""One number for each point of a grid: against one axis, or as a heat map over two.

The data hold its `mean` and `se`, and in `missed` how many realizations those leave out. For a median
dimension, `mean` holds that, between `low` and `high`. It is infinite past the attribute `last_dim`.
"""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..core.arrays import ceil_div
from ..errors import require
from .grids import PLACES, finish_grid, laid_out, recorded, series
from .layout import Layout, is_numeric
from .panels import Canvas
from .style import Look, finish, label_once, literal
from .tables import label

MAX_TICKS, MAX_WRITTEN_CELLS = 8, 64
MAP_ROLES = ("x", "y", "col", "row")
SHARES = ("matches", "valid", "converged", "accuracy")


def _is_share(name: str, data: xr.Dataset) -> bool:
    """A user's own output may have such a name, and any values."""
    return name in SHARES and not (abs(data["mean"] - 0.5) > 0.501).any()


def _leaves_some_out(data: xr.Dataset) -> bool:
    return "missed" in data and bool(((data["missed"] > 0) & data["mean"].notnull()).any())


def _draw_means(ax: Axes, values: np.ndarray, curve: xr.Dataset, legend: str | None, style: Look) -> None:
    ax.errorbar(
        values, curve["mean"], curve["se"], marker="o", markersize=4, capsize=2, label=legend, **style
    )
    if (is_partial := (curve["missed"] > 0).values).any():
        shown = values[is_partial], curve["mean"].values[is_partial]
        ax.plot(*shown, "o", color=style["color"], markerfacecolor="white", markersize=5, zorder=3)


def _draw_medians(ax: Axes, values: np.ndarray, curve: xr.Dataset, legend: str | None, style: Look) -> None:
    median, last = curve["mean"].values, curve.attrs["last_dim"]
    ax.plot(
        values, np.where(np.isinf(median), np.nan, median), marker="o", markersize=4, label=legend, **style
    )
    low, high = (curve[end].values.clip(1, last) for end in ("low", "high"))
    ax.vlines(values, low, high, color=style["color"], linewidth=1)
    if (is_above := np.isinf(median)).any():
        ax.plot(values[is_above], np.full(is_above.sum(), last), "^", color=style["color"], markersize=7)


def _centres(axis: xr.DataArray) -> np.ndarray:
    """Where an axis has its values: evenly spaced, except that many dimensions are on a log scale."""
    is_long = axis.name == "dim" and len(axis) > 32 and is_numeric(axis) and axis.min() > 0
    return np.log(axis.values) if is_long else np.arange(len(axis))


def _ticks(axis: xr.DataArray) -> tuple[np.ndarray, list[str]]:
    centres = _centres(axis)
    if centres.dtype.kind == "f":
        chosen = np.unique(
            np.abs(centres - np.linspace(centres[0], centres[-1], MAX_TICKS)[:, None]).argmin(1)
        )
    else:
        chosen = np.arange(0, len(axis), ceil_div(len(axis), MAX_TICKS))
    return centres[chosen], [literal(label(value)) for value in axis.values[chosen].tolist()]


def against_axis(result: xr.Dataset, data: xr.Dataset, name: str, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap", "x", "value"), "a plot against one axis")
    asked = recorded(result, canvas, layout)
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
    is_median = "se" not in data
    for ax, part in panels:
        for curve, legend, style in series(part, hue, along):
            (_draw_medians if is_median else _draw_means)(ax, values, curve, legend, style)
        # Points without a value keep their place on the axis.
        ax.update_datalim(np.column_stack([values, values]), updatey=False)
        if not is_numeric(data[along]):
            ax.set_xticks(*_ticks(data[along]))
        elif values.min() > 0 and values.max() >= 30 * values.min():
            ax.set_xscale("log")
        if is_median and data["mean"].clip(max=data.attrs["last_dim"]).max() >= 10 * data["mean"].min():
            ax.set_yscale("log")
        elif is_median:
            ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        note = "\nHollow points leave out realizations that have no such value." * _leaves_some_out(data)
        note += "\nA triangle lies above all dimensions that were scored." * bool(
            np.isinf(data["mean"]).any()
        )
        ax.set_xlabel(literal(along) + note)
        measure = "median, 95% interval" if is_median else "mean ± standard error"
        finish(ax, f"{literal(name)} ({measure})", is_accuracy=_is_share(name, data))
    return finish_grid(panels, hue)


def heat_map(data: xr.Dataset, name: str, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*MAP_ROLES, "col_wrap", "value"), "a heat map")
    found = layout.arranged(data["mean"], MAP_ROLES)
    require(found["x"] and found["y"], "A heat map needs two axes with several values, such as vary makes.")
    (x,), (y,) = found["x"], found["y"]
    data = data.sortby([axis for axis in (x, y) if is_numeric(data[axis])])
    last = data.attrs.get("last_dim", np.inf)
    finite = (shades := data["mean"].values.clip(max=last))[np.isfinite(shades)]
    low, high = (finite.min(), finite.max()) if finite.size and not _is_share(name, data) else (0, 1)
    panels = canvas.facets(data, found["row"], found["col"], layout.col_wrap)
    across, up = _centres(data[x]), _centres(data[y])
    for ax, part in panels:
        cells = part.squeeze([axis for axis in part.dims if axis not in (x, y)]).transpose(y, x)
        image = ax.pcolormesh(across, up, cells["mean"].clip(max=last), vmin=low, vmax=high)
        for (row, column), mean in np.ndenumerate(cells["mean"].values):
            if cells["mean"].size <= MAX_WRITTEN_CELLS and cells.sizes[x] <= MAX_TICKS:
                is_partial = "missed" in cells and bool(cells["missed"].values[row, column])
                text = (
                    f">{last}" if mean > last else "–" if np.isnan(mean) else f"{mean:.3g}" + "*" * is_partial
                )
                colour = "white" if mean < (low + high) / 2 or min(mean, last) == low else "black"
                ax.text(
                    across[column], up[row], text, ha="center", va="center", fontsize="small", color=colour
                )
        ax.set_xticks(*_ticks(data[x]))
        ax.set_yticks(*_ticks(data[y]))
        ax.set(xlabel=literal(x), ylabel=literal(y))
    axes = [ax for ax, _ in panels]
    note = "\n* some realizations have no such value" * _leaves_some_out(data)
    measure = "mean" if "se" in data else "median"
    axes[0].figure.colorbar(image, ax=axes, label=f"{literal(name)} ({measure}){note}")
    label_once(axes)
    return axes[0]
