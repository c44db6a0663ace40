"""Finds where the theory applies to a sweep, and each point's strengths, so that plots can show it."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

import jax
import numpy as np
import pandas as pd
import xarray as xr
from jax.typing import ArrayLike

from ..models.priors import as_prior
from ..montecarlo.programs import realization_key
from ..montecarlo.table import STOPPED_AT
from ..simulation.axes import PRIOR_PARTS
from ..simulation.ensemble import Ensemble
from ..simulation.sobol import SobolPrior
from ..summaries.means import means
from ..summaries.recorded import (
    STORED_STRENGTHS,
    along,
    held_realizations,
    option_values,
    options_as,
    varied_axes,
)
from ..system.runtime import fixed_generator
from .canvas import is_isolated
from .layout import axes_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DRAWN_AT_ONCE = 4096
# What the theory assumes. An option that had no effect is None.
ASSUMED = {
    "asymmetry": 1,
    "epsilon": 0,
    "keep": 1,
    "merge": 0,
    "protocol": "nearest",
    "order": "value",
    "prune_attribute": None,
    "perturb": None,
}


@dataclasses.dataclass(frozen=True)
class PredictionOptions:
    attributes: Sequence[int]
    dims: Sequence[int] | Literal["all"]
    strengths: str | Sequence[float] | None
    sampler: str
    seed: int
    summary_only: bool

    @property
    def has_own_prior(self) -> bool:
        return str(self.strengths).startswith("<")


def accuracy_with_strengths(result: xr.Dataset) -> xr.Dataset:
    """Return the `means` of the accuracy, with the result's options and any stored strengths as `drawn`."""
    data = means(result, "accuracy").assign_attrs(result.attrs)
    for stored in STORED_STRENGTHS & set(result.data_vars):
        data["drawn"] = result[stored]
    return data


def has_strengths(data: xr.Dataset) -> bool:
    """Return whether the strengths were stored, or can be drawn again."""
    return "drawn" in data or not options_as(PredictionOptions, data).has_own_prior


def places_of(rows: pd.DataFrame, *skipped: str) -> dict[str, int]:
    """Return where one curve's rows of a tidy frame lie on each axis, but for the `skipped` ones."""
    return {axis: rows[axis].cat.codes.iloc[0] for axis in axes_of(rows) if axis not in skipped}


def values_at(point: xr.Dataset, name: str) -> Sequence[object]:
    """Return an option's value at a point, or all that it had in the study if the point has no such label."""
    return [point[name].item()] if name in point.coords else option_values(point, name)


def meets(point: xr.Dataset, **more: object) -> bool:
    """Return whether a point's options are as the theory assumes, and as in `more`."""
    assumptions = (ASSUMED | more).items()
    return all(value in (None, assumed) for name, assumed in assumptions for value in values_at(point, name))


@fixed_generator()
def strengths_at(point: xr.Dataset, d: int) -> np.ndarray:
    """Return the strengths of the point's realizations. A summary lacks them, so they are drawn again."""
    stop = point[STOPPED_AT].item() if STOPPED_AT in point.coords else np.inf
    if "drawn" in point:
        drawn = np.atleast_2d(point["drawn"].transpose(..., "attribute").values)
        has_run = np.atleast_1d(point["realization"] < stop) if "realization" in point.coords else slice(None)
        return drawn[has_run, :d]
    options = options_as(PredictionOptions, point)
    varied = {name: along(point, name).item() for name in varied_axes(point)}
    parts = {name.removeprefix("strengths_"): varied[name] for name in varied if name in PRIOR_PARTS}
    prior = dataclasses.replace(as_prior("strengths", varied.get("strengths", options.strengths)), **parts)  # type: ignore[type-var]
    if options.sampler == "sobol":
        prior = SobolPrior(prior, True)  # type: ignore[arg-type]
    held = held_realizations(point)
    numbers = np.arange(held.start, min(held.stop, stop), dtype=np.int32)
    ensemble = Ensemble(attributes=d, strengths=prior)

    def draw(number: ArrayLike) -> jax.Array:
        key = realization_key(options.seed, number)
        return vars(ensemble.draw(key, dtype=np.float32))["strengths"]

    blocks = np.split(numbers, range(DRAWN_AT_ONCE, len(numbers), DRAWN_AT_ONCE))
    return np.concatenate([jax.vmap(draw)(block) for block in blocks])


def representatives(strengths: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct rows of strengths, and the share of all realizations that each stands for.

    More than `most` are thinned evenly in the order of their weakest strength, which decides most of a curve.
    """
    ordered = strengths[np.argsort(strengths.min(1))]
    kept = min(len(ordered), most)
    middles = (2 * np.arange(kept) + 1) * len(ordered) // (2 * kept)
    rows, counts = np.unique(ordered[middles], axis=0, return_counts=True)
    return rows, counts / kept


def draw_predictions(curves: Iterable[tuple["Axes", np.ndarray, np.ndarray]]) -> None:
    """Draw each prediction's x and y as a dotted line on its panel, with one entry in the legend for all."""
    for index, (ax, x, y) in enumerate(curves):
        is_marked = is_isolated(y)
        marker = "x" if is_marked.any() else None
        label = None if index else "theory"
        ax.plot(x, y, ":", color="black", linewidth=1, marker=marker, markevery=is_marked, label=label)
