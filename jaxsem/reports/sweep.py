"""Makes the tables and plots of `sweep`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import require
from ..montecarlo.moments import BY_REPLICATE, STATISTICS
from ..montecarlo.table import STOPPED_AT
from ..simulation.axes import AXES
from ..simulation.emergence import CURVES, EVENTS, HISTOGRAM, PEAK, Turns
from ..summaries.means import PAIRED, means, statistics
from ..summaries.recorded import along, kept_words, option_values, options_as, unit_count, varied_axes
from ..summaries.summary import Levels, summarize
from .canvas import CURVE_ROLES, SHARE_LIMITS, Canvas, curve, mark_x, spectrum_axes
from .captions import accuracy_label, model_line, trials_line, with_left_out
from .collapse import can_collapse, collapse
from .corpus_size import against_pairs
from .factors import geometry
from .layout import Layout, axes_of, listed, pivoted, tidy
from .plots import MAP_ROLES, against_axis, heat_map, is_partial
from .predictions import values_at
from .tables import Parts, figure, spread_out, with_error
from .user_trials import mean_tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NO_VALUE = (
    "* marks a mean that leaves out trials without a value, and – one that would leave out too many.",
    "Without noise, a trial has no value at a K among equal eigenvalues. It also has none if no question is",
    "left to ask, or at a K where its precision or solver cannot tell its words apart.",
)
UNSETTLED = "? means that the curves leave it open: it or their peak may lie at a K that has no value here."
SCRAMBLES = "Two such errors make less than a 95% interval. summary.csv has one, in accuracy_low and _high."
BUILT_IN = ("accuracy", "attribute_accuracy", "eigenvalues", "answered", HISTOGRAM, f"attribute_{HISTOGRAM}")
Draw = Callable[[xr.Dataset, Canvas], None]


@dataclass(frozen=True)
class SweepOptions:
    attributes: Sequence[int]
    protocol: str | None  # None if it is varied
    sampler: str
    summary_only: bool
    measure: str | None
    factors: Sequence[str] | None


def _curve_summary(result: xr.Dataset) -> xr.Dataset:
    """Return the summary, without the cost of the variables that tables and plots do not show."""
    needed = (
        "accuracy",
        *(f"{name}_{part}" for name in ("accuracy", HISTOGRAM) for part in STATISTICS),
        *Turns._fields,
        PEAK,
    )
    return summarize(result[[name for name in needed if name in result]])


def _measured(result: xr.Dataset) -> list[str]:
    """Return the names of what a user's `measure` returned."""
    options = options_as(SweepOptions, result)
    if not options.measure:
        return []
    if "accuracy" in result:
        names = [str(name) for name, values in result.items() if "noise_seed" in values.dims]
    else:
        names = [str(name).removesuffix("_se") for name in result if str(name).endswith("_se")]
        if "accuracy" + PAIRED in names and not options.summary_only:  # summarize had a reference
            names = [name for name in names if name not in [other + PAIRED for other in names]]
    return [name for name in names if name not in BUILT_IN and not name.endswith(BY_REPLICATE)]


def _lacks_questions(result: xr.Dataset) -> bool:
    """Return whether words were dropped, so that trials differ in their questions and may have none."""
    has_counts = "answered" in result or "answered_mean" in result
    return has_counts and bool((along(result, "keep") < 1).any())


def columns(result: xr.Dataset) -> xr.Dataset:
    names = [*(["answered"] if _lacks_questions(result) else []), *_measured(result)]
    return _curve_summary(result).assign(statistics(result, *names)).reset_coords(drop=True)


def _peaks(data: xr.Dataset) -> xr.Dataset:
    return data.isel(dim=data[".mean"].fillna(-np.inf).argmax("dim"))


