"""The plot that lays the curves of a noisy sweep over each other, and over the theory."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, cast

import jax
import numpy as np
import xarray as xr

from ..core.options import Record
from ..errors import require
from ..io.results import recorded_options
from ..models.noisy import predicted_accuracy
from ..models.priors import as_prior
from ..montecarlo.programs import realization_key
from ..simulation.ensemble import Ensemble
from ..simulation.sobol import Stratified
from ..simulation.vary import PRIOR_PARTS
from ..system.runtime import fixed_generator
from .layout import axes_of, tidy
from .plots import (
    CURVE_ROLES,
    SHARE_LIMITS,
    Canvas,
    curve,
)
from .summary import (
    STORED_STRENGTHS,
    accuracy_label,
    along,
    means,
    varied_in,
)

if TYPE_CHECKING:
    pass

# The theory's curve is the mean over at most so many of a point's realizations, at so many dimensions.
MOST_REALIZATIONS, MOST_DIMS = 50, 32
RESCALED = r"$(K - d)\,\sigma\,/\,(\bar\gamma\,2^{d/2})$, where $\bar\gamma$ is the mean of artanh $s$"
# What the theory assumes. An option that a result lacks, or that had no effect, is None.
ASSUMED: Record = {
    "asymmetry": 1,
    "epsilon": 0,
    "keep": 1,
    "merge": 0,
    "protocol": "nearest",
    "order": "value",
}
ASSUMED |= dict.fromkeys(["pairs", "prune_attribute", "perturb"])


def _values(options: Record, name: str) -> list[object]:
    values = varied_in(options).get(name, options.get(name))
    return values if isinstance(values, list) else [values]


def can_collapse(options: Record) -> bool:
    """Whether some point is a noisy PMI of the binary model, with dimensions past d and known strengths."""
    dims, least = options["dims"], min(cast(list[int], options["attributes"]))
    return (
        "binary" in _values(options, "model")
        and "pmi" in _values(options, "target")
        and any(_values(options, "noise"))
        and (dims == "all" or max(cast(list[int], dims)) > least)
        and not (options["summary_only"] and str(options["strengths"]).startswith("<"))
    )


@fixed_generator()
def _strengths(options: Record, point: xr.Dataset, d: int) -> np.ndarray:
    """Those of the point's first realizations. A summary has not kept them, so they are drawn again."""
    if "drawn" in point:
        return np.atleast_2d(point["drawn"].values)[:MOST_REALIZATIONS, :d]
    varied = {name: along(point, name).item() for name in varied_in(options)}
    parts = {name.removeprefix("strengths_"): varied[name] for name in varied if name in PRIOR_PARTS}
    prior = dataclasses.replace(as_prior("strengths", varied.get("strengths", options["strengths"])), **parts)  # type: ignore[type-var]
    if options.get("sampler") == "sobol":
        prior = Stratified(prior, True)  # type: ignore[arg-type]
    numbers = np.arange(min(cast(int, options["realizations"]), MOST_REALIZATIONS))
    keys = jax.vmap(partial(realization_key, cast(int, options["seed"])))(numbers)
    models = jax.vmap(partial(Ensemble(attributes=d, strengths=prior).draw, dtype=np.float32))(keys)
    return np.asarray(vars(models)["strengths"])


def _theory_applies(options: Record, point: xr.Dataset) -> bool:
    def values(name: str) -> list[object]:
        return [point[name].item()] if name in point.coords else _values(options, name)

    return all(value in (None, assumed) for name, assumed in ASSUMED.items() for value in values(name))


@partial(jax.jit, static_argnums=2)
def _predicted(strengths: jax.Array, noise: jax.Array, dims: tuple[int, ...]) -> jax.Array:
    return jax.lax.map(lambda each: predicted_accuracy(each, noise, dims), strengths).mean(0)


def collapse(result: xr.Dataset, canvas: Canvas) -> None:
    """Accuracy against the dimension in units of the predicted breakdown, with the theory's curves."""
    canvas.layout.only(CURVE_ROLES, "a collapse")
    options, data = recorded_options(result), means(result, "accuracy").assign_attrs(result.attrs)
    for stored in STORED_STRENGTHS & set(result.data_vars):
        data["drawn"] = result[stored]
    applies = can_collapse(options)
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
        point, strengths = point.sel(dim=slice(d + 1, 2**d)), _strengths(options, point, d)
        dims, unit = point["dim"].values, np.arctanh(strengths).mean() * 2 ** (d / 2) / noise
        if not (len(dims) and unit):
            continue
        mean, error = point[".mean"], point[".se"]
        curve(ax, (dims - d) / unit, mean, mean - error, mean + error, **style)
        if _theory_applies(options, point):
            some = np.unique(d + np.geomspace(dims[0] - d, dims[-1] - d, MOST_DIMS).round().astype(int))
            predicted = _predicted(strengths, noise, tuple(some.tolist()))
            if np.isfinite(predicted).any():
                theories.append((ax, (some - d) / unit, predicted))
    for index, (ax, x, y) in enumerate(theories):
        ax.plot(x, y, ":", color="black", linewidth=1, label=None if index else "theory")
