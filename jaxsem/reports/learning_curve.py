"""Makes the tables and plots of `analyze` over sizes of the corpus, with its two kinds of error."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..errors import require
from ..summaries.learning_curve import corpus_size, text_summary
from ..summaries.recorded import options_as
from .canvas import COLOURS, MAX_PANELS_A_SIDE, SHARE_LIMITS, Canvas, curve, line_style, literal
from .families import fullest, say_if_cut
from .layout import listed, spread, tidy
from .tables import MOST_DIMENSIONS, Parts, figure, label, spread_out, table, with_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 4
MOST_SIZES = 6
GREY = "0.3"
SIZE_MARGIN = 1.15  # the factor by which an axis of sizes reaches past them
MOST_FAMILY_PANELS = 40
SAMPLES = {
    "documents": "disjoint random sets of documents",
    "pairs": "disjoint thinnings of the counts, which keep each pair independently",
}
STANDARD_ERRORS = {
    "documents": "± is the standard error across those sets. It is for other text, with these questions.",
    "pairs": "± is the standard error across those thinnings. Real documents may vary more.",
}
INTERVALS = "The 95% interval is over the questions' pairs of words. It is for other questions, on this text."
# The curves of a variant of the corpus, with their names and dashes.
VARIANT_LOOKS = {
    "thinned": ("independent pairs, one draw", ":"),
    "pruned": ("pruned", "--"),
    "control": ("random sentences deleted", "-."),
}


@dataclass(frozen=True)
class CurveOptions:
    tokens: Sequence[int] | None = None
    vary: Mapping[str, Sequence[object]] | None = None
    sampling: str | None = None


def has_sizes(result: xr.Dataset) -> bool:
    """Return whether the study has the axis `realization`, which a slice may have lost."""
    options = options_as(CurveOptions, result)
    return bool(options.tokens or options.vary)


def _summary(result: xr.Dataset) -> xr.Dataset:
    """Return the summary, with the axes that a slice may have lost and that every view needs."""
    lost = [axis for axis in ("tokens", "dim", "family") if axis in result.coords and axis not in result.dims]
    for axis in lost:
        along = [name for name in map(str, result) if _varies_along(name, axis)]
        result = result.drop_vars(axis).assign(result[along].expand_dims(axis).data_vars)
    return text_summary(result.drop_vars("eigenvalues", errors="ignore"))


def _varies_along(name: str, axis: str) -> bool:
    if axis == "tokens":
        return name not in ("answered", "total")
    if axis == "dim":
        return "accuracy" in name
    return name.startswith(("accuracy", "answered", "total", "deleted_tokens"))


def columns(result: xr.Dataset) -> xr.Dataset:
    """Return the variables of `summary.csv`, which has a row for each point, dimension and family."""
    return _summary(result)


def _best(summary: xr.Dataset) -> dict[str, int]:
    """Return the place on each axis, K among them, at which the largest corpus with any trial does best."""
    accuracy = summary["overall_accuracy_mean"]
    place = {}
    if "tokens" in accuracy.dims:
        has_trials = accuracy.notnull().any([axis for axis in accuracy.dims if axis != "tokens"])
        place["tokens"] = int((accuracy["tokens"] * has_trials).values.argmax())
    at_size = accuracy.isel(place).fillna(-1)
    indices = np.unravel_index(at_size.values.argmax(), at_size.shape)
    return place | {str(axis): int(index) for axis, index in zip(at_size.dims, indices, strict=True)}


def at_best_point(result: xr.Dataset) -> xr.Dataset:
    """Return the trials at the point where the largest corpus does best."""
    return result.isel(_best(_summary(result)) | {"dim": slice(None)}, missing_dims="ignore")


def point_name(result: xr.Dataset, *others: str) -> str:
    """Return words such as "window 5, target pmi" for the axes on which a slice has one value."""
    axes = (*(options_as(CurveOptions, result).vary or ()), "target", *others)
    held = [axis for axis in axes if axis in result.coords and not result[axis].ndim]
    forms = {"dim": "K = {}", "tokens": "{:,} tokens"}
    values = {axis: result[axis].item() for axis in held}
    return ", ".join(
        forms[axis].format(value) if axis in forms else f"{axis} {label(value)}"
        for axis, value in values.items()
    )


def _size(tokens: float) -> str:
    """Return a number of tokens in three digits, such as 32.3M."""
    power = min(int(math.log10(max(tokens, 1))) // 3, 4)
    return f"{float(f'{tokens / 1000**power:.3g}'):g}{('', 'k', 'M', 'G', 'T')[power]}"


def _cells(summary: xr.Dataset, name: str, like: xr.DataArray, form: str = ".3f") -> list[str]:
    """Return a variable's mean with its error, for each point of `like`."""
    means, errors = (_flat(summary[f"{name}_{part}"], like) for part in ("mean", "se"))
    return [with_error(mean, error, form) for mean, error in zip(means, errors, strict=True)]


