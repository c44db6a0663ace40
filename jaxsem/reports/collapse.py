"""The plot that lays the curves of a noisy sweep over each other, and over the theory."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Literal

import jax
import numpy as np
import xarray as xr
from jax.typing import ArrayLike

from ..errors import require
from ..models.noisy import predicted_accuracy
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
from .captions import accuracy_label
from .layout import axes_of, tidy
from .plots import (
    CURVE_ROLES,
    SHARE_LIMITS,
    Canvas,
    curve,
)

# The theory takes far longer than a trial, so it is computed for at most so many realizations and dimensions.
MOST_REALIZATIONS = 1024
MOST_DIMS = 32
DRAWN_AT_ONCE = 4096
RESCALED = r"$(K - d)\,\sigma\,/\,(\bar\gamma\,2^{d/2})$, where $\bar\gamma$ is the mean of artanh $s$"
# What the theory assumes. An option that had no effect is None.
ASSUMED = {
    "asymmetry": 1,
    "epsilon": 0,
    "keep": 1,
    "merge": 0,
    "protocol": "nearest",
    "order": "value",
    "pairs": None,
    "prune_attribute": None,
    "perturb": None,
}


@dataclasses.dataclass(frozen=True)
class CollapseOptions:
    attributes: Sequence[int]
    dims: Sequence[int] | Literal["all"]
    strengths: str | Sequence[float] | None
    sampler: str
    seed: int
    summary_only: bool

    @property
    def has_own_prior(self) -> bool:
        return str(self.strengths).startswith("<")


def can_collapse(study: xr.Dataset) -> bool:
    """Return whether a study will have a noisy PMI of the binary model, past d and with known strengths."""
    options = options_as(CollapseOptions, study)
    return (
        "binary" in option_values(study, "model")
        and "pmi" in option_values(study, "target")
        and any(option_values(study, "noise"))
        and (options.dims == "all" or max(options.dims) > min(options.attributes))
        and not (options.summary_only and options.has_own_prior)
    )


@fixed_generator()
def _strengths(point: xr.Dataset, d: int) -> np.ndarray:
    """Return those of the point's realizations. A summary has not kept them, so they are drawn again."""
    stop = point[STOPPED_AT].item() if STOPPED_AT in point.coords else np.inf
    if "drawn" in point:
        drawn = np.atleast_2d(point["drawn"].transpose(..., "attribute").values)
        return drawn[np.atleast_1d(point["realization"] < stop), :d]
    options = options_as(CollapseOptions, point)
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


def _representatives(strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct rows of strengths, and the share of all realizations that each stands for.

    Too many are thinned evenly in the order of their weakest strength, which decides most of a curve.
    """
    ordered = strengths[np.argsort(strengths.min(1))]
    kept = min(len(ordered), MOST_REALIZATIONS)
    middles = (2 * np.arange(kept) + 1) * len(ordered) // (2 * kept)
    rows, counts = np.unique(ordered[middles], axis=0, return_counts=True)
    return rows, counts / kept


def _theory_applies(point: xr.Dataset) -> bool:
    def values(name: str) -> Sequence[object]:
        return [point[name].item()] if name in point.coords else option_values(point, name)

    return all(value in (None, assumed) for name, assumed in ASSUMED.items() for value in values(name))


@partial(jax.jit, static_argnums=2)
def _predicted(strengths: jax.Array, noise: jax.Array, dims: tuple[int, ...]) -> jax.Array:
    return jax.lax.map(lambda each: predicted_accuracy(each, noise, dims), strengths)


def collapse(result: xr.Dataset, canvas: Canvas) -> None:
    """Accuracy against the dimension in units of the predicted breakdown, with the theory's curves."""
    canvas.layout.only(CURVE_ROLES, "a collapse")
    data = means(result, "accuracy").assign_attrs(result.attrs)
    for stored in STORED_STRENGTHS & set(result.data_vars):
        data["drawn"] = result[stored]
    has_strengths = "drawn" in data or not options_as(CollapseOptions, result).has_own_prior
    applies = has_strengths and bool(data["dim"].max() > along(data, "attributes").min())
    for name, wanted in (("model", ["binary"]), ("target", ["pmi"]), ("noise", None)):
        is_kept = along(data, name).isin(wanted) if wanted else along(data, name) > 0
        applies &= bool(is_kept.any())
        data = data.isel({name: is_kept.values}) if is_kept.ndim else data
    require(
        applies,
        "A collapse needs a study of the binary model with the target pmi, noise, and dimensions above "
        "d. With a prior of your own, it also needs the trials, which summary_only does not keep.",
    )

    frame, theories = tidy(data[[".mean", ".se"]]), []
    settings = {"xscale": "log", "xlabel": RESCALED, "ylabel": accuracy_label(result), "ylim": SHARE_LIMITS}
    for ax, rows, style in canvas.curves(frame, "dim", None, **settings):
        point = data.isel({axis: rows[axis].cat.codes.iloc[0] for axis in axes_of(frame) if axis != "dim"})
        d, noise = int(along(point, "attributes")), float(along(point, "noise"))
        point, strengths = point.sel(dim=slice(d + 1, 2**d)), _strengths(point, d)
        dims, unit = point["dim"].values, np.arctanh(strengths).mean() * 2 ** (d / 2) / noise
        if not (len(dims) and unit):
            continue
        mean, error = point[".mean"], point[".se"]
        curve(ax, (dims - d) / unit, mean, mean - error, mean + error, **style)
        if _theory_applies(point):
            some = np.unique(d + np.geomspace(dims[0] - d, dims[-1] - d, MOST_DIMS).round().astype(int))
            distinct, shares = _representatives(strengths)
            predicted = shares @ np.asarray(_predicted(distinct, noise, tuple(some.tolist())))
            if np.isfinite(predicted).any():
                theories.append((ax, (some - d) / unit, predicted))
    for index, (ax, x, y) in enumerate(theories):
        ax.plot(x, y, ":", color="black", linewidth=1, label=None if index else "theory")
