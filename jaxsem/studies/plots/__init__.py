"""Datasets in, Matplotlib axes out."""

from collections.abc import Callable
from pathlib import Path

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import one_of, require
from . import cspmi, curves, learning, timings

SIZE = (7.5, 4.2)
_FIGURES: dict[str, dict[str, Callable[[xr.Dataset, Axes], None]]] = {
    "sweep": {"accuracy": curves.sweep_accuracy, "eigenvalues": curves.sweep_eigenvalues},
    "analyze": {
        "accuracy": curves.text_accuracy,
        "families": curves.text_families,
        "eigenvalues": curves.text_eigenvalues,
    },
    "compare": {
        "gram_error": learning.gram_error,
        "accuracy": learning.accuracy,
        "singular_values": learning.singular_values,
    },
    "cspmi": {"variance": cspmi.variance, "distance": cspmi.distance, "frequency": cspmi.frequency},
    "bench": {"timings": timings.timings},
}


def figure_names(result: xr.Dataset) -> list[str]:
    require(result.attrs.get("kind") in _FIGURES, f"Only the results of {', '.join(_FIGURES)} have plots.")
    return list(_FIGURES[result.attrs["kind"]])


def plot(result: xr.Dataset, figure: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw one of a result's plots, on `ax` or on a new pyplot figure.

    Args:
        figure: by default the first. A sweep has "accuracy" and "eigenvalues"; analyze "accuracy",
            "families" and "eigenvalues"; compare "gram_error", "accuracy" and "singular_values"; cspmi
            "variance", "distance" and "frequency"; and bench "timings".
    """
    names = figure_names(result)
    draw = _FIGURES[result.attrs["kind"]][one_of("figure", figure or names[0], names)]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    draw(result, ax)
    return ax


def save_figure(result: xr.Dataset, name: str, path: Path) -> None:
    # A bare Figure needs no display, and leaves the user's pyplot state alone.
    figure = Figure(figsize=SIZE, layout="constrained")
    plot(result, name, figure.add_subplot())
    figure.savefig(path, dpi=130)