def _flat(values: xr.DataArray, like: xr.DataArray) -> np.ndarray:
    return values.broadcast_like(like).transpose(*like.dims).values.ravel()


def _intervals(summary: xr.Dataset, name: str, like: xr.DataArray) -> list[str]:
    ends = zip(*(_flat(summary[f"{name}_{end}"], like) for end in ("low", "high")), strict=True)
    return [f"{low:.3f} to {high:.3f}" if math.isfinite(low) else "–" for low, high in ends]


def _pruning_columns(summary: xr.Dataset, scope: str, like: xr.DataArray) -> dict[str, list[str]]:
    titles = {"accuracy_pruned": "pruned", "accuracy_control": "control", "pruning_effect": "effect"}
    held = {name: title for name, title in titles.items() if f"{scope}{name}_mean" in summary}
    return {title: _cells(summary, scope + name, like) for name, title in held.items()}


def tables(result: xr.Dataset) -> Parts:
    summary = _summary(result)
    best = _best(summary)
    at_dim = summary.isel(dim=best["dim"])
    points = at_dim["overall_accuracy_mean"].reset_coords(drop=True)
    points = points if points.ndim else points.expand_dims(target=[summary["target"].item()])
    grid = tidy(points.to_dataset())
    if "tokens" in grid:
        grid["tokens"] = grid["tokens"].cat.rename_categories("{:,}".format)

    questions = f"{int(summary['answered'].sum()):,} of {int(summary['total'].sum()):,} questions"
    options = options_as(CurveOptions, result)
    lead = f"Accuracy on {questions} under the protocol {result.protocol}"
    if set(options.tokens or ()) <= {corpus_size(result)}:
        yield f"{lead}, in the whole corpus."
    else:
        yield f"{lead}, in {SAMPLES[str(options.sampling)]}."
        yield STANDARD_ERRORS[str(options.sampling)]
    yield INTERVALS
    by_dim = {
        f"K={dim}": _cells(summary.sel(dim=dim), "overall_accuracy", points)
        for dim in spread_out(summary["dim"].values, MOST_DIMENSIONS)
    }
    yield listed(grid, {"sets": _flat(at_dim["overall_accuracy_count"], points), **by_dim})

    yield f"At K = {int(at_dim['dim'])}, which is best for the largest corpus"
    details = {
        "accuracy": _cells(at_dim, "overall_accuracy", points),
        "95% interval\nover pairs": _intervals(at_dim, "overall_accuracy", points),
    }
    if _has_thinning(summary):
        details["independent\npairs"] = _cells(at_dim, "overall_accuracy_thinned", points)
    details |= _pruning_columns(at_dim, "overall_", points)
    details["words\nlacking"] = [
        figure(count, ",.0f") for count in _flat(at_dim["lacking_words_mean"], points)
    ]
    yield listed(grid, details)
    if "effect" in details:
        baseline = "control" if "control" in details else "accuracy"
        yield f"The effect is the pruned accuracy less the {baseline}, within each set."
    yield from _family_tables(summary, best)


def _has_thinning(summary: xr.Dataset) -> bool:
    """Return whether any size has a thinned corpus other than the whole one."""
    if "overall_accuracy_thinned_mean" not in summary:
        return False
    is_part = ~summary["tokens"].isin([corpus_size(summary)])
    return bool((summary["overall_accuracy_thinned_mean"].notnull() & is_part).any())


def _emergence(at: xr.Dataset, scope: str, last_dim: int) -> str:
    emergence = figure(at[f"{scope}emergence"], ".0f")
    return f"{emergence}*" if at[f"{scope}peak_dim"] == last_dim else emergence


def _half_size(at: xr.Dataset, scope: str) -> str:
    size = float(at[f"{scope}half_tokens"])
    high = float(at[f"{scope}half_tokens_high"])
    if math.isfinite(size):
        return _size(size)
    return f"≤ {_size(high)}" if math.isfinite(high) else "–"


