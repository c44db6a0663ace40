"""A curve for each point of a grid: which panel it goes to, and in which style."""

import math
from collections.abc import Iterator

import xarray as xr
from matplotlib.axes import Axes

from .layout import Layout, is_numeric, places, values_at
from .panels import Canvas
from .style import COLOURS, DASHES, Look, label_once, literal, look, ordered_look
from .summary import statistics

PLACES = ("row", "col", "hue")
MAX_NAMED = 12  # Of more shades than this, the legend names only some.


def means(result: xr.Dataset, name: str) -> xr.Dataset:
    return statistics(result, name).rename({f"{name}_mean": "mean", f"{name}_se": "se"})[["mean", "se"]]


def laid_out(
    data: xr.Dataset, along: str, canvas: Canvas, layout: Layout
) -> tuple[list[tuple[Axes, xr.Dataset]], list[str]]:
    """The panels with their data, and the axes that tell the curves in a panel apart."""
    axes = [str(axis) for axis in data["mean"].dims if axis != along]
    are_few = math.prod(data.sizes[axis] for axis in axes) <= len(COLOURS)
    if not layout.given.keys() & {"row", "col", "col_wrap"} and (canvas.ax or (are_few and not layout.hue)):
        hue = layout.arranged(data["mean"], ["hue"], [along])["hue"]
        return [(canvas.single(), data)], hue if layout.hue else [axis for axis in axes if axis in hue]
    is_wrapped = layout.col_wrap and not layout.col
    found = layout.arranged(
        data["mean"], ("col", "hue", "row") if is_wrapped else ("hue", "col", "row"), [along]
    )
    return canvas.facets(data, found["row"], found["col"], layout.col_wrap), found["hue"]


def series(data: xr.Dataset, hue: list[str], along: str) -> Iterator[tuple[xr.Dataset, str | None, Look]]:
    """The data, label and style of each curve in a panel."""
    lone = [axis for axis, size in data["mean"].sizes.items() if size == 1 and axis not in (along, *hue)]
    data = data.squeeze(lone)
    # Beside another axis, targets differ by dash.
    dashed = ["target"] if "target" in hue and len(hue) > 1 else []
    coloured = list(places(data, [axis for axis in hue if axis not in dashed]))
    for dash, target in enumerate(list(places(data, dashed))[::-1]):
        for index, place in enumerate(coloured):
            named, count = values_at(data, target | place), len(coloured)
            legend: str | None = ", ".join(
                literal(value if len(hue) == 1 or axis == "target" else f"{axis} {value}")
                for axis, value in named.items()
            )
            style = (
                Look(color=COLOURS[index % len(COLOURS)], linestyle=DASHES[dash]) if dashed else look(index)
            )
            if len(hue) == 1 and is_numeric(data[hue[0]]) and count > 3:
                style = ordered_look(index, count)
                legend = legend if index % math.ceil(count / MAX_NAMED) == 0 or index == count - 1 else None
            yield data.isel(target | place), legend or None, style


def finish_grid(panels: list[tuple[Axes, xr.Dataset]], hue: list[str]) -> Axes:
    label_once([ax for ax, _ in panels], literal(hue[0]) if len(hue) == 1 else None)
    return panels[0][0]


def recorded(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Layout:
    """With the places that the study asked for, as far as the canvas allows."""
    return layout.or_recorded(result, ["hue"] if canvas.ax else PLACES)
