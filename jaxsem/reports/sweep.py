"""The tables and plots of `sweep`."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

from ..core.options import Record
from ..errors import require
from ..io.results import recorded_options
from ..io.upgrades import UNRECORDED, noiseless_curves_are_sound
from ..models.factors import Shape, shapes_of
from ..models.noisy import predicted_accuracy
from ..models.priors import as_prior
from ..montecarlo.moments import BY_REPLICATE, STATISTICS
from ..montecarlo.programs import realization_key
from ..montecarlo.table import STOPPED_AT
from ..simulation.ensemble import Ensemble
from ..simulation.vary import AXES, PRIOR_PARTS
from ..system.runtime import fixed_generator
from .layout import Layout, axes_of, listed, pivoted, tidy
from .own_trials import mean_tables
from .plots import (
    COLOURS,
    CURVE_ROLES,
    MAP_ROLES,
    SHARE_LIMITS,
    Canvas,
    against_axis,
    curve,
    heat_map,
    is_partial,
    shade,
    spectrum_axes,
)
from .summary import (
    PAIRED,
    along,
    kept_words,
    means,
    model_line,
    statistics,
    summarize,
    trials_line,
    unit_count,
    varied_in,
)
from .tables import Parts, figure, spread_out, with_error
from .turning import CURVES, EVENTS, TALLY, Turns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NO_VALUE = (
    "* marks a mean that leaves out trials without a value, and – one that would leave out too many.",
    "Without noise, a trial has no value at a K among equal eigenvalues, or where only --float64 would tell",
    "its words apart. It also has none if no question is left to ask.",
)
UNSETTLED = "? means that the curves leave it open: they have no value there, or --dims cuts them off."
BUILT_IN = ("accuracy", "attribute_accuracy", "eigenvalues", "answered", TALLY, f"attribute_{TALLY}")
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
STORED_STRENGTHS = {"strengths", "model_strengths"}
USUAL_STRENGTH = 0.5  # for a result that has not kept its strengths
MAX_LABELS = 12


def _curve_summary(result: xr.Dataset) -> xr.Dataset:
    """`summarize`, without the cost of the variables that tables and plots do not show."""
    needed = (
        "accuracy",
        *(f"{name}_{part}" for name in ("accuracy", TALLY) for part in STATISTICS),
        *Turns._fields,
    )
    return summarize(result[[name for name in needed if name in result]])


def _measured(result: xr.Dataset) -> list[str]:
    """The names of what a user's `measure` returned."""
    options = recorded_options(result)
    if not options.get("measure"):
        return []
    if "accuracy" in result:
        names = [str(name) for name, values in result.items() if "noise_seed" in values.dims]
    else:
        names = [str(name).removesuffix("_se") for name in result if str(name).endswith("_se")]
        if "accuracy" + PAIRED in names and not options.get("summary_only"):  # summarize had a reference
            names = [name for name in names if name not in [other + PAIRED for other in names]]
    return [name for name in names if name not in BUILT_IN and not name.endswith(BY_REPLICATE)]


def columns(result: xr.Dataset) -> xr.Dataset:
    return _curve_summary(result).assign(statistics(result, *_measured(result))).reset_coords(drop=True)


def _means(summary: xr.Dataset, name: str) -> xr.Dataset:
    """Only the realizations that some other mean has count as missed."""
    data = means(summary, name)
    return data.assign({".missed": data[".missed"] - data[".missed"].min()})


def _peaks(data: xr.Dataset) -> xr.Dataset:
    return data.isel(dim=data[".mean"].fillna(-np.inf).argmax("dim"))


def _cells(frame: pd.DataFrame) -> Iterator[str]:
    for mean, error, has_star in zip(frame[".mean"], frame[".se"], is_partial(frame).tolist(), strict=True):
        yield with_error(mean, error) + "*" * has_star


