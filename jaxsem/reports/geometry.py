"""The tables and plots of `geometry`: a concept's words beside the shape that their distances predict."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import xarray as xr

from ..core.options import Record
from .layout import spread
from .plots import COLOURS, MAX_PANELS_A_SIDE, Canvas, literal
from .tables import Parts, figure, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AXES = {"layer", "concept"}  # which a slice may lack
LETTER = np.array([0.024, 0.05])  # its width and height, as shares of the words' extent
HALO = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0}


def columns(result: xr.Dataset) -> xr.Dataset:
    return result[["overlap", "overlap_null", "p_value", "reach", "unit", "words"]]


def _reach(at: xr.Dataset) -> str:
    return f"{at['reach']:.3g} {at['unit'].item()}" if np.isfinite(at["reach"]) else "infinite"


def tables(result: xr.Dataset, options: Record) -> Parts:
    has_layers, result = "layer" in result.coords, result.expand_dims([*AXES - result.sizes.keys()])
    yield f"The overlap of the top k modes with the predicted ones, against {options['shuffles']:,} shuffles."
    yield "The null is the shuffles' 99th percentile. A k that cuts equal eigenvalues has no row."
    rows = []
    for concept, layer, k in np.ndindex(*(result.sizes[axis] for axis in ("concept", "layer", "modes"))):
        at = result.isel(concept=concept, layer=layer, modes=k)
        if at["overlap"].notnull():
            cells = [figure(at["overlap"]), figure(at["overlap_null"]), f"{at['p_value']:.2g}"]
            where = [at["concept"].item(), *([int(at["layer"])] if has_layers else [])]
            rows.append([*where, int(at["words"]), _reach(at), int(at["modes"]), *cells])
    yield table(["concept", *["layer"] * has_layers, "words", "reach", "k", "overlap", "null", "p"], rows)
    for missing in result["missing"].isel(layer=0):
        if missing.item():
            yield f"Left out of {missing['concept'].item()}: {missing.item():.500}"


def _words(ax: "Axes", at: xr.Dataset, name: str, title: str) -> None:
    points, links = at[name].values, at["link"].values.astype(int)
    ends = np.stack([points[links >= 0], points[links[links >= 0]]])
    ax.plot(ends[..., 0], ends[..., 1], color="0.75", linewidth=1)
    # A word has one colour in both panels, which follows its predicted direction.
    turns = np.arctan2(*at["predicted_points"].values.T)
    ranks = ((turns - turns[0]) % (2 * np.pi)).argsort().argsort()
    ax.scatter(points[:, 0], points[:, 1], s=24, c=ranks, zorder=3)
    # A label goes above its word or below it, wherever no earlier one is in the way.
    unit, taken = LETTER * (np.ptp(points, 0).max() or 1), np.empty((0, 3))
    for word, point in zip(at["word"].values, points, strict=True):
        for side in (1, -1):
            box = np.array([*(point / unit + (0, 0.9 * side)), len(word) + 1])
            across, up = abs(taken - box).T[:2]
            if ((across > (taken[:, 2] + box[2]) / 2) | (up > 1)).all():
                ax.annotate(literal(word), box[:2] * unit, ha="center", va="center", size="small", bbox=HALO)
                taken = np.vstack([taken, box])
                break
    ax.margins(0.15)
    ax.set(title=title, xticks=[], yticks=[], frame_on=False, aspect="equal", adjustable="datalim")


def _likeness(ax: "Axes", at: xr.Dataset) -> None:
    x, unit = at["distance"], at["unit"].item()
    ax.errorbar(x, at["likeness"], at["likeness_spread"], fmt="o", ms=3.5, lw=0.8, label="mean ± spread")
    ax.plot(x, at["kernel"], color=COLOURS[1], label=f"kernel, reach {_reach(at)}", zorder=3)
    ax.set(xlabel=f"distance ({unit})", ylabel="centred inner product")


def _overlap(ax: "Axes", at: xr.Dataset) -> None:
    ax.bar(at["modes"], at["overlap_null"].fillna(0), 0.6, color="0.8", label="99% of shuffles")
    ax.plot(at["modes"], at["overlap"], "o", color=COLOURS[0], label="measured", clip_on=False)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="modes k", ylabel="overlap", ylim=(0, 1.17), yticks=np.linspace(0, 1, 6))


def concept(name: str, result: xr.Dataset, canvas: Canvas) -> None:
    """Four panels, or a row of them for each layer."""
    has_layers, result = "layer" in result.coords, result.expand_dims([*AXES - result.sizes.keys()])
    shown = spread(result.sizes["layer"], MAX_PANELS_A_SIDE)
    result, count = result.sel(concept=name).isel(layer=shown), len(shown)
    width, inches = (4, (16, 3.9 * count)) if count > 1 else (2, (8.4, 7.6))
    panels = canvas.grid(4 * count, width, None, inches, False)
    for index, (seen, predicted, likeness, overlap) in enumerate(zip(*[iter(panels)] * 4, strict=True)):
        at = result.isel(layer=index, place=slice(int(result["words"].max())))
        where = literal(name) + (f", layer {int(at['layer'])}" if has_layers else "")
        _words(seen, at, "points", f"{where}: the top two modes")
        _words(predicted, at, "predicted_points", "the predicted shape")
        _likeness(likeness, at)
        _overlap(overlap, at)
        likeness.legend(fontsize="small", frameon=False)
        overlap.legend(fontsize="small", frameon=False, loc="upper center", ncols=2)


def figures(result: xr.Dataset) -> dict[str, Callable[[xr.Dataset, Canvas], None]]:
    return {name: partial(concept, name) for name in np.ravel(result["concept"]).tolist()}


def saved(options: Record) -> list[str]:
    return cast(list[str], options["concept"])