def _by_family(summary: xr.Dataset) -> Iterator[tuple[str, xr.Dataset, str]]:
    """Yield the name, the slice and the prefix of the variables for each family, and for all questions."""
    for index, family in enumerate(summary["family"].values):
        yield family, summary.isel(family=index), ""
    yield "all", summary, "overall_"


def _family_tables(summary: xr.Dataset, best: Mapping[str, int]) -> Parts:
    curves = summary.isel({axis: index for axis, index in best.items() if axis != "tokens"})
    has_curves = curves.sizes.get("tokens", 0) > 1
    if has_curves:
        shown = curves.isel(tokens=spread(curves.sizes["tokens"], MOST_SIZES))
        sizes = shown["tokens"]
        rows = [[name, *_cells(at, f"{scope}accuracy", sizes)] for name, at, scope in _by_family(shown)]
        yield f"By family and size, at {point_name(curves, 'dim')}. summary.csv has the other points."
        yield table(["family", *map(_size, sizes.values)], rows)

    largest = summary.isel(best)
    last_dim = int(summary["dim"].max())
    details = []
    for name, at, scope in _by_family(largest):
        point = at[f"{scope}accuracy_mean"]
        columns = {
            "family": [name],
            "answered": [f"{int(at['answered'].sum())}/{int(at['total'].sum())}"],
            "accuracy": _cells(at, f"{scope}accuracy", point),
            "95% interval\nover pairs": _intervals(at, f"{scope}accuracy", point),
            **_pruning_columns(at, scope, point),
        }
        if summary.sizes["dim"] > 1:
            columns["emerges\nat K"] = [_emergence(at, scope, last_dim)]
        if has_curves:
            columns["half at\ntokens"] = [_half_size(at, scope)]
        details.append([cell for (cell,) in columns.values()])
    yield f"By family, at {point_name(largest, 'tokens', 'dim')}"
    yield table(columns, details)
    if summary.sizes["dim"] > 1:
        yield "A family emerges at the first of these K that reaches 90% of its peak. * means it still rises."
    if has_curves:
        yield "The last column is the size of corpus at which it reaches half of its best accuracy."


def size_axis(ax: "Axes", sizes: np.ndarray) -> None:
    """Make the x axis one for these numbers of tokens."""
    from matplotlib.ticker import NullLocator

    shown = sizes[spread(len(sizes), MOST_SIZES)]
    ax.set_xlim(sizes.min() / SIZE_MARGIN, sizes.max() * SIZE_MARGIN)
    ax.set_xscale("log")
    ax.set_xticks(shown, map(_size, shown))
    ax.xaxis.set_minor_locator(NullLocator())


def _draw_curve(ax: "Axes", at: xr.Dataset, scope: str, index: int, name: str | None) -> None:
    """Draw the mean with its standard error, in the band of its interval, and the curves of the variants."""
    sizes = at["tokens"].values
    colour = COLOURS[index]
    accuracy = f"{scope}accuracy"
    ax.fill_between(sizes, at[f"{accuracy}_low"], at[f"{accuracy}_high"], color=colour, alpha=0.12, lw=0)
    curve(ax, sizes, at[f"{accuracy}_mean"], **line_style(index, name))
    ax.errorbar(sizes, at[f"{accuracy}_mean"], at[f"{accuracy}_se"], fmt="none", color=colour, capsize=2)
    for variant, (_, dash) in _variants(at).items():
        ax.plot(sizes, at[f"{accuracy}_{variant}_mean"], dash, color=colour, linewidth=1.3)


def _variants(summary: xr.Dataset) -> dict[str, tuple[str, str]]:
    held = {name: style for name, style in VARIANT_LOOKS.items() if f"accuracy_{name}_mean" in summary}
    return {name: style for name, style in held.items() if name != "thinned" or _has_thinning(summary)}


def _explain(ax: "Axes", summary: xr.Dataset) -> None:
    """Add the legend's entries for the dashes and for the two errors."""
    sets = "documents" if options_as(CurveOptions, summary).sampling == "documents" else "thinned counts"
    ax.plot([], [], "o-", color=GREY, markersize=3.5, label=f"{sets}: mean ±\nstandard error over sets")
    for name, dash in _variants(summary).values():
        ax.plot([], [], dash, color=GREY, linewidth=1.3, label=name)
    ax.fill_between([], [], [], color=GREY, alpha=0.12, lw=0, label="95% interval over\nthe questions' pairs")


