"""Plots of trained embeddings against the spectral ones."""

import itertools
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..simulation.summary import TRIAL_AXES, statistics
from ..style import Look, dimension_axis, finish, look


def _fits(result: xr.Dataset) -> Iterator[tuple[xr.Dataset, str, Look]]:
    for index, (method, dim) in enumerate(itertools.product(result["method"].values, result["dim"].values)):
        yield (
            result.sel({"method": method, "dim": dim}).isel(step=slice(1, None)),
            f"{method}, K = {dim}",
            look(index),
        )


def gram_error(result: xr.Dataset, ax: Axes) -> None:
    for fit, label, style in _fits(result):
        course = fit["gram_error_course"]
        ax.plot(fit["step"], course.median(TRIAL_AXES), label=label, **style)
        ax.fill_between(
            fit["step"],
            course.min(TRIAL_AXES),
            course.max(TRIAL_AXES),
            color=style["color"],
            alpha=0.2,
            linewidth=0,
        )
    ax.set_yscale("log")
    dimension_axis(ax, result["step"].values, "step")
    finish(ax, "Gram error against spectral (median and range)")


def accuracy(result: xr.Dataset, ax: Axes) -> None:
    summary = statistics(result, "accuracy", "spectral_accuracy")
    names = [*result["method"].values, "spectral"]
    width = 0.8 / len(names)
    for index, name in enumerate(names):
        prefix, row = ("spectral_", 0) if name == "spectral" else ("", index)
        mean, error = (summary[f"{prefix}accuracy_{part}"].isel(method=row) for part in ("mean", "se"))
        places = np.arange(len(mean)) + (index + 0.5) * width - 0.4
        ax.bar(places, mean, width, yerr=error.fillna(0), label=name, color=look(index)["color"])
    ax.set_xticks(range(result.sizes["dim"]), result["dim"].values)
    ax.set_xlabel("dimension K")
    finish(ax, f"accuracy, {result.attrs['protocol']} (mean ± standard error)", is_accuracy=True)


def singular_values(result: xr.Dataset, ax: Axes) -> None:
    fit, label, _ = next(_fits(result))
    ax.plot(
        fit["step"],
        fit["singular_values_course"].isel(realization=0, noise_seed=0),
        color=look(0)["color"],
        linewidth=1,
    )
    ax.set_title(f"{label}, first trial", fontsize="medium")
    dimension_axis(ax, result["step"].values, "step")
    finish(ax, "singular values of the vectors")


FIGURES = {"gram_error": gram_error, "accuracy": accuracy, "singular_values": singular_values}
