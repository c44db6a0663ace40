"""Repeats the table and plots of Ethayarajh et al.: csPMI by family, against accuracy and distance."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..run import Run
from ..style import COLOURS, WIDE, Made, as_text, interval_bars


def _correlation(result: xr.Dataset, name: str) -> str:
    r, low, high = result[name].values
    return f"$r = {r:.2f}$ (${low:.2f}$ to ${high:.2f}$)\nreported: ${float(result[f'reported_{name}']):g}$"


def _table(axes: Any, ranked: xr.Dataset) -> None:
    names = list(map(as_text, ranked["family"].values))
    columns = {"cspmi_mean": "mean csPMI", "cspmi_variance": "variance of csPMI", "accuracy": "accuracy"}
    for ax, (name, title) in zip(axes, columns.items(), strict=True):
        values = ranked[name].values.T
        ax.errorbar(values[0], names, xerr=interval_bars(*values), fmt="o", elinewidth=1, label="measured")
        ax.set_title(title)
        ax.grid(axis="y", color="0.92")
    axes[0].plot(ranked["reported_cspmi_mean"], names, "x", color="black", label="reported")
    axes[0].legend(loc="upper left", handletextpad=0.1, borderaxespad=0)
    axes[0].locator_params("x", nbins=4, integer=True)
    axes[1].set_xscale("log")
    axes[1].xaxis.set_major_formatter("{x:g}")
    axes[2].set_xlim(0, 1)


def _plots(axes: Any, result: xr.Dataset) -> None:
    variance, distance, frequency = axes
    variance.plot(result["cspmi_variance"][:, 0], result["accuracy"][:, 0], "o")
    variance.set(xlabel="a family's variance of csPMI", ylabel="its accuracy", xlim=(0, None), ylim=(0, 1))
    variance.set_title(_correlation(result, "variance_accuracy_r"))

    squares = result["pair_squared_distance"].values
    distance.plot(squares, -result["pair_cspmi"], ".", markersize=2, alpha=0.3, mew=0, rasterized=True)
    ends = np.array([squares.min(), squares.max()])
    slope, offset = (float(result[f"distance_{name}"][0]) for name in ("lambda", "alpha"))
    distance.plot(ends, slope * ends - offset, color=COLOURS[1])
    distance.set(xlabel="a pair's squared distance", ylabel="its −csPMI")
    distance.set_title(_correlation(result, "distance_r"))

    values = result["frequency_accuracy"].values.T
    fifths = 1 + np.arange(values.shape[1])
    frequency.errorbar(fifths, values[0], interval_bars(*values), fmt="o-", elinewidth=1)
    frequency.set(xticks=fifths, xlabel="fifth, from rare to frequent", ylabel="accuracy", ylim=(0, 1))
    frequency.set_title("questions by how often\ntheir rarer pair occurs")


def make(run: Run) -> Made:
    result = run.cspmi
    figure = Figure(figsize=(WIDE, 7), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=(4, 3), hspace=0.04).flat
    _table(top.subplots(1, 3, sharey=True), result.isel(family=np.argsort(result["cspmi_mean"].values[:, 0])))
    _plots(bottom.subplots(1, 3), result)
    return figure, result
