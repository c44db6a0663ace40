"""The plots of `sweep`."""

import itertools
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..simulation.summary import statistics
from ..style import COLOURS, DASHES, Look, band, dimension_axis, finish, look, spectrum_axes
from ..tables import label


def _lines(
    result: xr.Dataset, name: str, along: str
) -> Iterator[tuple[xr.DataArray, xr.DataArray, str, Look]]:
    """Mean, standard error, label and style for each point. Targets differ by dash, the rest by colour."""
    summary = statistics(result, name)
    mean, error = summary[f"{name}_mean"], summary[f"{name}_se"]
    axes = [axis for axis in mean.dims if axis not in (along, "target")]
    targets = np.atleast_1d(mean["target"].values)
    for (dash, target), (colour, values) in itertools.product(
        enumerate(targets[::-1]), enumerate(itertools.product(*(mean[axis].values for axis in axes)))
    ):
        point = dict(zip(axes, values, strict=True))
        legend = ", ".join([target, *(f"{axis} {label(value)}" for axis, value in point.items())])
        point |= {"target": target} if "target" in mean.dims else {}
        style = (
            look(colour)
            if len(targets) == 1
            else Look(color=COLOURS[colour % len(COLOURS)], linestyle=DASHES[dash])
        )
        yield mean.sel(point), error.sel(point), legend, style


def accuracy(result: xr.Dataset, ax: Axes) -> None:
    for mean, error, legend, style in _lines(result, "accuracy", "dim"):
        band(ax, result["dim"], mean, error, legend, **style)
    dimension_axis(ax, result["dim"].values)
    finish(ax, f"accuracy, {result.attrs['protocol']} (mean ± standard error)", is_accuracy=True)


def eigenvalues(result: xr.Dataset, ax: Axes) -> None:
    for mean, error, legend, style in _lines(result, "eigenvalues", "rank"):
        band(ax, result["rank"], mean.where(mean > 0), error.where(error < mean), legend, **style)
    spectrum_axes(ax, result["rank"].values)


FIGURES = {"accuracy": accuracy, "eigenvalues": eigenvalues}
