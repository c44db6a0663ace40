"""The tables of `sweep`."""

from functools import partial

import numpy as np
import xarray as xr
from rich.table import Table

from ..core.options import Record
from ..io.results import recorded_options
from ..io.upgrades import UNRECORDED, noiseless_curves_are_sound
from ..montecarlo.moments import STATISTICS
from .layout import MAX_ROWS, Layout, pivoted, places, values_at
from .means import mean_tables
from .recorded import along, kept_words, model_line
from .summary import statistics, summarize, trials_line
from .tables import Parts, figure, spread_out, table, with_error
from .turning import EVENTS, TALLY, Turns

NO_VALUE = (
    "* marks a mean that leaves out trials without a value, and – one that would leave out too many.",
    "Without noise, a trial has no value at a K among equal eigenvalues, or where only --float64 would tell",
    "its words apart. It also has none if no question is left to ask.",
)
UNSETTLED = "? means that the curves leave it open: they have no value there, or --dims cuts them off."
BUILT_IN = ("accuracy", "attribute_accuracy", "eigenvalues", "answered", TALLY, f"attribute_{TALLY}")


def curve_summary(result: xr.Dataset) -> xr.Dataset:
    """`summarize`, without the cost of the variables that tables and plots do not show."""
    needed = (
        "accuracy",
        *(f"{name}_{part}" for name in ("accuracy", TALLY) for part in STATISTICS),
        *Turns._fields,
    )
    return summarize(result[[name for name in needed if name in result]])


def tables(result: xr.Dataset, options: Record, layout: Layout | None = None) -> Parts:
    if result.attrs["kind"] == "estimate":
        yield from _estimate(result)
        return
    summary, layout = curve_summary(result), (layout or Layout()).or_recorded(result, ("row", "col"))
    summary = summary if "dim" in summary.dims else summary.expand_dims("dim")
    counts = summary["accuracy_count"]
    summary["is_partial"] = (counts < counts.max()) & summary["accuracy_mean"].notnull()
    summary["is_missing"] = summary["accuracy_mean"].isnull() & (summary["dim"] <= kept_words(summary))
    grid = counts.isel(dim=0, drop=True)
    pivot = layout.arranged(grid, ("row", "col", "rest"))
    rows, columns = pivot["rest"] + pivot["row"], pivot["col"]
    is_pivoted = bool(layout.given or (columns and grid.size > MAX_ROWS))

    yield from model_line(options)
    protocol = f"the protocol {options['protocol']}" if options["protocol"] else "each protocol"
    yield f"Accuracy under {protocol}: mean ± standard error of {trials_line(result)}"
    if is_pivoted:
        yield "Each cell has the peak of the mean."
        yield from pivoted(summary, rows, columns, _peak)
        shown = summary.isel(dim=summary["accuracy_mean"].fillna(-1).argmax("dim"))
    else:
        # As many columns as fit in 80 characters.
        most = 2 if grid.ndim > 3 else 4 if grid.ndim == 2 and summary.sizes["dim"] == 4 else 3
        dims = spread_out(summary["dim"].values, most, int(np.min(np.asarray(options["attributes"]))))
        yield _by_dimension(summary, list(map(str, grid.dims)), dims)
        shown = summary.sel(dim=dims)
    if (shown["is_partial"] | shown["is_missing"]).any():
        yield from NO_VALUE
    if "emergence" in summary:
        yield from _turning_points(summary, options, (rows, columns) if is_pivoted else None)
    elif summary.sizes["dim"] > 1:
        yield "This summary was stored without emergence and breakdown. Run its study again to get them."
    if names := _measured(result):
        yield "Your measurements, as mean ± standard error:"
        yield from mean_tables(result, names, list(map(str, grid.dims)), layout)


def _measured(result: xr.Dataset) -> list[str]:
    """The names of what a user's `measure` returned."""
    if not recorded_options(result).get("measure"):
        return []
    if "accuracy" in result:
        names = [str(name) for name, values in result.items() if "noise_seed" in values.dims]
    else:
        names = [str(name).removesuffix("_se") for name in result if str(name).endswith("_se")]
    return [name for name in names if name not in BUILT_IN and not name.endswith("_difference")]


