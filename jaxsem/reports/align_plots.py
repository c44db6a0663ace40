"""The plots of `align`."""

import xarray as xr
from matplotlib.axes import Axes

from ..io.results import recorded_options
from .align_view import difference, side_names
from .families import accuracy, coverage, overall
from .family_plots import MOST_ROWS, bounded_curve, dot_rows, say_if_cut, shown_rows
from .panels import Canvas, notice
from .style import band, dimension_axis, finish, literal, look

NO_QUESTIONS = "The shared words answer none of the questions."


def _names(result: xr.Dataset) -> list[str]:
    return list(map(literal, side_names(recorded_options(result))))


def agreement(result: xr.Dataset, canvas: Canvas) -> Axes:
    ax, dims, (first, second) = canvas.single(), result["dim"].values, _names(result)
    curves = {
        f"variance of {first}\nthat {second} explains": result["explained"][0],
        f"variance of {second}\nthat {first} explains": result["explained"][1],
        "CKA": result["cka"],
        "Procrustes error": result["procrustes_error"],
    }
    for index, (label, values) in enumerate(curves.items()):
        band(ax, dims, values, 0, label, **look(index))
    dimension_axis(ax, dims)
    ax.set_title(f"{int(result['shared']):,} shared words", fontsize="medium")
    finish(ax, "share", is_accuracy=True)
    return ax


def accuracies(result: xr.Dataset, canvas: Canvas) -> Axes:
    if "correct" not in result:
        return notice(canvas, NO_QUESTIONS)
    ax, dims, total = canvas.single(), result["dim"].values, overall(result)
    for index, name in enumerate(_names(result)):
        band(ax, dims, accuracy(total)[index], 0, name, **look(index))
    bounded_curve(ax, dims, difference(total), "their difference,\nwith its 95% interval", look(6))
    dimension_axis(ax, dims)
    ax.set_title(f"Questions answered/all: {coverage(total)}", fontsize="medium")
    finish(ax, f"accuracy, {result.protocol}")
    return ax


def families(result: xr.Dataset, canvas: Canvas) -> Axes:
    if "correct" not in result:
        return notice(canvas, NO_QUESTIONS)
    (first, second), last = _names(result), result.isel(dim=-1)
    names, rows = zip(*shown_rows(last), strict=True)
    label = f"accuracy of {first} less that of {second}, with its paired 95% interval"
    ax = dot_rows(canvas, names, {"": list(map(difference, rows))}, label)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_title(f"K = {int(last['dim'])}, {result.protocol} (questions answered/all)", fontsize="medium")
    say_if_cut(ax, MOST_ROWS, result["answered"])
    return ax


FIGURES = {"agreement": agreement, "accuracy": accuracies, "families": families}
