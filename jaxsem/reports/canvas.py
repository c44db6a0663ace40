"""Gives all plots one look, and lays out their panels, curves and legends.

Matplotlib is imported only once something is drawn.
"""

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import require
from ..io.streams import printable
from .layout import Layout, axes_of, groups, is_numeric, spread

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart for colour-blind readers. Past seven, line styles take over.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
DASHES = ("-", "--", ":", "-.")
DASH_MARKERS = dict(zip(DASHES, "os^D", strict=True))
MARK_COLOUR = "0.35"
# In inches.
FIGURE_SIZE = (7.5, 4.2)
PANEL_SIZE = (2.9, 2.3)
MARGINS = (1.9, 0.7)
MAX_PANELS_A_SIDE = 8
MAX_LEGEND = 28
LEGEND_LINE_LENGTH = 3  # In font sizes. A shorter line hides its dashes behind its marker.
LABEL_WIDTH = 32  # The characters of a label that fit beside one row of panels.
MAX_NAMED = 12  # Of more shades than this, the legend names only some.
CURVE_ROLES = ("row", "col", "hue", "col_wrap")
SHARE_LIMITS = (-0.02, 1.02)


class LineStyle(TypedDict):
    color: str
    linestyle: str
    label: str | None


def line_style(index: int, name: str | None = None, dash: str | None = None) -> LineStyle:
    cycle, colour = divmod(index, len(COLOURS))
    return LineStyle(color=COLOURS[colour], linestyle=dash or DASHES[cycle % len(DASHES)], label=name)


def shade(index: int, count: int) -> str:
    """Return the colour for one of the values of a numeric axis, which run from dark to light."""
    from matplotlib import colormaps, colors

    return colors.to_hex(colormaps["viridis"](0.88 * index / max(count - 1, 1)))


def literal(text: object) -> str:
    """Escape a user's text, since Matplotlib reads $…$ as a formula and hides labels that start with _."""
    shown = printable(text)
    if len(shown) > 60:  # Long values, such as paths, often differ only at their ends.
        shown = f"{shown[:40]}…{shown[-19:]}"
    shown = shown.replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def is_isolated(values: np.ndarray) -> np.ndarray:
    """Return which values lie between two gaps, so that a line would not show them."""
    is_gap = np.pad(np.isnan(values), 1, constant_values=True)
    return is_gap[:-2] & ~is_gap[1:-1] & is_gap[2:]


def curve(ax: "Axes", x: ArrayLike, y: ArrayLike, *bounds: ArrayLike, **style: Unpack[LineStyle]) -> "Line2D":
    """Draw a line and return it. With a lower and an upper bound, it lies in a band."""
    x = np.asarray(x, float)
    y = np.asarray(y, float)
    is_marked = is_isolated(y) | (len(x) <= 20)
    marker = DASH_MARKERS.get(style["linestyle"], "o") if (is_marked & ~np.isnan(y)).any() else None
    (line,) = ax.plot(x, y, marker=marker, markevery=is_marked, markersize=3.5, **style)
    if bounds and len(x) == 1:
        ax.vlines(x, bounds[0], bounds[1], color=style["color"])
    elif bounds:
        ax.fill_between(x, bounds[0], bounds[1], color=style["color"], alpha=0.2, linewidth=0)
    return line


def mark_x(ax: "Axes", x: float, text: str) -> None:
    """Draw a thin vertical line behind the curves, with this text along its top."""
    transform = ax.get_xaxis_transform()
    ax.vlines(x, 0, 1, color=MARK_COLOUR, linestyle="--", linewidth=0.8, transform=transform, zorder=1)
    # Accuracy is low below K = d, so the top left is mostly free.
    ax.annotate(
        text,
        (x, 0.95),
        (-5, 0),
        transform,
        "offset points",
        rotation=90,
        ha="right",
        va="top",
        size="small",
        color=MARK_COLOUR,
    )


def bars(ax: "Axes", names: Sequence[object], series: Mapping[str, Sequence[ArrayLike]]) -> None:
    """Draw a bar of each series for each name. A series has its heights, and then perhaps their errors."""
    width = 0.8 / len(series)
    for index, (name, (heights, *errors)) in enumerate(series.items()):
        places = np.arange(len(names)) + (index + 0.5) * width - 0.4
        error = errors[0] if errors else None
        ax.bar(places, heights, width, yerr=error, label=name, color=line_style(index)["color"])
    ax.set_xticks(range(len(names)), map(str, names))


