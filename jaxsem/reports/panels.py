"""Where a plot is drawn: on the user's axes, or on a grid of small panels that share theirs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import xarray as xr

from ..errors import require
from .layout import places, values_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In inches.
FIGURE_SIZE, PANEL_SIZE, MARGINS = (7.5, 4.2), (2.9, 2.3), (1.9, 0.7)
MAX_PANELS_A_SIDE = 8


@dataclass(frozen=True)
class Canvas:
    """`new_figure` takes Matplotlib's keywords, and is called unless the user gave `ax`."""

    new_figure: Callable[..., "Figure"]
    ax: "Axes | None" = None

    def grid(self, count: int, columns: int, shared: bool = True) -> list["Axes"]:
        if self.ax is not None:
            require(count == 1, f"This plot has {count} panels, and ax is one. Drop ax, or plot a slice.")
            return [self.ax]
        rows = math.ceil(count / columns)
        size = np.multiply(PANEL_SIZE, (columns, rows)) + MARGINS if count > 1 else FIGURE_SIZE
        figure = self.new_figure(figsize=tuple(size), layout="constrained")
        axes = figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).ravel().tolist()
        for place in range(count, len(axes)):
            axes[place].remove()
            axes[place - columns].tick_params(labelbottom=True)
        return axes[:count]

    def resize(self, ax: "Axes", width: float, height: float) -> None:
        """Give the figure of `ax` this size in inches, unless it is the user's."""
        if self.ax is None:
            cast("Figure", ax.figure).set_size_inches(width, height)

    def single(self) -> "Axes":
        return self.grid(1, 1)[0]

    def facets(
        self, data: xr.Dataset, rows: Sequence[str], columns: Sequence[str], wrap: int | None
    ) -> list[tuple["Axes", xr.Dataset]]:
        """A titled panel for each combination of these axes, with its part of the data."""
        from .style import literal

        down, across = list(places(data, rows)), list(places(data, columns))
        total = len(down) * len(across)
        if wrap or len(down) == 1:
            width = min(wrap or (total if total <= 5 else max(4, math.ceil(total**0.5))), total)
            shown = _spread([row | column for row in down for column in across], MAX_PANELS_A_SIDE**2)
            width = width if wrap else min(width, MAX_PANELS_A_SIDE)
        else:
            down, across = _spread(down, MAX_PANELS_A_SIDE), _spread(across, MAX_PANELS_A_SIDE)
            width, shown = len(across), [row | column for row in down for column in across]
        axes = self.grid(len(shown), width)
        for ax, place in zip(axes, shown, strict=True):
            if place:
                lines = [literal(f"{axis} = {value}") for axis, value in values_at(data, place).items()]
                ax.set_title("\n".join(lines), fontsize="medium")
        if len(shown) < total:
            axes[0].figure.suptitle(f"{len(shown)} of {total} panels. Plot a slice to see the others.")
        return [(ax, data.isel(place)) for ax, place in zip(axes, shown, strict=True)]


def on_one_panel(draw: Callable[[xr.Dataset, "Axes"], None]) -> Callable[[xr.Dataset, Canvas], "Axes"]:
    def on_canvas(result: xr.Dataset, canvas: Canvas) -> "Axes":
        draw(result, ax := canvas.single())
        return ax

    return on_canvas


def notice(canvas: Canvas, text: str) -> "Axes":
    """In place of a plot that has nothing to show."""
    ax = canvas.single()
    ax.text(0.5, 0.5, text, horizontalalignment="center")
    ax.set_axis_off()
    return ax


def _spread(items: list[dict[str, int]], most: int) -> list[dict[str, int]]:
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    ]
