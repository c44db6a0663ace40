"""Accuracy against the dimension in units of the predicted breakdown, with the theory's curves."""

from functools import partial
from typing import cast

import jax
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.options import Record
from ..errors import require
from ..io.results import recorded_options
from ..models.noisy import predicted_accuracy
from ..simulation.ensemble import Ensemble
from ..simulation.options import Study, study_from
from ..simulation.vary import PRIOR_PARTS
from ..system.runtime import fixed_generator
from .grids import PLACES, finish_grid, laid_out, means, recorded, series
from .layout import Layout
from .panels import Canvas
from .recorded import along, varied_in
from .style import band, finish
from .sweep_curves import accuracy_label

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
    at = {
        name: [along(point, name).item()]
        for name in varied_in(options)
        if name in ("strengths", *PRIOR_PARTS)
    }
    study = study_from({"strengths": options["strengths"], "attributes": d, "vary": at})
    ensemble = Ensemble.of(cast(Study, study.variants[0].options), d)
    count = min(cast(int, options["realizations"]), MOST_REALIZATIONS)
    return np.asarray(
        jax.vmap(lambda number: vars(ensemble.draw(cast(int, options["seed"]), number))["strengths"])(
            np.arange(count)
        )
    )


def _theory_applies(options: Record, point: xr.Dataset) -> bool:
    def values(name: str) -> list[object]:
        return [point[name].item()] if name in point.coords else _values(options, name)

    return all(value in (None, assumed) for name, assumed in ASSUMED.items() for value in values(name))


@partial(jax.jit, static_argnums=2)
def _predicted(strengths: jax.Array, noise: jax.Array, dims: tuple[int, ...]) -> jax.Array:
    return jax.lax.map(lambda each: predicted_accuracy(each, noise, dims), strengths).mean(0)


def collapse(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only((*PLACES, "col_wrap"), "a collapse")
    options, data = recorded_options(result), means(result, "accuracy").assign_attrs(result.attrs)
    for stored in {"strengths", "model_strengths"} & set(result.data_vars):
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

    panels, hue = laid_out(data, "dim", canvas, recorded(result, canvas, layout))
    for ax, part in panels:
        theories = []
        for point, legend, style in series(part, hue, "dim"):
            d, noise = int(along(point, "attributes")), float(along(point, "noise"))
            point, strengths = point.sel(dim=slice(d + 1, 2**d)), _strengths(options, point, d)
            dims, unit = point["dim"].values, np.arctanh(strengths).mean() * 2 ** (d / 2) / noise
            if not (len(dims) and unit):
                continue
            band(ax, (dims - d) / unit, point["mean"], point["se"], legend, **style)
            if _theory_applies(options, point):
                some = np.unique(d + np.geomspace(dims[0] - d, dims[-1] - d, MOST_DIMS).round().astype(int))
                predicted = _predicted(strengths, noise, tuple(some.tolist()))
                if np.isfinite(predicted).any():
                    theories.append(((some - d) / unit, predicted))
        for index, curve in enumerate(theories):
            ax.plot(*curve, ":", color="black", linewidth=1, label=None if index else "theory")
        ax.set(xscale="log", xlabel=RESCALED)
        finish(ax, accuracy_label(result), is_accuracy=True)
    return finish_grid(panels, hue)