def _peak_may_be_higher(summary: xr.Dataset) -> xr.DataArray:
    """Return whether a mean is missing, or a K that was not scored lies before the peak or next to it."""
    mean = summary["accuracy_mean"]
    words = kept_words(summary)
    has_gap = (mean.isnull() & (summary["dim"] <= words)).any("dim")
    needed = np.minimum(mean.fillna(-np.inf).idxmax("dim") + 1, words)
    is_skipped = (summary["dim"] <= needed).sum("dim") < needed
    return (has_gap | is_skipped) & (mean.max("dim") < 1)


def _cells(frame: pd.DataFrame) -> Iterator[str]:
    for mean, error, has_star in zip(frame[".mean"], frame[".se"], is_partial(frame).tolist(), strict=True):
        yield with_error(mean, error) + "*" * has_star


def _realizations(with_value: int, total: int) -> str:
    return f"{total:,}" if with_value == total else f"{with_value:,} of {total:,}"


def tables(result: xr.Dataset, layout: Layout) -> Parts:
    options = options_as(SweepOptions, result)
    summary = _curve_summary(result)
    summary = summary if "dim" in summary.dims else summary.expand_dims("dim")
    curves = means(summary, "accuracy")
    curves[".missing"] = curves[".mean"].isnull() & (summary["dim"] <= kept_words(summary))
    more = {".may_be_higher": _peak_may_be_higher(summary), ".stop": unit_count(summary)}
    more[".count"] = summary["accuracy_count"].max("dim")
    if has_few_questions := _lacks_questions(result):
        more[".questions"] = means(result, "answered")[".mean"]
    peaks = tidy(_peaks(curves).assign(more))
    at_least = np.where(peaks[".may_be_higher"], "≥", "")
    peak_cells = at_least + list(map(figure, peaks[".mean"]))
    support = {}
    if STOPPED_AT in result or (peaks[".count"] < peaks[".stop"]).any():
        support["realizations"] = list(map(_realizations, peaks[".count"], peaks[".stop"]))
    if has_few_questions:
        support["questions\nper trial"] = [figure(mean, ",.1f") for mean in peaks[".questions"]]
    axes = list(axes_of(peaks))
    is_pivoted = layout.pivots(peaks)

    yield from model_line(result)
    protocol = f"the protocol {options.protocol}" if options.protocol else "each protocol"
    yield f"Accuracy under {protocol}: mean ± standard error of {trials_line(result)}"
    if is_pivoted:
        shown = [peaks]
        yield "Each cell has the peak of the mean."
        yield from pivoted(peaks, at_least + list(_cells(peaks)), layout)
        for title, cells in support.items():
            yield title.replace("\n", " ").capitalize() + ":"
            yield from pivoted(peaks, cells, layout)
    else:
        # As many columns as fit in 80 characters.
        most = 2 if len(axes) > 3 else 4 if len(axes) == 2 and summary.sizes["dim"] == 4 else 3
        dims = spread_out(summary["dim"].values, most, min(options.attributes))
        shown = [tidy(curves.sel(dim=dim)) for dim in dims]
        by_dimension = {f"K={dim}": _cells(frame) for dim, frame in zip(dims, shown, strict=True)}
        yield listed(peaks, by_dimension | {"peak": peak_cells} | support)
    if options.sampler == "sobol":
        yield SCRAMBLES
    if any((is_partial(frame) | frame[".missing"]).any() for frame in shown):
        yield from NO_VALUE
    if "emergence" in summary:
        yield from _turning_points(summary, peak_cells, layout if is_pivoted else None)
    if names := _measured(result):
        yield "Your measurements, as mean ± standard error:"
        yield from mean_tables(result, names, axes, layout)