def tables(result: xr.Dataset, options: Record, layout: Layout) -> Parts:
    summary = _curve_summary(result)
    summary = summary if "dim" in summary.dims else summary.expand_dims("dim")
    curves = _means(summary, "accuracy")
    curves[".missing"] = curves[".mean"].isnull() & (summary["dim"] <= kept_words(summary))
    more = {".has_gap": curves[".missing"].any("dim"), ".stop": unit_count(summary)}
    peaks = tidy(_peaks(curves).assign(more))
    # Where a mean is missing, the peak may lie there.
    at_least = np.where(peaks[".has_gap"] & (peaks[".mean"] < 1), "≥", "")
    axes, is_pivoted = list(axes_of(peaks)), layout.pivots(peaks)

    yield from model_line(options)
    protocol = f"the protocol {options['protocol']}" if options["protocol"] else "each protocol"
    yield f"Accuracy under {protocol}: mean ± standard error of {trials_line(result)}"
    if is_pivoted:
        shown = [peaks]
        yield "Each cell has the peak of the mean."
        yield from pivoted(peaks, at_least + list(_cells(peaks)), layout)
    else:
        # As many columns as fit in 80 characters.
        most = 2 if len(axes) > 3 else 4 if len(axes) == 2 and summary.sizes["dim"] == 4 else 3
        dims = spread_out(summary["dim"].values, most, int(np.min(np.asarray(options["attributes"]))))
        shown = [tidy(curves.sel(dim=dim)) for dim in dims]
        by_dimension = {f"K={dim}": _cells(frame) for dim, frame in zip(dims, shown, strict=True)}
        counts = {"realizations": list(map("{:,}".format, peaks[".stop"]))} if STOPPED_AT in result else {}
        yield listed(peaks, by_dimension | {"peak": at_least + list(map(figure, peaks[".mean"]))} | counts)
    if any((is_partial(frame) | frame[".missing"]).any() for frame in shown):
        yield from NO_VALUE
    if "emergence" in summary:
        yield from _turning_points(summary, options, layout if is_pivoted else None)
    elif summary.sizes["dim"] > 1:
        yield "This summary was stored without emergence and breakdown. Run its study again to get them."
    if names := _measured(result):
        yield "Your measurements, as mean ± standard error:"
        yield from mean_tables(result, names, axes, layout)


def _turning_points(summary: xr.Dataset, options: Record, pivot: Layout | None) -> Parts:
    emergence, breakdown = (f"{(UNRECORDED | options)[f'{event}_level']:.0%}" for event in EVENTS)
    yield f"Emergence is the first K at which a realization reaches {emergence} of its peak."
    yield f"Breakdown is the first K past that peak at which it falls below {breakdown} of it."
    yield "Both are medians of all realizations, with 95% intervals."
    last = summary["dim"].where(summary["accuracy_count"] > 0).max("dim")
    grid = tidy(summary[list(Turns._fields)].assign({".last": last}))
    medians = {event: [_median(event, point) for point in grid.to_dict("records")] for event in EVENTS}
    if pivot:
        for event, cells in medians.items():
            yield f"{event.capitalize()}:"
            yield from pivoted(grid, cells, pivot)
    else:
        counted = {"never\nbroke down": "never_broke_down", "never\nabove chance": "never_above_chance"}
        yield listed(
            grid, medians | {title: grid[name].map("{:,}".format) for title, name in counted.items()}
        )
    if any((summary[event].isnull() & summary[f"{event}_low"].notnull()).any() for event in EVENTS):
        yield UNSETTLED
    if not noiseless_curves_are_sound(summary) and (along(summary, "noise") == 0).any():
        yield "Without noise, round-off may have set these stored curves. Run the study again to mend that."


def _median(event: str, point: dict[str, float]) -> str:
    value, low, high = (point[event + part] for part in ("", "_low", "_high"))
    if np.isnan(low):
        return "at chance" if point["never_above_chance"] else "–"

    def shown(dim: float) -> str:
        return f"above {point['.last']:.0f}" if np.isinf(dim) else "?" if np.isnan(dim) else f"{dim:.10g}"

    has_no_interval = np.isinf(low) or (low == 0 and np.isinf(high))
    return shown(value) + ("" if has_no_interval else f" [{shown(low)}, {shown(high)}]")


def _accuracy_label(result: xr.Dataset) -> str:
    return ", ".join(["accuracy", *filter(None, [result.attrs.get("protocol")])]) + " (mean ± standard error)"


def accuracy(result: xr.Dataset, canvas: Canvas) -> None:
    canvas.layout.only(CURVE_ROLES, "the plot of accuracy")
    frame, dims = tidy(means(result, "accuracy")), result["dim"]
    for ax, rows, style in canvas.curves(
        frame, "dim", dims, ylabel=_accuracy_label(result), ylim=SHARE_LIMITS
    ):
        mean, error = rows[".mean"], rows[".se"]
        curve(ax, dims, mean, mean - error, mean + error, **style)


