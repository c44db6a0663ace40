"""One look for all plots."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from ..io.streams import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers. Past seven, line styles take over.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
DASHES = ("-", "--", ":", "-.")
MAX_LEGEND = 28


class Look(TypedDict):
    color: str
    linestyle: str


def look(index: int) -> Look:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def literal(text: object) -> str:
    """Users' text, safe from Matplotlib, which reads $…$ as a formula and hides labels that start with _."""
    shown = printable(text)[:60].replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def band(
    ax: Axes, x: ArrayLike, mean: ArrayLike, spread: ArrayLike, label: str | None, **style: Unpack[Look]
) -> None:
    x, mean, spread = (np.asarray(values, float) for values in (x, mean, spread))
    ax.plot(x, mean, label=label, marker="o" if len(x) <= 20 else None, markersize=3.5, **style)
    ax.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.2, linewidth=0)


def dimension_axis(ax: Axes, dims: np.ndarray, label: str = "dimension K") -> None:
    ax.set_xlabel(label)
    if np.max(dims) > 10 * max(np.min(dims), 1):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if np.max(dims) <= 1000 else (1,)))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)


def finish(ax: Axes, ylabel: str, is_accuracy: bool = False) -> None:
    ax.set_ylabel(ylabel)
    if is_accuracy:
        ax.set_ylim(-0.02, 1.02)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    if 0 < len(ax.get_legend_handles_labels()[1]) <= MAX_LEGEND:
        ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))


def spectrum_axes(ax: Axes, ranks: np.ndarray) -> None:
    dimension_axis(ax, ranks, "rank")
    if any(np.nanmax(np.asarray(line.get_ydata()), initial=0) > 0 for line in ax.lines):
        ax.set_yscale("log")
    finish(ax, "eigenvalue (positive ones)")


def ordered_look(index: int, count: int) -> Look:
    """For the values of a numeric axis, from dark to light."""
    return {"color": to_hex(colormaps["viridis"](0.88 * index / max(count - 1, 1))), "linestyle": "-"}


def label_once(axes: Sequence[Axes], legend_title: str | None = None) -> None:
    """Move the labels and the legend that each of these panels has to their figure."""
    if len(axes) == 1:
        if legend := axes[0].get_legend():
            legend.set_title(legend_title or "")
            legend.get_title().set_fontsize("small")
        return
    figure = axes[0].figure
    entries: dict[str, Artist] = {}
    figure.supxlabel(axes[0].get_xlabel(), fontsize="medium")
    figure.supylabel(axes[0].get_ylabel(), fontsize="medium")
    for ax in axes:
        ax.set(xlabel="", ylabel="")
        if legend := ax.get_legend():
            handles, names = ax.get_legend_handles_labels()
            entries |= dict(zip(names, handles, strict=True))
            legend.remove()
    if entries:
        figure.legend(
            entries.values(), entries, title=legend_title, frameon=False, loc="outside right center"
        )