def spectrum_axes(eigenvalues: ArrayLike) -> dict[str, str]:
    scale = "log" if (np.asarray(eigenvalues) > 0).any() else "linear"
    return {"xlabel": "rank", "ylabel": "eigenvalue (positive ones)", "yscale": scale}


def _count_along(ax: "Axes", counts: np.ndarray) -> None:
    """Set up the x axis for dimensions, ranks or steps."""
    from matplotlib.ticker import LogLocator, NullLocator

    if counts.max() > 10 * max(counts.min(), 1):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if counts.max() <= 1000 else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)


@dataclass
class Canvas:
    """Holds the panels of a plot: the user's `ax`, or those of a figure that `new_figure` makes.

    `layout` is what the user asks for now, and `placed` falls back on what the study asked for. The methods
    hand their `settings` to `Axes.set` of each panel.
    """

    new_figure: Callable[..., "Figure"]
    ax: "Axes | None"
    layout: Layout
    placed: Layout
    panels: list["Axes"] = field(default_factory=list)
    legend_title: str | None = None
    has_legend_in_each_panel: bool = False

    def clear_x(self) -> None:
        """Remove x from the layouts, once it has chosen the plot to draw."""
        self.layout = replace(self.layout, x=None)
        self.placed = replace(self.placed, x=None)

    def grid(
        self,
        count: int,
        columns: int,
        dims: ArrayLike | None = None,
        inches: Sequence[float] | None = None,
        shared: bool = True,
        **settings: object,
    ) -> list["Axes"]:
        """Make the panels. Their x axis suits `dims`, if those are given."""
        if dims is not None:
            settings.setdefault("xlabel", "dimension K")
        if self.ax is not None:
            require(count == 1, f"This plot has {count} panels, and ax is one. Drop ax, or plot a slice.")
            self.panels = [self.ax]
        else:
            rows = math.ceil(count / columns)
            size = np.multiply(PANEL_SIZE, (columns, rows)) + MARGINS if count > 1 else FIGURE_SIZE
            figure = self.new_figure(figsize=tuple(inches or size), layout="constrained")
            axes = list(figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).flat)
            for place in range(count, len(axes)):
                axes[place].remove()
                axes[place - columns].tick_params(labelbottom=True)
            self.panels = axes[:count]
            if count > 1 and shared:
                figure.supxlabel(str(settings.pop("xlabel")), fontsize="medium")
                # One row of panels is not as high as a long label.
                ylabel = textwrap.fill(str(settings.pop("ylabel")), LABEL_WIDTH * rows)
                figure.supylabel(ylabel, fontsize="medium", multialignment="center")
        for ax in self.panels:
            ax.set(**settings)
            ax.spines[["top", "right"]].set_visible(False)
            ax.grid(alpha=0.2)
            if dims is not None:
                _count_along(ax, np.asarray(dims))
        return self.panels

    def single(
        self, dims: ArrayLike | None = None, inches: Sequence[float] | None = None, **settings: object
    ) -> "Axes":
        return self.grid(1, 1, dims, inches, True, **settings)[0]

    def notice(self, text: str) -> None:
        """Show this text in place of a plot that has nothing to show."""
        ax = self.single()
        ax.text(0.5, 0.5, text, horizontalalignment="center")
        ax.set_axis_off()

    def facets(
        self,
        frame: pd.DataFrame,
        places: Mapping[str, list[str]],
        dims: ArrayLike | None = None,
        **settings: object,
    ) -> Iterator[tuple["Axes", pd.DataFrame]]:
        """Yield a titled panel and its rows for each combination of values on the "row" and "col" axes."""
        axes = places["row"] + places["col"]
        wrap = self.layout.col_wrap
        total = math.prod(frame[axis].nunique() for axis in axes)
        across = math.prod(frame[axis].nunique() for axis in places["col"])
        if wrap or across == total:
            fitting = total if total <= 5 else min(max(4, math.ceil(total**0.5)), MAX_PANELS_A_SIDE)
            width = min(wrap or fitting, total)
            shown = spread(total, MAX_PANELS_A_SIDE**2)
        else:
            rows = spread(total // across, MAX_PANELS_A_SIDE)
            columns = spread(across, MAX_PANELS_A_SIDE)
            width = len(columns)
            shown = (across * rows[:, None] + columns).ravel()
        panels = self.grid(len(shown), width, dims, None, True, **settings)
        if len(shown) < total:
            panels[0].figure.suptitle(f"{len(shown)} of {total} panels. Plot a slice to see the others.")
            frame = frame[frame.groupby(axes, observed=True).ngroup().isin(shown)]
        for ax, (at, part) in zip(panels, groups(frame, axes), strict=True):
            if at:
                ax.set_title("\n".join(literal(f"{axis} = {value}") for axis, value in at.items()))
            yield ax, part

    def curves(
        self, frame: pd.DataFrame, along: str, dims: ArrayLike | None = None, **settings: object
    ) -> Iterator[tuple["Axes", pd.DataFrame, LineStyle]]:
        """Yield the panel, the rows and the look of each curve along this axis. Few curves share a panel."""
        layout = self.placed
        are_few = len(frame) <= len(COLOURS) * frame[along].nunique()
        if not layout.given.keys() & {"row", "col", "col_wrap"} and (self.ax or (are_few and not layout.hue)):
            places = {"row": [], "col": [], **layout.arranged(frame, ["hue"], [along])}
            if not layout.hue:
                places["hue"].sort(key=list(frame).index)
        else:
            roles = ("col", "hue", "row") if layout.col_wrap and not layout.col else ("hue", "col", "row")
            places = layout.arranged(frame, roles, [along])
        self.legend_title = literal(places["hue"][0]) if len(places["hue"]) == 1 else None
        for ax, panel in self.facets(frame, places, dims, **settings):
            yield from ((ax, part, style) for part, style in _styled_curves(panel, places["hue"]))

    def finish(self) -> "Axes":
        """Add the legends, and return the first panel."""
        shared: dict[str, Artist] = {}
        style = {
            "title": self.legend_title,
            "frameon": False,
            "fontsize": "small",
            "title_fontsize": "small",
            "handlelength": LEGEND_LINE_LENGTH,
        }
        for ax in self.panels:
            ax.title.set_fontsize("medium")
            if ax.get_yscale() == "log" and self.ax is None and ax.get_ylim()[1] > 100 * ax.get_ylim()[0]:
                # Small ticks and typeset powers would take a third of the plot's time.
                ax.yaxis.set_ticks([], minor=True)
                ax.yaxis.set_major_formatter("{x:g}")
            handles, names = ax.get_legend_handles_labels()
            has_own = ax.get_legend() and self.ax is None
            if has_own or not names or (len(names) > MAX_LEGEND and not self.has_legend_in_each_panel):
                continue
            if len(self.panels) == 1 or self.has_legend_in_each_panel:
                columns = math.ceil(len(names) / MAX_LEGEND)
                ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns, **style)
            else:
                shared |= dict(zip(names, handles, strict=True))
        if shared:
            self.panels[0].figure.legend(
                list(shared.values()), list(shared), loc="outside right center", **style
            )
        return self.panels[0]