def _turning_points(summary: xr.Dataset, options: Record, pivot: tuple[list[str], list[str]] | None) -> Parts:
    emergence, breakdown = (f"{(UNRECORDED | options)[f'{event}_level']:.0%}" for event in EVENTS)
    yield f"Emergence is the first K at which a realization reaches {emergence} of its peak."
    yield f"Breakdown is the first K past that peak at which it falls below {breakdown} of it."
    yield "Both are medians of all realizations, with 95% intervals."
    counted = ("never_broke_down", "never_above_chance")
    if pivot:
        for event in EVENTS:
            yield f"\n{event.capitalize()}:"
            yield from pivoted(summary, *pivot, partial(_median, event))
    else:
        axes, cells = list(map(str, summary["emergence"].dims)), []
        for place in places(summary, axes):
            at = summary.isel(place)
            found = [*(_median(event, at) for event in EVENTS), *(f"{at[name].item():,}" for name in counted)]
            cells.append([*values_at(summary, place).values(), *found])
        yield table([*axes, *EVENTS, "never\nbroke down", "never\nabove chance"], cells, len(axes))
    if any((summary[event].isnull() & summary[f"{event}_low"].notnull()).any() for event in EVENTS):
        yield UNSETTLED
    if not noiseless_curves_are_sound(summary) and (along(summary, "noise") == 0).any():
        yield "Without noise, round-off may have set these stored curves. Run the study again to mend that."


def _median(event: str, at: xr.Dataset) -> str:
    value, low, high = (at[event + part].item() for part in ("", "_low", "_high"))
    if np.isnan(low):
        return "at chance" if at["never_above_chance"] else "–"
    last = at["dim"].where(at["accuracy_count"] > 0).max().item()

    def shown(dim: float) -> str:
        return f"above {last:.0f}" if np.isinf(dim) else "?" if np.isnan(dim) else f"{dim:.10g}"

    has_no_interval = np.isinf(low) or (low == 0 and np.isinf(high))
    return shown(value) + ("" if has_no_interval else f" [{shown(low)}, {shown(high)}]")


def _mean(at: xr.Dataset) -> str:
    return with_error(at["accuracy_mean"], at["accuracy_se"]) + "*" * at["is_partial"].item()


def _at_least(at: xr.Dataset) -> str:
    """Where a mean is missing, the peak may lie there."""
    return "≥" * bool(at["is_missing"].any() and at["accuracy_mean"].max() < 1)


def _peak(at: xr.Dataset) -> str:
    return _at_least(at) + _mean(at.isel(dim=at["accuracy_mean"].fillna(-1).argmax("dim").item()).squeeze())


def _by_dimension(summary: xr.Dataset, axes: list[str], dims: list[int]) -> Table:
    rows = []
    for place in places(summary, axes):
        at = summary.isel(place)
        means = [_mean(at.sel(dim=dim)) for dim in dims]
        rows.append(
            [*values_at(summary, place).values(), *means, _at_least(at) + figure(at["accuracy_mean"].max())]
        )
    return table([*axes, *(f"K={dim}" for dim in dims), "peak"], rows, len(axes))


def _estimate(result: xr.Dataset) -> Parts:
    seconds = float(result["seconds"])
    time = (
        f"{seconds / 3600:,.1f} h"
        if seconds > 7200
        else f"{seconds / 60:.0f} min"
        if seconds > 120
        else f"{seconds:.0f} s"
    )
    sizes = [f"{float(result[name]) / 1e6:,.1f} MB" for name in ("memory_bytes", "disk_bytes")]
    yield table(
        ["trials", "time", "memory beyond JAX's own", "disk"],
        [[f"{int(result['trials']):,}", time, *sizes]],
        0,
    )


def tidy(result: xr.Dataset) -> xr.Dataset:
    return curve_summary(result).assign(statistics(result, *_measured(result))).reset_coords(drop=True)