def _size_summary(result: xr.Dataset) -> xr.Dataset:
    require("tokens" in result.coords, "This result has no sizes of corpus. Give analyze several tokens.")
    return _summary(result)


def against_tokens(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the overall accuracy against the size of the corpus, with a curve for each of a few K."""
    if canvas.layout.x not in (None, "tokens"):
        return against_dims(result, canvas)
    canvas.clear_x()
    canvas.layout.only(("row", "col", "col_wrap"), "the learning curve")
    summary = _size_summary(result)
    dims = spread_out(summary["dim"].values, MOST_CURVES)
    panels = summary["overall_accuracy_mean"].isel(tokens=0, dim=0).reset_coords(drop=True)
    panels = panels if panels.ndim else panels.expand_dims(target=[summary["target"].item()])
    frame = tidy(panels.to_dataset())
    roles = canvas.placed.arranged(frame, ("col", "row"))
    labels = {"xlabel": "tokens in the corpus", "ylabel": f"accuracy, {result.protocol}"}
    for ax, rows in canvas.facets(frame, roles, **labels):
        place = np.unravel_index(rows.index[0], panels.shape)
        at = summary.isel(dict(zip(panels.dims, place, strict=True)), missing_dims="ignore")
        for index, dim in enumerate(dims):
            _draw_curve(ax, at.sel(dim=dim), "overall_", index, f"K = {dim}")
        size_axis(ax, summary["tokens"].values)
        if len(frame) == 1:
            ax.set_title(literal(f"{point_name(at)}, {int(summary['answered'].sum()):,} questions"))
    canvas.panels[0].set_ylim(bottom=0)
    _explain(canvas.panels[-1], summary)


def families_against_tokens(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw each family's learning curve in a panel, at the point and K that are best over all."""
    canvas.layout.only((), "the learning curves of the families")
    summary = _size_summary(result)
    curves = summary.isel({axis: index for axis, index in _best(summary).items() if axis != "tokens"})
    shown = fullest(summary["answered"], MOST_FAMILY_PANELS)
    across = min(math.ceil(len(shown) ** 0.5), MAX_PANELS_A_SIDE)
    ylabel = f"accuracy, {result.protocol}, at {literal(point_name(curves, 'dim'))}"
    panels = canvas.grid(len(shown), across, xlabel="tokens in the corpus", ylabel=ylabel, ylim=SHARE_LIMITS)
    for ax, family in zip(panels, shown, strict=True):
        at = curves.isel(family=family)
        _draw_curve(ax, at, "", 0, None)
        size_axis(ax, summary["tokens"].values)
        ax.set_title(f"{literal(at['family'].item())}\n{int(at['answered']):,} questions")
    _explain(panels[-1], summary)
    say_if_cut(canvas, len(shown), summary["answered"])


def against_dims(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the overall accuracy against K, with its standard error, and what pruning leaves of it."""
    if canvas.layout.x == "tokens":
        return against_tokens(result, canvas)
    require(canvas.layout.x in (None, "dim"), f"x must be dim or tokens; got {canvas.layout.x!r}.")
    canvas.clear_x()
    canvas.layout.only(("row", "col", "hue", "col_wrap"), "the plot against K")
    summary = _summary(result)
    prunings = {name: style for name, style in _variants(summary).items() if name != "thinned"}
    pruned_means = [f"{variant}_mean" for variant in prunings]
    names = [f"overall_accuracy_{name}" for name in ("mean", "se", *pruned_means)]
    frame = tidy(summary[names].reset_coords(drop=True))
    ylabel = f"accuracy, {result.protocol} (mean ± standard error)"
    for ax, rows, style in canvas.curves(frame, "dim", summary["dim"], ylabel=ylabel, ylim=SHARE_LIMITS):
        mean = rows["overall_accuracy_mean"]
        error = rows["overall_accuracy_se"]
        curve(ax, rows["dim"], mean, mean - error, mean + error, **style)
        for variant, (_, dash) in prunings.items():
            pruned = rows[f"overall_accuracy_{variant}_mean"]
            ax.plot(rows["dim"].to_numpy(), pruned, f".{dash}", color=style["color"], linewidth=1.3)
    for name, dash in prunings.values():
        canvas.panels[-1].plot([], [], dash, color=GREY, linewidth=1.3, label=name)