def _turning_points(summary: xr.Dataset, peaks: Iterable[str], pivot: Layout | None) -> Parts:
    levels = options_as(Levels, summary)
    emergence = f"{levels.emergence_level:.0%}"
    breakdown = f"{levels.breakdown_level:.0%}"
    yield f"Emergence is the first K at which a realization reaches {emergence} of its peak."
    yield f"Breakdown is the first K past that peak at which it falls below {breakdown} of it."
    have_all_curves = (summary["accuracy_count"].max("dim") == unit_count(summary)).all()
    counted_curves = "all realizations" if have_all_curves else "the realizations that have a value"
    yield f"Both are medians of {counted_curves}, with 95% intervals."
    last = summary["dim"].where(summary["accuracy_count"] > 0).max("dim")
    grid = tidy(summary[list(Turns._fields)].assign({".last": last}))
    medians = {event: [_median(event, point) for point in grid.to_dict("records")] for event in EVENTS}
    if pivot:
        for event, cells in medians.items():
            yield f"{event.capitalize()}:"
            with_peaks = [f"{cell}, peak {peak}" for cell, peak in zip(cells, peaks, strict=True)]
            yield from pivoted(grid, with_peaks if event == "emergence" else cells, pivot)
    else:
        is_cut_off = (summary["dim"].max() < kept_words(summary)).any()
        unbroken = f"unbroken\nat K={summary['dim'].max().item()}" if is_cut_off else "never\nbroke down"
        counted = {unbroken: "never_broke_down", "never\nabove chance": "never_above_chance"}
        counts = {title: grid[name].map("{:,}".format) for title, name in counted.items()}
        yield listed(grid, {"peak": peaks} | medians | counts)
    if any((summary[event].isnull() & summary[f"{event}_low"].notnull()).any() for event in EVENTS):
        yield UNSETTLED


def _median(event: str, point: dict[str, float]) -> str:
    value, low, high = (point[event + part] for part in ("", "_low", "_high"))
    if np.isnan(low):
        return "at chance" if point["never_above_chance"] else "–"

    def shown(dim: float) -> str:
        return f"above {point['.last']:.0f}" if np.isinf(dim) else "?" if np.isnan(dim) else f"{dim:.10g}"

    if np.isnan(value) and low > point[".last"]:
        return f"? ({shown(np.inf)})"
    has_no_interval = np.isinf(low) or (low == 0 and np.isinf(high))
    return shown(value) + ("" if has_no_interval else f" [{shown(low)}, {shown(high)}]")


def _with_attributes(result: xr.Dataset, frame: pd.DataFrame) -> pd.DataFrame:
    """Add each row's number of attributes as `.d`, unless the model has factors or a slice dropped it."""
    if "attributes" in frame:
        return frame.assign(**{".d": pd.to_numeric(frame["attributes"].astype(object), errors="coerce")})
    attributes = values_at(result, "attributes")
    if len(attributes) != 1 or not attributes[0] or options_as(SweepOptions, result).factors:
        return frame
    return frame.assign(**{".d": attributes[0]})