def _styled_curves(panel: pd.DataFrame, hue: list[str]) -> Iterator[tuple[pd.DataFrame, LineStyle]]:
    """Yield the curves that the axes `hue` tell apart. Beside another axis, targets differ by dash."""
    dashed = ["target"] if "target" in hue and len(hue) > 1 else []
    is_ordered = len(hue) == 1 and is_numeric(axes_of(panel)[hue[0]])
    for dash, (target, rows) in enumerate(groups(panel, dashed)[::-1]):
        coloured = groups(rows, [axis for axis in hue if axis not in dashed])
        for index, (at, part) in enumerate(coloured):
            named = [*target.values(), *(at.values() if len(hue) == 1 else map(" ".join, at.items()))]
            style = line_style(
                index, ", ".join(map(literal, named)), DASHES[dash % len(DASHES)] if dashed else None
            )
            if is_ordered and (count := len(coloured)) > 3:
                is_named = index % math.ceil(count / MAX_NAMED) == 0 or index == count - 1
                style = LineStyle(
                    color=shade(index, count), linestyle="-", label=style["label"] if is_named else None
                )
            elif dashed and len(coloured) > len(COLOURS):  # The dashes are taken, so no colour may repeat.
                style["color"] = shade(index, len(coloured))
            yield part, style
