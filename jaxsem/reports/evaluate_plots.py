"""The plots of `evaluate`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.options import Record
from ..errors import require
from .evaluate_view import baselines, similarities
from .families import accuracy, bounded, overall
from .family_plots import (
    MOST_ROWS,
    bounded_curve,
    dot_rows,
    family_curves,
    overall_curves,
    say_if_cut,
    shown_rows,
)
from .panels import Canvas
from .style import COLOURS, band, dimension_axis, finish, literal, look, spectrum_axes


def _by_family(result: xr.Dataset, canvas: Canvas) -> Axes:
    names, rows = zip(*shown_rows(result), strict=True)
    series = {result.protocol: np.array([bounded(accuracy(row), row, "accuracy") for row in rows])}
    series |= {
        title: np.array([accuracy(row, name) for row in rows]) for name, title in baselines(result).items()
    }
    ax = dot_rows(canvas, names, series, "accuracy, with its 95% interval")
    ax.set_xlim(-0.02, 1.02)
    ax.set_title("By family (questions answered/all)", fontsize="medium")
    say_if_cut(ax, MOST_ROWS, result["answered"])
    return ax


def accuracies(result: xr.Dataset, canvas: Canvas) -> Axes:
    if result.sizes.get("dim", 1) == 1:
        return _by_family(result.isel(dim=0, missing_dims="ignore"), canvas)
    ax, total, dims = canvas.single(), overall(result), result["dim"].values
    bounded_curve(
        ax, dims, bounded(accuracy(total), total, "accuracy"), "all, with its 95% interval", look(0)
    )
    further = baselines(result) | ({"echoed": "own word nearest"} if "echoed" in result else {})
    for index, (name, title) in enumerate(further.items(), 1):
        band(ax, dims, accuracy(total, name), 0, title, color=COLOURS[index], linestyle="--")
    overall_curves(result, ax)
    dimension_axis(ax, dims)
    finish(ax, f"accuracy, {result.protocol}", is_accuracy=True)
    return ax


def families(result: xr.Dataset, canvas: Canvas) -> Axes:
    return family_curves(result, canvas, "") if "dim" in result.dims else _by_family(result, canvas)


def eigenvalues(result: xr.Dataset, canvas: Canvas) -> Axes:
    require(
        "eigenvalues" in result, "This result has no eigenvalues. They come with dims, in the order variance."
    )
    ax, values = canvas.single(), result["eigenvalues"]
    band(ax, result["rank"], values.where(values > 0), 0, None, **look(0))
    ax.set_title("The Gram matrix of the centred vectors", fontsize="medium")
    spectrum_axes(ax, result["rank"].values)
    return ax


def similarity(result: xr.Dataset, canvas: Canvas) -> Axes:
    require("rho" in result, "This result has no word similarity. Give evaluate a file for similarity.")
    rows = {f"{literal(name)} ({known} pairs)": rho for name, known, rho in similarities(result)}
    label = "Spearman's ρ, with its 95% interval"
    if "dim" not in result.dims:
        return dot_rows(canvas, list(rows), {"": list(rows.values())}, label)
    ax = canvas.single()
    for index, (name, rho) in enumerate(rows.items()):
        bounded_curve(ax, result["dim"], rho, name, look(index))
    dimension_axis(ax, result["dim"].values)
    finish(ax, label)
    return ax


FIGURES = {"accuracy": accuracies, "families": families, "eigenvalues": eigenvalues, "similarity": similarity}


def saved(options: Record) -> list[str]:
    needs = {
        "families": options["dims"],
        "eigenvalues": options["order"] == "variance",
        "similarity": options["similarity"],
    }
    return [name for name in FIGURES if needs.get(name, True)]
