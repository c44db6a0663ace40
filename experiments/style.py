"""Holds the style, the axes and the curves that the figures share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from cycler import cycler
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

Made = tuple[Figure, xr.Dataset]
TRIALS = ("realization", "noise_seed")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
THEORY: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1.3, "zorder": 5}
# The widths are in inches. A page scales a picture to fit, so a wider one would have smaller letters.
WIDE = 8.4
NARROW = 7.0
STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10,
    "legend.fontsize": 9,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=COLOURS),
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}


def panels(columns: int = 1, rows: int = 1, height: float = 3.5, **layout: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(WIDE if columns > 1 else NARROW, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **layout)


def save_png(figure: Figure, path: Path, pixels: int) -> None:
    """Save the figure with 256 colours, which takes a third of the space."""
    figure.savefig(path, dpi=pixels / figure.get_figwidth())
    figure.set_layout_engine(None)  # Finding the layout takes longer than drawing, and a PDF can reuse it.
    picture = Image.open(path).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def shades(count: int) -> Any:
    """Return the colours of an ordered series."""
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def band(ax: Any, values: xr.DataArray, x: Any = "dim", over: Any = TRIALS, **style: Any) -> None:
    """Draw the mean, and shade its 95% interval by Student's t, cut to the range of the values.

    The values along `over` must be independent, so a sweep may have several realizations or several noise
    seeds, but not both.
    """
    x = values[x] if isinstance(x, str) else x
    mean = values.mean(over).values
    freedom = np.maximum(values.count(over).values - 1, 1)
    variance = ((values - values.mean(over)) ** 2).mean(over).values
    standard_error = np.sqrt(variance / freedom)
    half_width = stats.t.ppf(0.975, freedom) * standard_error
    low = np.maximum(mean - half_width, values.min(over).values)
    high = np.minimum(mean + half_width, values.max(over).values)
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def mark_dimension(ax: Any, dim: int, label: str = "$K = d$") -> None:
    """Draw a grey vertical line behind the curves, with an entry in the legend."""
    ax.axvline(dim, color="0.6", linewidth=1, zorder=0, label=label)


def accuracy_axes(ax: Any, title: str, xlabel: str = "embedding dimension $K$") -> None:
    ax.set(xscale="log", ylim=(-0.03, 1.03), xlabel=xlabel, ylabel="analogy accuracy", title=title)
    ax.xaxis.set_major_formatter("{x:,g}")


def legend(ax: Any, **layout: Any) -> None:
    """Put the legend where it covers no data: beside a single panel, and below several."""
    if ax.figure.get_figwidth() == NARROW:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), **layout)
    else:
        handles, labels = ax.get_legend_handles_labels()
        layout.setdefault("ncols", len(labels))
        ax.figure.legend(handles, labels, loc="outside lower center", **layout)


def panel_legend(ax: Any, columns: int) -> None:
    """Put a legend below one panel, for figures whose panels show different series."""
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, handlelength=1.4, columnspacing=1.2
    )


def exact_pmi_curve(ax: Any, dims: Any, d: int, label: str | None = "theory") -> None:
    ax.plot(dims, 2.0 ** np.minimum(np.asarray(dims) - d, 0), label=label, **THEORY)


def as_text(label: Any) -> str:
    return str(label).replace("$", r"\$")


def family_panels(curves: Mapping[str, xr.DataArray], answered: xr.DataArray) -> Figure:
    """Draw a panel for each family, with a curve for each of these counts of right answers."""
    families = answered["family"].values[answered.values > 0]
    rows = -(-len(families) // 4)
    figure, axes = panels(4, rows, 0.8 + 1.6 * rows, sharey=True)
    for ax, family in zip(axes.flat, families, strict=False):
        asked = int(answered.sel(family=family))
        for (label, correct), dash in zip(curves.items(), ("-", "--", ":"), strict=False):
            ax.plot(correct["dim"], correct.sel(family=family) / asked, dash, label=label)
        accuracy_axes(ax, "")
        ax.set(xlabel="", ylabel="", yticks=[0, 0.5, 1])
        ax.minorticks_off()
        ax.set_title(as_text(family), fontsize=9, loc="left")
        ax.text(0.04, 0.88, f"{asked:,} questions", transform=ax.transAxes, fontsize=8, color=COLOURS[-1])
    for ax in axes.flat[len(families) :]:
        ax.remove()
    figure.supxlabel("embedding dimension $K$", fontsize=10)
    figure.supylabel("analogy accuracy", fontsize=10)
    figure.legend(handles=axes.flat[0].lines, loc="outside upper center", ncols=len(curves), fontsize=10)
    return figure


def interval_bars(estimate: Any, low: Any, high: Any) -> np.ndarray:
    """Return the distances from the estimate to the ends of its interval, as `errorbar` takes them."""
    return np.nan_to_num(np.maximum([estimate - low, high - estimate], 0))


def overall(result: xr.Dataset, name: str = "correct") -> xr.DataArray:
    return result[name].sum("family") / result["answered"].sum()
