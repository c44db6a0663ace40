"""Draws where the levels of a model's factors lie."""

import math
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
import xarray as xr

from ..errors import require
from ..models.factors import Shape, shapes_of
from ..summaries.recorded import STORED_STRENGTHS, along, option_value
from .canvas import COLOURS, Canvas, shade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

USUAL_STRENGTH = 0.5  # for a result that has not kept its strengths
MAX_LABELS = 12


def _coordinates(shape: Shape, strength: float, reach: float) -> np.ndarray:
    """Return a row for each level, with its coordinates along the factor's modes, largest first."""
    logs = np.log(np.array(shape.factor(jnp.float32(strength), jnp.float32(reach)), np.float64))
    basis = shape.contrasts()
    core = basis @ logs @ basis.T / shape.levels**2
    values, vectors = (
        (np.diagonal(core), np.eye(len(core))) if shape.has_exact_modes else np.linalg.eigh(core)
    )
    order = np.argsort(-values.round(9), kind="stable")
    return basis.T @ vectors[:, order] * np.sqrt(np.maximum(values[order], 0))


def _in_plane(ax: "Axes", shape: Shape, points: np.ndarray) -> None:
    x, y = np.pad(points, [(0, 0), (0, 1)]).T[:2]
    path = np.arange(shape.steps + 1) % shape.levels
    ax.plot(x[path], y[path], color="0.75", linewidth=1, zorder=1)
    ax.scatter(x, y, 22, [shade(level, shape.levels) for level in range(shape.levels)], zorder=2)
    for level in range(0, shape.levels, math.ceil(shape.levels / MAX_LABELS)):
        ax.annotate(str(level), (x[level], y[level]), (4, 4), textcoords="offset points", fontsize="x-small")
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="first mode", ylabel="second mode")


def _as_splits(ax: "Axes", shape: Shape, points: np.ndarray) -> None:
    """Draw the levels as a tree, in which they join at the height of their distance."""
    from scipy.cluster import hierarchy

    links = hierarchy.linkage(points, "complete")
    links[:, 2] = links[:, 2].round(9)
    places = list(map(float, range(shape.levels)))
    heights = [0.0] * shape.levels
    for left, right, height, _ in links:
        (a, low_a), (b, low_b) = ((places[int(child)], heights[int(child)]) for child in (left, right))
        ax.plot([a, a, b, b], [low_a, height, height, low_b], color=COLOURS[0], linewidth=1.2)
        places.append((a + b) / 2)
        heights.append(height)
    ax.set_xticks(range(0, shape.levels, math.ceil(shape.levels / 9)))
    ax.set(xlabel="level", ylabel="distance", ylim=0)


def geometry(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw where the levels of each factor lie in the embedding of the unperturbed PMI."""
    canvas.layout.only(["col_wrap"], "the plot of geometry")
    names = option_value(result, "factors")
    require(names, "The plot of geometry needs a study with factors.")
    shapes = shapes_of("factors", names)
    strengths = np.full(len(shapes), USUAL_STRENGTH)
    for stored in STORED_STRENGTHS & set(result.data_vars):
        if result[stored].sizes.get("attribute") == len(shapes):
            strengths = result[stored].values.reshape(-1, len(shapes)).mean(0)
    # Factors of one shape look alike, so only the first of each is drawn.
    firsts = {shape: strengths[shapes.index(shape)] for shape in shapes}
    panels = canvas.grid(len(firsts), min(canvas.layout.col_wrap or 4, len(firsts)), shared=False)
    for ax, (shape, strength) in zip(panels, firsts.items(), strict=True):
        reach = float(along(result, "reach").values.flat[0]) if shape.has_reach else 1.0
        draw = _in_plane if shape.has_reach else _as_splits
        draw(ax, shape, _coordinates(shape, strength, reach))
        ax.set_title(f"{shape.name}, s = {strength:.2g}" + f", reach {reach:g}" * shape.has_reach)
