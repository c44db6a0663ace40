"""Makes the tables and plots of `geometry`: a concept's words beside their predicted shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from rich.table import Table

from ..errors import require
from ..models.shapes import SIGNIFICANCE
from ..summaries.means import all_statistics
from ..summaries.recorded import options_as
from .canvas import COLOURS, SHARE_LIMITS, Canvas, curve, line_style, literal
from .layers import has_layers, states_label, states_note
from .layout import spread
from .learning_curve import SAMPLES, size_axis
from .tables import MOST_DIMENSIONS, Parts, figure, table, with_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AXES = {"layer", "concept"}  # which a slice may lack
MOST_PANELS_A_ROW = 2
MOST_LAYERS = 3
LETTER = np.array([0.024, 0.05])  # its width and height, as shares of the words' extent
COLUMNS = (
    *("overlap", "overlap_null", "p_value", "reach", "unit", "words", "correlation", "concept_p_value"),
    *("cycle_lead", "line_start", "cycle_p_value", "is_cycle"),
)
HALO = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0}


@dataclass(frozen=True)
class GeometryOptions:
    concept: Sequence[str]
    shuffles: int
    tokens: Sequence[int] | None
    prune_within: bool | None
    dim: int | None
    sampling: str | None = None


def columns(result: xr.Dataset) -> xr.Dataset:
    return result[[name for name in COLUMNS if name in result]]


def _with_all_axes(result: xr.Dataset) -> xr.Dataset:
    return result.expand_dims([*AXES - result.sizes.keys()])


def _reach(at: xr.Dataset) -> str:
    if at["reach"].isnull():
        return "any"
    return f"{at['reach']:.3g} {at['unit'].item()}" if np.isfinite(at["reach"]) else "infinite"


def _verdict(at: xr.Dataset) -> str:
    if at["is_cycle"]:
        return "a cycle"
    if at["concept_p_value"] > SIGNIFICANCE:
        return "no order beyond chance"
    if at["cycle_lead"] == 0:
        return "no cycle shown: both fit alike"
    if at["cycle_lead"] > 0:
        return "no cycle shown: its lead may be chance"
    return "no cycle shown: a line fits better"


def _test_cells(at: xr.Dataset) -> list[object]:
    return [int(at["words"]), _reach(at), figure(at["correlation"]), figure(at["concept_p_value"], ".2g")]


def _cycle_cells(at: xr.Dataset) -> list[object]:
    return [f"{at['cycle_lead']:+.3f}", at["line_start"].item(), f"{at['cycle_p_value']:.2g}", _verdict(at)]


def _one_set(result: xr.Dataset) -> xr.Dataset:
    """Return the first set of the largest size, if the result has sets."""
    one = result.isel(tokens=-1, realization=0, missing_dims="ignore")
    require(one["words"].notnull().all(), "The corpus is too small for this realization at this size.")
    return one


def _size_table(result: xr.Dataset) -> Table:
    """Return a row for each concept and size, with the means over its sets."""
    result = result.expand_dims(
        [axis for axis in ("concept", "tokens", "realization") if axis not in result.dims]
    )
    summary = all_statistics(result[["overlap", "correlation"]], ["overlap", "correlation"])
    modes = result["overlap"].dropna("modes", how="all")["modes"].values[:MOST_DIMENSIONS]
    rows = []
    for concept, size in np.ndindex(result.sizes["concept"], result.sizes["tokens"]):
        sets = result.isel(concept=concept, tokens=size)
        at = summary.isel(concept=concept, tokens=size)
        row = [sets["concept"].item(), f"{sets['tokens'].item():,}", int(sets["words"].count())]
        row += [with_error(at["overlap_mean"].sel(modes=k), at["overlap_se"].sel(modes=k)) for k in modes]
        row.append(with_error(at["correlation_mean"], at["correlation_se"]))
        row.append(int((sets["concept_p_value"] <= SIGNIFICANCE).sum()))
        row.append(int(sets["is_cycle"].sum()) if sets["cycle_p_value"].count() else "–")
        rows.append(row)
    overlaps = [f"overlap\nk={k}" for k in modes]
    tests = [f"sets with\np ≤ {SIGNIFICANCE:g}", "sets with\na cycle"]
    return table(["concept", "tokens", "sets", *overlaps, "correlation", *tests], rows)


def tables(result: xr.Dataset) -> Parts:
    options = options_as(GeometryOptions, result)
    if options.dim:
        pruned = ", solved without the counts among each concept's own words" if options.prune_within else ""
        yield f"The inner products are those of spectral vectors of {options.dim:,} dimensions{pruned}."
    if {"tokens", "realization"} & set(result.dims):
        yield f"Means and standard errors across {SAMPLES[str(options.sampling)]}."
        yield _size_table(result)
        result = _one_set(result)
        yield f"The rest is for the set {int(result['realization'])} of {int(result['tokens']):,} tokens."
    axes = ["concept", "layer"] if "layer" in result.coords else ["concept"]
    result = _with_all_axes(result)
    points = [
        result.isel(concept=concept, layer=layer)
        for concept, layer in np.ndindex(result.sizes["concept"], result.sizes["layer"])
    ]

    def where(at: xr.Dataset) -> list[object]:
        return [at[axis].item() for axis in axes]

    yield from states_note(result)
    yield f"The overlap of the top k modes with the predicted ones, against {options.shuffles:,} shuffles."
    yield "The null is the shuffles' 99th percentile. A k that cuts equal eigenvalues has no row."
    overlaps = [at.isel(modes=k) for at in points for k in np.flatnonzero(at["overlap"].notnull())]
    rows = [
        [*where(at), int(at["modes"]), figure(at["overlap"]), figure(at["overlap_null"])] for at in overlaps
    ]
    if rows:
        yield table([*axes, "k", "overlap", "null"], rows)
    else:
        yield "No k is left, so p tests the correlation."

    yield "The kernel's fit, and one p-value over all k. A small p shows only that near words are alike."
    rows = [[*where(at), *_test_cells(at)] for at in points]
    yield table([*axes, "words", "reach", "correlation", "p"], rows)
    if rows := [[*where(at), *_cycle_cells(at)] for at in points if at["cycle_p_value"].notnull()]:
        yield "The cycle's lead in log-likelihood over the best open line, and how often a line gives it."
        yield table([*axes, "lead", "line starts at", "p", "verdict"], rows)

    for at in points[:: result.sizes["layer"]]:
        if at["columns"].item():
            yield f"Columns read for {at['concept'].item()}: {at['columns'].item()}"
        if at["missing"].item():
            yield f"Left out of {at['concept'].item()}: {at['missing'].item():.500}"


def _words(ax: "Axes", at: xr.Dataset, name: str, title: str) -> None:
    points = at[name].values
    links = at["link"].values.astype(int)
    ends = np.stack([points[links >= 0], points[links[links >= 0]]])
    ax.plot(ends[..., 0], ends[..., 1], color="0.75", linewidth=1)
    # A word has one colour in both panels, which follows its predicted direction.
    turns = np.arctan2(*at["predicted_points"].values.T)
    ranks = ((turns - turns[0]) % (2 * np.pi)).argsort().argsort()
    ax.scatter(points[:, 0], points[:, 1], s=24, c=ranks, zorder=3)
    # A label goes above its word or below it, wherever no earlier one is in the way.
    unit = LETTER * (np.ptp(points, 0).max() or 1)
    taken = np.empty((0, 3))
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


def _draw_similarity(ax: "Axes", at: xr.Dataset) -> None:
    x = at["distance"]
    unit = at["unit"].item()
    ax.errorbar(x, at["likeness"], at["likeness_spread"], fmt="o", ms=3.5, lw=0.8, label="mean ± spread")
    ax.plot(x, at["kernel"], color=COLOURS[1], label=f"kernel, reach {_reach(at)}", zorder=3)
    ax.set(xlabel=f"distance ({unit})", ylabel="centred inner product")


def _overlap(ax: "Axes", at: xr.Dataset) -> None:
    ax.bar(at["modes"], at["overlap_null"].fillna(0), 0.6, color="0.8", label="99% of shuffles")
    ax.plot(at["modes"], at["overlap"], "o", color=COLOURS[0], label="measured", clip_on=False)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="modes k", ylabel="overlap", ylim=(0, 1.17), yticks=np.linspace(0, 1, 6))
    verdict = f"\n{_verdict(at)}" if at["cycle_p_value"].notnull() else ""
    ax.set_title(f"p = {figure(at['concept_p_value'], '.2g')} over all k{verdict}")


def concept(name: str, result: xr.Dataset, canvas: Canvas) -> None:
    """Draw a concept in four panels, or in a row of them for each of a few layers."""
    is_layered = "layer" in result.coords
    result = _with_all_axes(_one_set(result))
    layers = result.sizes["layer"]
    shown = spread(layers, MOST_LAYERS)
    result = result.sel(concept=name).isel(layer=shown)
    count = len(shown)
    width = 4 if count > 1 else 2
    inches = (13, 3.2 * count) if count > 1 else (8.4, 7.6)
    panels = canvas.grid(4 * count, width, None, inches, False)
    for index in range(count):
        seen, predicted, similarity, overlap = panels[4 * index : 4 * index + 4]
        at = result.isel(layer=index, place=slice(int(result["words"].max())))
        where = literal(name) + (f", layer {int(at['layer'])}" if is_layered else "")
        _words(seen, at, "points", f"{where}: the top two modes")
        _words(predicted, at, "predicted_points", "the predicted shape")
        _draw_similarity(similarity, at)
        _overlap(overlap, at)
        similarity.legend(fontsize="small", frameon=False)
        overlap.legend(fontsize="small", frameon=False, loc="upper center", ncols=2)
    if count < layers:
        note = f"{count} of {layers} layers. Plot a slice to see the others."
        panels[0].figure.suptitle(note, fontsize="medium")
    if is_layered:
        _name_states(panels[0], result)


def _against(axis: str, result: xr.Dataset, canvas: Canvas) -> list["Axes"]:
    """Draw the overlap along an axis, with a panel for each concept and a curve for each k."""
    result = result.expand_dims([name for name in ("concept", axis) if name not in result.dims]).sortby(axis)
    summary = all_statistics(result[["overlap", "overlap_null"]], ["overlap", "overlap_null"])
    count = result.sizes["concept"]
    has_sets = "realization" in result.dims
    ylabel = "overlap (mean ± standard error)" if has_sets else "overlap"
    panels = canvas.grid(count, min(count, MOST_PANELS_A_ROW), xlabel=axis, ylabel=ylabel, ylim=SHARE_LIMITS)
    shown = spread(result.sizes["modes"], len(COLOURS))
    for index, ax in enumerate(panels):
        for colour, k in enumerate(shown):
            at = summary.isel(concept=index, modes=k)
            # Each panel has every curve, even an empty one, so that the legend is in order.
            if result["overlap"].isel(modes=k).notnull().any():
                curve(ax, at[axis], at["overlap_mean"], **line_style(colour, f"k = {int(at['modes'])}"))
                ax.plot(at[axis], at["overlap_null_mean"], "_:", color=COLOURS[colour], linewidth=1)
            if has_sets:
                errors = at["overlap_se"]
                ax.errorbar(
                    at[axis], at["overlap_mean"], errors, fmt="none", color=COLOURS[colour], capsize=2
                )
        ax.plot([], [], color="0.4", linestyle=":", label="99% of shuffles")
        ax.set_title(literal(result["concept"].values[index]))
    return panels


def by_layer(result: xr.Dataset, canvas: Canvas) -> None:
    panels = _against("layer", result, canvas)
    for ax in panels:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    _name_states(panels[0], result)


def by_size(result: xr.Dataset, canvas: Canvas) -> None:
    for ax in _against("tokens", result, canvas):
        size_axis(ax, np.ravel(result["tokens"]))


def _name_states(ax: "Axes", result: xr.Dataset) -> None:
    """Say above the figure how the hidden states were taken."""
    label = literal(states_label(result))
    ax.annotate(label, (0, 1), (0, 22), "axes fraction", "offset points", fontsize="small")


def figures(result: xr.Dataset) -> dict[str, Callable[[xr.Dataset, Canvas], None]]:
    of_concepts = {name: partial(concept, name) for name in np.ravel(result["concept"]).tolist()}
    of_axes = {"layer": {"layers": by_layer}, "tokens": {"tokens": by_size}}
    return {**of_concepts, **next((of_axes[axis] for axis in of_axes if axis in result.coords), {})}


def saved(study: xr.Dataset) -> list[str]:
    options = options_as(GeometryOptions, study)
    return [*options.concept, *["layers"] * has_layers(study), *["tokens"] * bool(options.tokens)]