def _against_dims(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw accuracy against K, and mark K = d in each panel."""
    frame = _with_attributes(result, tidy(means(result, "accuracy")))
    dims = result["dim"]
    xlabel = with_left_out("dimension K", frame)
    settings = {"xlabel": xlabel, "ylabel": accuracy_label(result), "ylim": SHARE_LIMITS}
    attributes: dict[Axes, set[float]] = {}
    for ax, rows, style in canvas.curves(frame, "dim", dims, **settings):
        mean = rows[".mean"]
        error = rows[".se"]
        curve(ax, dims, mean, mean - error, mean + error, **style)
        attributes.setdefault(ax, set()).update(rows.get(".d", ()))
    for ax, of_panel in attributes.items():
        for d in of_panel:
            if dims.min() <= d <= dims.max():
                mark_x(ax, d, "K = d" if len(of_panel) == 1 else f"K = d = {d:g}")


def accuracy(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw accuracy against the layout's x, which is K by default."""
    canvas.layout.only((*CURVE_ROLES, "x"), "the plot of accuracy")
    if canvas.layout.x in (None, "dim"):
        canvas.clear_x()
        _against_dims(result, canvas)
    elif canvas.layout.x == "pairs":
        canvas.clear_x()
        against_pairs(result, canvas)
    else:
        against_axis(*_shown(result, replace(canvas.layout, value="accuracy")), canvas)


def pairs(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw accuracy against the pairs, unless the user names another x or gives the pairs another place."""
    is_placed = "pairs" in (canvas.layout.row, canvas.layout.col, canvas.layout.hue)
    draw = accuracy if is_placed or canvas.layout.x else against_pairs
    draw(result, canvas)


def eigenvalues(result: xr.Dataset, canvas: Canvas) -> None:
    canvas.layout.only(CURVE_ROLES, "the plot of eigenvalues")
    frame = tidy(means(result, "eigenvalues"))
    ranks = result["rank"]
    for ax, rows, style in canvas.curves(frame, "rank", ranks, **spectrum_axes(frame[".mean"])):
        mean = rows[".mean"].where(rows[".mean"] > 0)
        error = rows[".se"].where(rows[".se"] < rows[".mean"])
        curve(ax, ranks, mean, mean - error, mean + error, **style)


def _shown(result: xr.Dataset, layout: Layout) -> tuple[pd.DataFrame, str]:
    """Return the layout's value as the plots take it, and a name for it.

    The default is the breakdown where some point has one, and else the accuracy.
    """
    name = layout.value
    keeps_dim = "dim" in layout.given.values()
    summary = _curve_summary(result) if name in (None, "accuracy", *EVENTS) else summarize(result)
    if name is None:
        has_breakdown = "breakdown" in summary and np.isfinite(summary["breakdown"]).any()
        name = "breakdown" if has_breakdown and not keeps_dim else "accuracy"
    medians = [prefix + event for prefix in CURVES.values() for event in EVENTS if prefix + event in summary]
    if name in medians:
        parts = {".mean": summary[name], ".low": summary[f"{name}_low"], ".high": summary[f"{name}_high"]}
        parts[".peak"] = summary[name.removesuffix("emergence").removesuffix("breakdown") + PEAK]
        return tidy(xr.Dataset(parts | {".last": summary["dim"].max()})), name
    variables = map(str, summary.data_vars)
    known = [variable.removesuffix("_mean") for variable in variables if variable.endswith("_mean")]
    require(name in known, f"value must be one of {', '.join(medians + known)}; got {name!r}.")
    data = means(summary, name)
    if "dim" in data.dims and not keeps_dim:
        return tidy(_peaks(data)), f"peak {name}"
    if name == "accuracy" and "breakdown" in summary:
        data[".breakdown"] = summary["breakdown"]
    return tidy(data), name


def breakdown(result: xr.Dataset, canvas: Canvas) -> None:
    against_axis(*_shown(result, canvas.layout), canvas)


def heatmap(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the layout's value over two axes. On a grid of one axis, the dimension is the second."""
    layout = canvas.layout
    frame, name = _shown(result, layout)
    if not layout.arranged(frame, MAP_ROLES)["y"] and not layout.x and layout.value in (None, "accuracy"):
        canvas.layout = replace(layout, x="dim")
        frame, name = _shown(result, canvas.layout)
    if "dim" in (canvas.layout.x, canvas.layout.y):
        frame = _with_attributes(result, frame)
    heat_map(frame, name, canvas)


FIGURES: dict[str, Draw] = {
    draw.__name__: draw for draw in (accuracy, eigenvalues, breakdown, heatmap, collapse, geometry, pairs)
}


def figures(result: xr.Dataset) -> dict[str, Draw]:
    """Return the plots with the default first, which is `pairs` if the result has several numbers of them."""
    return {"pairs": pairs, **FIGURES} if result.sizes.get("pairs", 1) > 1 else FIGURES


def saved(study: xr.Dataset) -> list[str]:
    """Name the plots that answer a study's question. It saves no others, since each takes a second or so."""
    varied = varied_axes(study)
    has_span = bool(varied) and any(len(option_values(study, name)) > 1 for name in (*AXES, *varied))
    wanted = {
        "breakdown": has_span,
        "heatmap": has_span,
        "collapse": has_span and can_collapse(study),
        "geometry": bool(options_as(SweepOptions, study).factors),
        "pairs": len(option_values(study, "pairs")) > 1,
    }
    return [name for name in FIGURES if wanted.get(name, True)]
