"""Plots of trained embeddings against the spectral ones."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.options import Record
from ..errors import require
from ..io.upgrades import without_unbalanced_measures
from .compare_view import tidy
from .grids import PLACES, finish_grid, laid_out, means, recorded, series
from .layout import Layout, values_at
from .panels import Canvas
from .points import against_axis, heat_map
from .recorded import varied_in
from .style import dimension_axis, finish, literal, look
from .summary import TRIAL_AXES, statistics

# A fit on its way to infinity would leave no room for the others.
LARGEST_ERROR_SHOWN = 1e3


def _grid_axes(result: xr.Dataset) -> list[str]:
    return [str(axis) for axis in result["accuracy"].dims if axis not in TRIAL_AXES]


def gram_error(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap"), "the plot of Gram errors")
    result = without_unbalanced_measures(result)
    # A fit that diverged counts as the worst, so that a median does not improve when it drops out.
    course = result["gram_error_course"].isel(step=slice(1, None))
    course = course.fillna(np.inf).where(course.notnull().any("step") | (result["valid"] == 0))
    data = xr.Dataset(
        {"mean": course.median(TRIAL_AXES), "low": course.min(TRIAL_AXES), "high": course.max(TRIAL_AXES)}
    ).clip(max=LARGEST_ERROR_SHOWN)
    panels, hue = laid_out(data, "step", canvas, recorded(result, canvas, layout))
    for ax, part in panels:
        for curve, legend, style in series(part, hue, "step"):
            ax.plot(data["step"], curve["mean"], label=legend, **style)
            ax.fill_between(
                data["step"], curve["low"], curve["high"], color=style["color"], alpha=0.2, linewidth=0
            )
        ax.set_yscale("log")
        note = f"\nErrors above {LARGEST_ERROR_SHOWN:,.0f}, and fits that diverged, are drawn at that height."
        dimension_axis(ax, result["step"].values, "step" + note * bool((course > LARGEST_ERROR_SHOWN).any()))
        finish(ax, "Gram error (median and range)")
    return finish_grid(panels, hue)


def _shown(result: xr.Dataset, layout: Layout, default: str) -> tuple[xr.Dataset, str]:
    fits, name = tidy(result), layout.value or default
    require(
        name in fits.data_vars, f"value must be one of {', '.join(map(str, fits.data_vars))}; got {name!r}."
    )
    missed = fits[name].isnull().sum([axis for axis in TRIAL_AXES if axis in fits[name].dims])
    return means(fits, name).assign(missed=missed), name


def accuracy(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    if (
        layout.given
        or math.prod(result.sizes[axis] for axis in set(_grid_axes(result)) - {"method", "dim"}) > 1
    ):
        return against_axis(result, *_shown(result, layout, "accuracy"), canvas, layout)
    fits = tidy(result).squeeze([axis for axis in _grid_axes(result) if axis not in ("method", "dim")])
    ax, summary = canvas.single(), statistics(fits, "accuracy", "spectral_accuracy")
    names = [*result["method"].values, "spectral"]
    width = 0.8 / len(names)
    for index, name in enumerate(names):
        kind, row = ("spectral_accuracy", 0) if name == "spectral" else ("accuracy", index)
        mean, error = (summary[f"{kind}_{part}"].isel(method=row) for part in ("mean", "se"))
        places = np.arange(len(mean)) + (index + 0.5) * width - 0.4
        ax.bar(places, mean, width, yerr=error.fillna(0), label=name, color=look(index)["color"])
    ax.set_xticks(range(result.sizes["dim"]), result["dim"].values)
    ax.set_xlabel("dimension K")
    finish(ax, f"accuracy, {result.attrs.get('protocol')} (mean ± standard error)", is_accuracy=True)
    return ax


def singular_values(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((), "the plot of singular values")
    result = without_unbalanced_measures(result)
    first, ax = dict.fromkeys(_grid_axes(result), 0), canvas.single()
    course = (
        result["singular_values_course"].isel(first | dict.fromkeys(TRIAL_AXES, 0)).isel(step=slice(1, None))
    )
    ax.plot(course["step"], course, color=look(0)["color"], linewidth=1)
    named = (literal(f"{axis} {value}") for axis, value in values_at(result, first).items())
    ax.set_title(", ".join([*named, "first trial"]), fontsize="medium")
    dimension_axis(ax, result["step"].values, "step")
    finish(ax, "singular values of the vectors")
    return ax


def matches(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    return against_axis(result, *_shown(result, layout, "matches"), canvas, layout)


def heatmap(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    return heat_map(*_shown(result, layout, "matches"), canvas, layout)


FIGURES = {each.__name__: each for each in (gram_error, accuracy, singular_values, matches, heatmap)}


def saved(options: Record) -> list[str]:
    spanned = sum(len(values) > 1 for values in varied_in(options).values())
    wanted = {"matches": spanned > 0, "heatmap": spanned > 1}
    return [name for name in FIGURES if wanted.get(name, True)]
