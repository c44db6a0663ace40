"""Axes and curves fit for a paper."""

from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from cycler import cycler
from matplotlib.figure import Figure

Made = tuple[Figure, xr.Dataset]
TRIALS = ("realization", "noise_seed")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
THEORY: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1.3, "zorder": 5}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=COLOURS),
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
}


def panels(count: int = 1, width: float = 4.2) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * count, 3.2), layout="constrained")
    return figure, figure.subplots(1, count)


def shades(count: int) -> Any:
    """Colours for an ordered series."""
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def band(ax: Any, values: xr.DataArray, x: Any = "dim", over: Any = TRIALS, **style: Any) -> None:
    """The mean, shaded by one standard deviation, as in the paper."""
    x = values[x] if isinstance(x, str) else x
    mean, spread = values.mean(over), values.std(over)
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.18, linewidth=0)


def accuracy_axes(
    ax: Any, title: str, xlabel: str = "embedding dimension $K$", legend: str = "inside"
) -> None:
    ax.set(xscale="log", ylim=(-0.03, 1.03), xlabel=xlabel, ylabel="analogy accuracy", title=title)
    if legend == "inside":
        ax.legend()
    elif legend == "beside":
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def exact_pmi_curve(ax: Any, dims: Any, d: int, label: str | None = "theory") -> None:
    ax.plot(dims, 2.0 ** np.minimum(np.asarray(dims) - d, 0), label=label, **THEORY)


def as_text(label: Any) -> str:
    return str(label).replace("$", r"\$")


def family_curves(ax: Any, correct: xr.DataArray, answered: xr.DataArray) -> None:
    for family in answered["family"].values[answered.values > 0]:
        ax.plot(correct["dim"], (correct / answered).sel(family=family), linewidth=1, label=as_text(family))


def overall(result: xr.Dataset, name: str = "correct") -> xr.DataArray:
    return result[name].sum("family") / result["answered"].sum()
