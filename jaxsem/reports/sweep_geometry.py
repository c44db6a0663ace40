"""Where the levels of each factor lie in the embedding of the unperturbed PMI."""

from typing import cast

import jax.numpy as jnp
import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

from ..core.arrays import ceil_div
from ..errors import require
from ..io.results import recorded_options
from ..models.factors import Shape, shapes_of
from .layout import Layout
from .panels import Canvas
from .recorded import along
from .style import COLOURS

MAX_LABELS = 12
USUAL_STRENGTH = 0.5  # for a result that has not kept its strengths


def _coordinates(shape: Shape, strength: float, reach: float) -> np.ndarray:
    """A row for each level, with its coordinates along the factor's modes, largest first."""
    logs = np.log(np.array(shape.factor(jnp.float32(strength), jnp.float32(reach)), np.float64))
    basis = shape.contrasts()
    core = basis @ logs @ basis.T / shape.levels**2
    values, vectors = (
        (np.diagonal(core), np.eye(len(core))) if shape.has_exact_modes else np.linalg.eigh(core)
    )
    order = np.argsort(-values.round(9), kind="stable")
    return basis.T @ vectors[:, order] * np.sqrt(np.maximum(values[order], 0))


def _in_plane(ax: Axes, shape: Shape, points: np.ndarray) -> None:
    x, y = np.pad(points, [(0, 0), (0, 1)]).T[:2]
    path = np.arange(shape.steps + 1) % shape.levels
    ax.plot(x[path], y[path], color="0.75", linewidth=1, zorder=1)
    ax.scatter(x, y, 22, colormaps["viridis"](np.linspace(0, 0.88, shape.levels)), zorder=2)
    for level in range(0, shape.levels, ceil_div(shape.levels, MAX_LABELS)):
        ax.annotate(str(level), (x[level], y[level]), (4, 4), textcoords="offset points", fontsize="x-small")
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="first mode", ylabel="second mode")


def _as_splits(ax: Axes, shape: Shape, points: np.ndarray) -> None:
    """Levels join at the height of their distance."""
    links = hierarchy.linkage(points, "complete")
    links[:, 2] = links[:, 2].round(9)
    places, heights = list(map(float, range(shape.levels))), [0.0] * shape.levels
    for left, right, height, _ in links:
        (a, low_a), (b, low_b) = ((places[int(child)], heights[int(child)]) for child in (left, right))
        ax.plot([a, a, b, b], [low_a, height, height, low_b], color=COLOURS[0], linewidth=1.2)
        places.append((a + b) / 2)
        heights.append(height)
    ax.set_xticks(range(0, shape.levels, ceil_div(shape.levels, 9)))
    ax.set(xlabel="level", ylabel="distance", ylim=0)


def geometry(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    layout.only(["col_wrap"], "the plot of geometry")
    names = recorded_options(result).get("factors")
    require(names, "The plot of geometry needs a study with factors.")
    shapes, strengths = shapes_of("factors", names), np.full(len(cast(list[str], names)), USUAL_STRENGTH)
    for stored in {"strengths", "model_strengths"} & set(result.data_vars):
        if result[stored].sizes.get("attribute") == len(shapes):
            strengths = result[stored].values.reshape(-1, len(shapes)).mean(0)
    # Factors of one shape look alike, so only the first of each is drawn.
    firsts = {shape: shapes.index(shape) for shape in shapes}
    axes = canvas.grid(len(firsts), min(layout.col_wrap or 4, len(firsts)), shared=False)
    for ax, (shape, index) in zip(axes, firsts.items(), strict=True):
        reach = float(along(result, "reach").values.flat[0]) if shape.has_reach else 1.0
        (_in_plane if shape.has_reach else _as_splits)(
            ax, shape, _coordinates(shape, strengths[index], reach)
        )
        ax.set_title(
            f"{shape.name}, s = {strengths[index]:.2g}" + f", reach {reach:g}" * shape.has_reach,
            fontsize="medium",
        )
        ax.spines[["top", "right"]].set_visible(False)
    return axes[0]
