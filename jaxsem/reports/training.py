"""Makes the tables and plots of one `Training`, and draws when `compare`'s fits learn each mode."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import xarray as xr

from ..errors import require, require_type
from ..summaries.recorded import TRIAL_AXES
from .canvas import COLOURS, SHARE_LIMITS, Canvas, line_style, literal, shade
from .layout import spread
from .tables import Parts, labels, table

if TYPE_CHECKING:
    from ..training.trainer import Training

Shown: TypeAlias = "xr.Dataset | Training"
MOST_ROWS = 10
MOST_VALUES = 4
MOST_MODES = 12


def as_result(result: Shown) -> xr.Dataset:
    """Return a `Training` as a dataset, and a dataset as it is."""
    if not hasattr(result, "steps_taken"):
        require_type(result, xr.Dataset, "the dataset that a jaxsem study returned.")
    if isinstance(result, xr.Dataset):
        return result
    fit = {name: np.asarray(vars(result)[name]) for name in ("step", "loss", "singular_values")}
    require(fit["loss"].ndim == 1, "This holds several fits. Take one: jax.tree.map(lambda x: x[0], fits).")
    variables = {"loss": ("step", fit["loss"]), "singular_values": (("step", "rank"), fit["singular_values"])}
    axes = {"step": fit["step"], "rank": 1 + np.arange(fit["singular_values"].shape[1])}
    ending = {name: int(vars(result)[name]) for name in ("steps_taken", "converged", "valid")}
    return xr.Dataset(variables, axes, ending | {"kind": "training"})


def tables(result: xr.Dataset) -> Parts:
    shown = result.isel(step=spread(result.sizes["step"], MOST_ROWS), rank=slice(MOST_VALUES))
    numbers = np.column_stack([shown["step"], shown["loss"], shown["singular_values"]])
    rows = ([int(step), *map("{:.5g}".format, row)] for step, *row in numbers)
    yield table(["step", "loss", *(f"singular\nvalue {rank}" for rank in shown["rank"].values)], rows)
    ending = "converged" if result.converged else "was not found to have converged"
    yield f"After {result.steps_taken:,} steps, the fit {ending if result.valid else 'diverged'}."


def singular_values(result: xr.Dataset, canvas: Canvas) -> None:
    ax = canvas.single(result["step"], xlabel="step", ylabel="singular values of the vectors")
    later = result.sel(step=slice(1, None))
    ax.plot(later["step"], later["singular_values"], color=COLOURS[0], linewidth=1)


def loss(result: xr.Dataset, canvas: Canvas) -> None:
    later = result.sel(step=slice(1, None))
    canvas.single(result["step"], xlabel="step", ylabel="loss").plot(
        later["step"], later["loss"], **line_style(0)
    )


FIGURES = {"singular_values": singular_values, "loss": loss}


def learning(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the first trial at the first point that has a prediction. Each start has its own curves."""
    canvas.layout.only((), "the plot of learning")
    require("learned_step" in result, "This plot needs learned_step, which a new run of compare gives.")
    has_prediction = result["predicted_step"].notnull().any("rank")
    place = np.unravel_index(has_prediction.values.argmax(), has_prediction.shape)
    places = dict(zip(has_prediction.dims, place, strict=True))
    fit = result.isel(places).isel(step=slice(1, None))
    shown = [("modes", "rank", "weight over the eigenvalue"), ("attribute_accuracy", "attribute", "accuracy")]
    shown = [entry for entry in shown if f"{entry[0]}_course" in fit]
    size = (7.5, 1 + 2.6 * len(shown))
    canvas.has_legend_in_each_panel = True
    panels = canvas.grid(len(shown), 1, fit["step"], size, False, xlabel="step", ylim=SHARE_LIMITS)
    for ax, (name, axis, ylabel) in zip(panels, shown, strict=True):
        curves = fit[f"{name}_course"].dropna(axis, how="all").isel({axis: slice(MOST_MODES)})
        for index, number in enumerate(curves[axis].values):
            colour = shade(index, curves.sizes[axis])
            named = f"{axis.replace('rank', 'mode')} {number}"
            ax.plot(fit["step"], curves.sel({axis: number}), color=colour, linewidth=2, label=named)
        ax.set_ylabel(ylabel)
    if has_prediction.any():
        predicted = fit["predicted_modes_course"].isel(rank=slice(MOST_MODES))
        panels[0].plot(fit["step"], predicted, ":", color="black", linewidth=1.2)[0].set_label("theory")
    where = [axis for axis in has_prediction.dims if axis != TRIAL_AXES[1]]
    title = [f"{axis} {labels(result[axis].values.tolist())[places[axis]]}" for axis in where]
    panels[0].set_title(", ".join(map(literal, title)))
