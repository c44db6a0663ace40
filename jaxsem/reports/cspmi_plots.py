"""Plots of the csPMI analysis."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..io.upgrades import without_narrow_intervals
from .panels import on_one_panel
from .style import COLOURS, finish, literal, look
from .tables import interval

MARKERS = "os^D"


def _error_bars(values: np.ndarray) -> np.ndarray:
    estimate, low, high = np.atleast_2d(values).T
    return np.nan_to_num(np.maximum([estimate - low, high - estimate], 0))


def _correlation(values: xr.DataArray, reported: xr.DataArray) -> str:
    ours = f"r = {interval(values)}" if np.isfinite(values[0]) else "r is undefined"
    return f"{ours}; Ethayarajh et al.: {float(reported):g}"


@on_one_panel
def variance(result: xr.Dataset, ax: Axes) -> None:
    result = without_narrow_intervals(result)
    for index, family in enumerate(result["family"].values):
        x, y = (result[name].values[index].round(12) for name in ("cspmi_variance", "accuracy"))
        if np.isfinite(x[0]):
            marker = MARKERS[index // len(COLOURS) % len(MARKERS)]
            ax.errorbar(
                x[0],
                y[0],
                _error_bars(y),
                _error_bars(x),
                marker,
                color=look(index)["color"],
                elinewidth=0.7,
                label=literal(family),
            )
    ax.set_title(
        _correlation(result["variance_accuracy_r"], result["reported_variance_accuracy_r"]), fontsize="medium"
    )
    # On a plain axis, the long interval of one small family would squeeze all the others together.
    variances = result["cspmi_variance"].values.round(12)
    if np.isfinite(variances).any() and not (variances <= 0).any():
        ax.set_xscale("log")
    ax.set_xlabel("variance of csPMI within the family")
    finish(ax, "accuracy (95% intervals)", is_accuracy=True)


@on_one_panel
def distance(result: xr.Dataset, ax: Axes) -> None:
    result = without_narrow_intervals(result)
    distances = result["pair_squared_distance"].values
    ax.scatter(
        distances, -result["pair_cspmi"], s=3, alpha=0.25, color=COLOURS[0], linewidths=0, rasterized=True
    )
    slope, alpha = (float(result[f"distance_{name}"][0]) for name in ("lambda", "alpha"))
    if np.isfinite(slope):
        ends = np.array([distances.min(), distances.max()])
        ax.plot(
            ends,
            slope * ends - alpha,
            color=COLOURS[1],
            linewidth=1,
            label=f"λ = {slope:.3g}\nα = {alpha:.3g}",
        )
    ax.set_title(_correlation(result["distance_r"], result["reported_distance_r"]), fontsize="medium")
    ax.set_xlabel("squared distance ‖x − y‖²")
    finish(ax, "−csPMI(x, y)")


@on_one_panel
def frequency(result: xr.Dataset, ax: Axes) -> None:
    values = without_narrow_intervals(result)["frequency_accuracy"].values
    ax.errorbar(range(len(values)), values[:, 0], _error_bars(values), fmt="o-", color=COLOURS[0], capsize=3)
    spans = zip(result["frequency_least"].values, result["frequency_most"].values, strict=True)
    ax.set_xticks(
        range(len(values)), [f"{least:.2g} to\n{most:.2g}" for least, most in spans], fontsize="small"
    )
    ax.set_xlabel("probability of the question's rarer pair")
    finish(ax, "accuracy (95% intervals)", is_accuracy=True)


FIGURES = {"variance": variance, "distance": distance, "frequency": frequency}