def eigenvalues(result: xr.Dataset, canvas: Canvas) -> None:
    canvas.layout.only(CURVE_ROLES, "the plot of eigenvalues")
    frame, ranks = tidy(means(result, "eigenvalues")), result["rank"]
    for ax, rows, style in canvas.curves(frame, "rank", ranks, **spectrum_axes(frame[".mean"])):
        mean, error = rows[".mean"].where(rows[".mean"] > 0), rows[".se"].where(rows[".se"] < rows[".mean"])
        curve(ax, ranks, mean, mean - error, mean + error, **style)


def _shown(result: xr.Dataset, layout: Layout) -> tuple[pd.DataFrame, str]:
    """The layout's value as the plots take it, and a name for it.

    The default is the breakdown where some point has one, and else the accuracy.
    """
    name, keeps_dim = layout.value, "dim" in layout.given.values()
    summary = _curve_summary(result) if name in (None, "accuracy", *EVENTS) else summarize(result)
    if name is None:
        has_breakdown = "breakdown" in summary and np.isfinite(summary["breakdown"]).any()
        name = "breakdown" if has_breakdown and not keeps_dim else "accuracy"
    medians = [prefix + event for prefix in CURVES.values() for event in EVENTS if prefix + event in summary]
    if name in medians:
        parts = {".mean": summary[name], ".low": summary[f"{name}_low"], ".high": summary[f"{name}_high"]}
        return tidy(xr.Dataset(parts | {".last": summary["dim"].max()})), name
    known = [str(each).removesuffix("_mean") for each in summary.data_vars if str(each).endswith("_mean")]
    require(name in known, f"value must be one of {', '.join(medians + known)}; got {name!r}.")
    data = _means(summary, name)
    return (
        (tidy(_peaks(data)), f"peak {name}") if "dim" in data.dims and not keeps_dim else (tidy(data), name)
    )


def breakdown(result: xr.Dataset, canvas: Canvas) -> None:
    against_axis(*_shown(result, canvas.layout), canvas)


def heatmap(result: xr.Dataset, canvas: Canvas) -> None:
    """On a grid of one axis, the dimension is the second."""
    layout = canvas.layout
    frame, name = _shown(result, layout)
    if not layout.arranged(frame, MAP_ROLES)["y"] and not layout.x and layout.value in (None, "accuracy"):
        canvas.layout = replace(layout, x="dim")
        frame, name = _shown(result, canvas.layout)
    heat_map(frame, name, canvas)


def _values(options: Record, name: str) -> list[object]:
    values = varied_in(options).get(name, options.get(name))
    return values if isinstance(values, list) else [values]


def _can_collapse(options: Record) -> bool:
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
    applies = _can_collapse(options)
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
    settings = {"xscale": "log", "xlabel": RESCALED, "ylabel": _accuracy_label(result), "ylim": SHARE_LIMITS}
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
    """Levels join at the height of their distance."""
    from scipy.cluster import hierarchy

    links = hierarchy.linkage(points, "complete")
    links[:, 2] = links[:, 2].round(9)
    places, heights = list(map(float, range(shape.levels))), [0.0] * shape.levels
    for left, right, height, _ in links:
        (a, low_a), (b, low_b) = ((places[int(child)], heights[int(child)]) for child in (left, right))
        ax.plot([a, a, b, b], [low_a, height, height, low_b], color=COLOURS[0], linewidth=1.2)
        places.append((a + b) / 2)
        heights.append(height)
    ax.set_xticks(range(0, shape.levels, math.ceil(shape.levels / 9)))
    ax.set(xlabel="level", ylabel="distance", ylim=0)


def geometry(result: xr.Dataset, canvas: Canvas) -> None:
    """Where the levels of each factor lie in the embedding of the unperturbed PMI."""
    canvas.layout.only(["col_wrap"], "the plot of geometry")
    names = recorded_options(result).get("factors")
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


FIGURES = {each.__name__: each for each in (accuracy, eigenvalues, breakdown, heatmap, collapse, geometry)}


def saved(options: Record) -> list[str]:
    """Each plot takes a second or so, so a study saves only those that answer its question."""
    varied = varied_in(options)
    axes = {name: cast(list[object], options[name] or []) for name in AXES} | dict(varied)
    spanned = sum(len(values) > 1 for values in axes.values()) if varied else 0
    wanted = {
        "breakdown": spanned > 0,
        "heatmap": spanned > 0,
        "collapse": spanned > 0 and _can_collapse(options),
        "geometry": bool(options["factors"]),
    }
    return [name for name in FIGURES if wanted.get(name, True)]
