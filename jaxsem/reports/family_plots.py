"""Plots by family, in which each is named and stands beside its coverage."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .families import accuracy, category_members, category_rows, coverage, overall
from .panels import Canvas
from .style import COLOURS, MAX_LEGEND, Look, band, dimension_axis, finish, literal, look

CURVES_A_PANEL, MOST_CURVES, MOST_ROWS = 14, 112, 60
PANEL_INCHES, ROW_INCHES = (7.5, 3.6), 0.24
MARKERS = "osD^vx"
LEGEND_TITLE = "questions answered/all"


def named(name: object, scores: xr.Dataset) -> str:
    return f"{literal(name)} ({coverage(scores)})"


def fullest(sizes: ArrayLike, most: int) -> np.ndarray:
    """The places of up to `most` of the largest sizes above 0, in their own order."""
    sizes = np.asarray(sizes)
    return np.sort(np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))])


def say_if_cut(ax: Axes, shown: int, sizes: ArrayLike) -> None:
    if shown < (count := np.count_nonzero(sizes)):
        ax.figure.suptitle(
            f"The {shown} largest of {count:,} families. summary.csv has all.", fontsize="medium"
        )


def overall_curves(result: xr.Dataset, ax: Axes, suffix: str = "") -> None:
    """BATS's categories, thin, for a plot that has the overall accuracy."""
    for index, (category, scores) in enumerate(category_rows(result)):
        if scores["answered"]:
            label = f"{category}{suffix} ({coverage(scores)})"
            ax.plot(result["dim"], accuracy(scores), ".:", color=COLOURS[-1 - index], label=label)
    total = overall(result)
    ax.set_title(
        f"{int(total['answered']):,} of {int(total['total']):,} questions answerable", fontsize="medium"
    )


def family_curves(result: xr.Dataset, canvas: Canvas, title: str) -> Axes:
    """Accuracy against dimension. BATS gets a panel for each category, and any long list several panels."""
    shown = fullest(result["answered"], MOST_CURVES)
    members = category_members(result["family"].values) if canvas.ax is None else {}
    panels = [(name, some) for name, each in members.items() if len(some := np.intersect1d(each, shown))]
    if not panels:
        count = math.ceil(len(shown) / CURVES_A_PANEL) if canvas.ax is None else 1
        panels = [("", some) for some in np.array_split(shown, count)]
    axes = canvas.grid(len(panels), min(len(panels), 2))
    if len(axes) > 1:
        canvas.resize(axes[0], *np.multiply(PANEL_INCHES, (2, math.ceil(len(axes) / 2))))
    for ax, (category, families) in zip(axes, panels, strict=True):
        for index, family in enumerate(families):
            scores = result.isel(family=family)
            band(
                ax, result["dim"], accuracy(scores), 0, named(scores["family"].item(), scores), **look(index)
            )
        if category:
            scores = overall(result.isel(family=members[category]))
            ax.plot(
                result["dim"], accuracy(scores), color="black", linewidth=2.5, label=named(category, scores)
            )
        dimension_axis(ax, result["dim"].values)
        ax.set_title(f"{title}{category or 'by family'}", fontsize="medium")
        finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)
        ax.legend(
            title=LEGEND_TITLE,
            ncols=math.ceil(len(families) / MAX_LEGEND),
            frameon=False,
            fontsize="small",
            title_fontsize="small",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
        )
    say_if_cut(axes[0], len(shown), result["answered"])
    return axes[0]


def bounded_curve(ax: Axes, dims: ArrayLike, values: np.ndarray, label: str, style: Look) -> None:
    """`values` has the estimates, and then their lower and upper bounds."""
    band(ax, dims, values[0], 0, label, **style)
    if values.shape[1] == 1:
        ax.vlines(dims, *values[1:], color=style["color"])
    ax.fill_between(np.asarray(dims), *values[1:], color=style["color"], alpha=0.2, linewidth=0)


def dot_rows(canvas: Canvas, rows: Sequence[str], series: Mapping[str, ArrayLike], label: str) -> Axes:
    """A marker for each series in each row. A series may give each row its estimate and two bounds."""
    ax, places = canvas.single(), np.arange(len(rows))
    canvas.resize(ax, 9, 1.6 + ROW_INCHES * len(rows))
    for index, (name, values) in enumerate(series.items()):
        estimates, *bounds = np.asarray(values, float).reshape(len(rows), -1).T
        if bounds:
            ax.hlines(places, *bounds, color=COLOURS[index])
        face = "none" if index else COLOURS[index]
        ax.plot(estimates, places, MARKERS[index], color=COLOURS[index], mfc=face, markersize=5, label=name)
    ax.set_yticks(places, rows, fontsize="small")
    ax.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    finish(ax, "")
    return ax


def shown_rows(result: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    """For `dot_rows`: the families that fit, the categories and all, each named with its coverage."""
    families = [result.isel(family=index) for index in fullest(result["answered"], MOST_ROWS)]
    rows = [
        *((each["family"].item(), each) for each in families),
        *category_rows(result),
        ("all", overall(result)),
    ]
    return [(named(name, scores), scores) for name, scores in rows if scores["answered"]]
