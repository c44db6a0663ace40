"""Plots of sweeps and of the analysis of text."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...engine.summary import summarize
from .style import COLOURS, DASHES, band, dimension_axis, finish, literal, look


def _lines(result: xr.Dataset, name: str, along: str) -> Iterator[tuple[Any, Any, str, dict[str, Any]]]:
    """Mean, standard error, label and style for each point. Targets differ by dash, the rest by colour."""
    summary = summarize(result[[key for key in result.data_vars if str(key).startswith(("accuracy", name))]])
    mean, error = summary[f"{name}_mean"], summary[f"{name}_se"]
    axes = [axis for axis in mean.dims if axis not in (along, "target")]
    targets = np.atleast_1d(mean["target"].values)
    for (dash, target), (colour, values) in itertools.product(
        enumerate(targets[::-1]), enumerate(itertools.product(*(mean[axis].values for axis in axes)))
    ):
        point = dict(zip(axes, values, strict=True))
        label = ", ".join(
            [
                target,
                *(
                    f"{axis} {value if isinstance(value, str) else f'{value:g}'}"
                    for axis, value in point.items()
                ),
            ]
        )
        point |= {"target": target} if "target" in mean.dims else {}
        style = (
            look(colour)
            if len(targets) == 1
            else {"color": COLOURS[colour % len(COLOURS)], "linestyle": DASHES[dash]}
        )
        yield mean.sel(point), error.sel(point), label, style


def sweep_accuracy(result: xr.Dataset, ax: Axes) -> None:
    for mean, error, label, style in _lines(result, "accuracy", "dim"):
        band(ax, result["dim"], mean, error, label, **style)
    dimension_axis(ax, result["dim"].values)
    finish(ax, f"accuracy, {result.attrs['protocol']} (mean ± standard error)", is_accuracy=True)


def _spectrum_axes(ax: Axes, ranks: Any) -> None:
    dimension_axis(ax, ranks, "rank")
    if any(np.nanmax(line.get_ydata(), initial=0) > 0 for line in ax.lines):
        ax.set_yscale("log")
    finish(ax, "eigenvalue (positive ones)")


def sweep_eigenvalues(result: xr.Dataset, ax: Axes) -> None:
    for mean, error, label, style in _lines(result, "eigenvalues", "rank"):
        band(ax, result["rank"], mean.where(mean > 0), error.where(error < mean), label, **style)
    _spectrum_axes(ax, result["rank"].values)


def text_accuracy(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        for name, suffix, dash in (("correct", "", "-"), ("correct_pruned", ", pairs pruned", "--")):
            if name in result:
                accuracy = result[name].sel(target=target).sum("family") / result["answered"].sum()
                band(
                    ax, result["dim"], accuracy, 0, f"{target}{suffix}", color=COLOURS[index], linestyle=dash
                )
    dimension_axis(ax, result["dim"].values)
    ax.set_title(
        f"{int(result['answered'].sum()):,} of {int(result['total'].sum()):,} questions answerable",
        fontsize="medium",
    )
    finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)


def text_families(result: xr.Dataset, ax: Axes) -> None:
    last = result.isel(target=-1, family=np.flatnonzero(result["answered"]))
    for index, family in enumerate(last["family"].values):
        one = last.isel(family=index)
        band(
            ax,
            last["dim"],
            one["correct"] / one["answered"],
            0,
            f"{literal(family)} ({int(one['answered'])})",
            **look(index),
        )
    dimension_axis(ax, last["dim"].values)
    ax.set_title(f"{last['target'].item()}, by family (questions answered)", fontsize="medium")
    finish(ax, f"accuracy, {result.attrs['protocol']}", is_accuracy=True)


def text_eigenvalues(result: xr.Dataset, ax: Axes) -> None:
    for index, target in enumerate(result["target"].values):
        values = result["eigenvalues"].sel(target=target)
        band(ax, result["rank"], values.where(values > 0), 0, target, **look(index))
    _spectrum_axes(ax, result["rank"].values)
