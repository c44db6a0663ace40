"""Draws a sweep's accuracy against the number of drawn pairs, beside the theory."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ..errors import require
from ..montecarlo.table import STOPPED_AT
from ..summaries.recorded import along, kept_words, varied_axes
from ..theory.noisy import accuracy_formula, holds_under_noise
from ..theory.sampling_noise import MOST_ATTRIBUTES, PSEUDOCOUNT, noise_formula
from .canvas import CURVE_ROLES, SHARE_LIMITS, Canvas, curve
from .captions import accuracy_label, with_left_out
from .layout import Layout, tidy
from .predictions import (
    accuracy_with_strengths,
    draw_predictions,
    has_strengths,
    meets,
    places_of,
    representatives,
    strengths_at,
    values_at,
)
from .tables import spread_out

MOST_CURVES = 4
# The curves reach up to the larger of this many times d, and this share of the words.
DIMS_PER_ATTRIBUTE = 4
SHARE_OF_WORDS = 1 / 8
# The theory takes longer than a small trial, so it is computed for at most so many realizations.
MOST_REALIZATIONS = 64


def _shown_dims(data: xr.Dataset) -> xr.DataArray:
    """Return which dimensions get a curve, for each d: a few from d on, where analogies can be perfect."""
    dims = data["dim"]
    if len(dims) <= MOST_CURVES:
        return xr.ones_like(dims, bool)
    attributes = along(data, "attributes")
    largest = int(attributes.max())
    top = max(DIMS_PER_ATTRIBUTE * largest, SHARE_OF_WORDS * float(kept_words(data).max()))
    useful = dims.values[(dims.values >= largest) & (dims.values <= top)]
    # Panels share these, so that they can be compared. A smaller model adds the first K from its own d on.
    count = MOST_CURVES - (attributes.size > 1)
    shared = spread_out(useful if len(useful) > 1 else dims.values, count, largest)
    first = dims.where(dims >= attributes).min("dim")
    return dims.isin(shared) | (dims == first)


def _with_pairs_across(placed: Layout) -> Layout:
    """Return the layout without any place that a study gave the pairs, and by default with a colour a K."""
    places = {role: axis for role, axis in placed.given.items() if axis != "pairs"}
    if "dim" not in places.values():
        places.setdefault("hue", "dim")
    return replace(placed, row=places.get("row"), col=places.get("col"), hue=places.get("hue"))


def _theory_applies(point: xr.Dataset) -> bool:
    # A slice may have dropped the label that says which of the study's values it has.
    needed = {"attributes", "noise", *varied_axes(point)} - {"pairs"}
    return (
        all(len(values_at(point, name)) == 1 for name in needed)
        and values_at(point, "model") == ["binary"]
        and meets(point, target="pmi", pseudocount=PSEUDOCOUNT, zipf=0, factors=None)
        and int(along(point, "attributes")) <= MOST_ATTRIBUTES
        and has_strengths(point)
    )


def _mean_prediction(strengths: np.ndarray, pairs: float, noise: float, dims: tuple[int, ...]) -> np.ndarray:
    """Return the mean over realizations at each dimension, or NaN if the formula fails for one of them.

    It runs in NumPy, since compiling the formulas would take longer than a short sweep does.
    """
    distinct, shares = representatives(strengths.astype(float), MOST_REALIZATIONS)
    models = []
    for row in distinct:
        shrunk, sampling_noise = noise_formula(row, np.asarray(pairs, float))
        if np.isnan(sampling_noise):
            return np.full(len(dims), np.nan)
        # A sweep adds its Gaussian noise to the log M of the counts, independently of them.
        models.append((shrunk, np.hypot(sampling_noise, noise)))
    return shares @ np.array([accuracy_formula(*model, dims) for model in models])


def _predictions(point: xr.Dataset, shown: list[int]) -> dict[int, np.ndarray]:
    """Return the predicted accuracy at the point's pairs, for each `shown` dimension that can have one."""
    if not _theory_applies(point):
        return {}
    d = int(along(point, "attributes"))
    dims = tuple(dim for dim in shown if dim <= 2**d and holds_under_noise(d, [dim]))
    if not dims:
        return {}
    noise = float(along(point, "noise"))
    corpora = [point.isel(pairs=place) for place in range(point.sizes["pairs"])]
    if "drawn" in point or STOPPED_AT in point.coords:
        strengths = [strengths_at(corpus, d) for corpus in corpora]
    else:  # Drawing them again is slow, and all corpora have the same.
        strengths = [strengths_at(corpora[0], d)] * len(corpora)
    predicted = [
        _mean_prediction(drawn, pairs, noise, dims)
        for drawn, pairs in zip(strengths, point["pairs"].values, strict=True)
    ]
    return dict(zip(dims, np.transpose(predicted), strict=True))


def against_pairs(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw accuracy against the number of pairs for a few dimensions, with the theory where it applies."""
    canvas.layout.only(CURVE_ROLES, "the plot against pairs")
    require(result.sizes.get("pairs", 1) > 1, "The plot against pairs needs a sweep with several --pairs.")
    require("dim" in result.coords, "The plot against pairs needs the coordinate dim. Slice without drop.")
    data = accuracy_with_strengths(result if "dim" in result.dims else result.expand_dims("dim"))
    data = data.sortby(["pairs", "dim"])
    data[".shown"] = _shown_dims(data)
    data = data.isel(dim=data[".shown"].any(set(data[".shown"].dims) - {"dim"}).values)
    frame = tidy(data[[".mean", ".se", ".missed", ".shown"]])
    pairs = data["pairs"].values
    canvas.placed = _with_pairs_across(canvas.placed)
    xlabel = with_left_out("word pairs drawn", frame[frame[".shown"]])
    settings = {"xscale": "log", "xlabel": xlabel, "ylabel": accuracy_label(result), "ylim": SHARE_LIMITS}

    # One call of the formula serves all dimensions of a point.
    predictions: dict[tuple[int, ...], dict[int, np.ndarray]] = {}
    theories = []
    for ax, rows, style in canvas.curves(frame, "pairs", None, **settings):
        if not rows[".shown"].all():
            if len(canvas.panels) > 1:  # An empty curve keeps the legend that they share in order.
                ax.plot([], [], marker="o", markersize=3.5, **style)
            continue
        mean = rows[".mean"]
        curve(ax, pairs, mean, mean - rows[".se"], mean + rows[".se"], **style)
        places = places_of(rows, "pairs", "dim")
        key = tuple(places.values())
        if key not in predictions:
            point = data.isel(places)
            predictions[key] = _predictions(point, point["dim"].values[point[".shown"].values].tolist())
        predicted = predictions[key].get(rows["dim"].iloc[0])
        if predicted is not None and np.isfinite(predicted).any():
            theories.append((ax, pairs, predicted))
    draw_predictions(theories)
    if pairs[-1] >= 100 * pairs[0]:  # Small ticks would take much of the plot's time.
        for ax in canvas.panels:
            ax.set_xticks([], minor=True)
