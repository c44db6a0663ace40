"""Draws the curves of a noisy sweep over each other, and over the theory."""

from functools import partial

import jax
import numpy as np
import xarray as xr

from ..errors import require
from ..summaries.recorded import along, option_values, options_as
from ..theory.noisy import predicted_accuracy
from .canvas import CURVE_ROLES, SHARE_LIMITS, Canvas, curve
from .captions import accuracy_label
from .layout import tidy
from .predictions import (
    PredictionOptions,
    accuracy_with_strengths,
    draw_predictions,
    has_strengths,
    meets,
    places_of,
    representatives,
    strengths_at,
)

# The theory takes far longer than a trial, so it is computed for at most so many realizations and dimensions.
MOST_REALIZATIONS = 1024
MOST_DIMS = 32
RESCALED = r"$(K - d)\,\sigma\,/\,(\bar\gamma\,2^{d/2})$, where $\bar\gamma$ is the mean of artanh $s$"


def can_collapse(study: xr.Dataset) -> bool:
    """Return whether a study will have a noisy PMI of the binary model, past d and with known strengths."""
    options = options_as(PredictionOptions, study)
    return (
        "binary" in option_values(study, "model")
        and "pmi" in option_values(study, "target")
        and any(option_values(study, "noise"))
        and (options.dims == "all" or max(options.dims) > min(options.attributes))
        and not (options.summary_only and options.has_own_prior)
    )


@partial(jax.jit, static_argnums=2)
def _predicted(strengths: jax.Array, noise: jax.Array, dims: tuple[int, ...]) -> jax.Array:
    return jax.lax.map(lambda row: predicted_accuracy(row, noise, dims), strengths)


def collapse(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw accuracy against the dimension in units of the predicted breakdown, with the theory's curves."""
    canvas.layout.only(CURVE_ROLES, "a collapse")
    data = accuracy_with_strengths(result)
    applies = has_strengths(data) and bool(data["dim"].max() > along(data, "attributes").min())
    for name, wanted in (("model", ["binary"]), ("target", ["pmi"]), ("noise", None)):
        is_kept = along(data, name).isin(wanted) if wanted else along(data, name) > 0
        applies &= bool(is_kept.any())
        data = data.isel({name: is_kept.values}) if is_kept.ndim else data
    require(
        applies,
        "A collapse needs a study of the binary model with the target pmi, noise, and dimensions above "
        "d. With a prior of your own, it also needs the trials, which summary_only does not keep.",
    )

    frame = tidy(data[[".mean", ".se"]])
    theories = []
    settings = {"xscale": "log", "xlabel": RESCALED, "ylabel": accuracy_label(result), "ylim": SHARE_LIMITS}
    for ax, rows, style in canvas.curves(frame, "dim", None, **settings):
        point = data.isel(places_of(rows, "dim"))
        d = int(along(point, "attributes"))
        noise = float(along(point, "noise"))
        strengths = strengths_at(point, d)
        point = point.sel(dim=slice(d + 1, 2**d))
        dims = point["dim"].values
        unit = np.arctanh(strengths).mean() * 2 ** (d / 2) / noise
        if not (len(dims) and unit):
            continue
        mean = point[".mean"]
        error = point[".se"]
        curve(ax, (dims - d) / unit, mean, mean - error, mean + error, **style)
        if meets(point, pairs=None):
            some = np.unique(d + np.geomspace(dims[0] - d, dims[-1] - d, MOST_DIMS).round().astype(int))
            distinct, shares = representatives(strengths, MOST_REALIZATIONS)
            predicted = shares @ np.asarray(_predicted(distinct, noise, tuple(some.tolist())))
            if np.isfinite(predicted).any():
                theories.append((ax, (some - d) / unit, predicted))
    draw_predictions(theories)
