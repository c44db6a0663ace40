"""The tables of `sweep`."""

from functools import partial

import numpy as np
import xarray as xr
from rich.table import Table

from ...core.options import Record
from ...engine.result_file import recorded_options
from ..display.layout import MAX_ROWS, Layout, pivoted, places, values_at
from ..display.tables import Parts, figure, spread_out, table, with_error
from ..simulation.recorded import model_line
from ..simulation.summary import statistics, summarize
from ..simulation.turning import EVENTS

CAVEATS = {
    "rests_on_ties": "Without noise, this model's accuracy below K = d is set by the tie tolerance.",
    "cuts_band": "Where eigenvalues K and K + 1 are equal, accuracy depends on an arbitrary choice of basis.",
}


def curve_summary(result: xr.Dataset) -> xr.Dataset:
    """`summarize`, without the cost of the variables that tables and plots do not show."""
    needed = ("accuracy", "eigenvalues", "gap_to_next")
    events = [f"{event}_" for event in EVENTS]
    return summarize(result[[name for name in result.data_vars if str(name).startswith((*needed, *events))]])


def tables(result: xr.Dataset, options: Record, layout: Layout | None = None) -> Parts:
    if result.attrs["kind"] == "estimate":
        yield from _estimate(result)
        return
    summary, layout = curve_summary(result), (layout or Layout()).or_recorded(result, ("row", "col"))
    grid = summary["emergence"]
    pivot = layout.arranged(grid, ("row", "col", "rest"))
    rows, columns = pivot["rest"] + pivot["row"], pivot["col"]
    emergence, breakdown = (
        f"{options.get(f'{name}_level', usual):.0%}"
        for name, usual in (("emergence", 0.9), ("breakdown", 0.5))
    )

    yield from model_line(options)
    protocol = f"the protocol {options['protocol']}" if options["protocol"] else "each protocol"
    trials = f"{options['realizations']:,} realizations"
    trials += f" × {options['noise_seeds']:,} noise seeds" * (options["noise_seeds"] != 1)
    yield f"Accuracy under {protocol}: mean ± standard error of {trials}"
    if layout.given or (columns and grid.size > MAX_ROWS):
        yield "Each cell has the peak accuracy, and in brackets the K at which analogies emerge."
        yield from pivoted(summary, rows, columns, lambda at: f"{_peak(at)} ({_emergence(at)})")
    else:
        yield _by_dimension(summary, int(np.min(np.asarray(options["attributes"]))))
    yield f"Analogies emerge where the mean first reaches {emergence} of its peak, if that is above chance."
    for name, caveat in CAVEATS.items():
        if name in summary and (summary[name] & (summary["dim"] <= grid)).any():
            yield f"* {caveat}"

    if "breakdown_dim_mean" not in summary:
        return
    meanings = {
        "emergence_dim": f"the first K at which a realization reaches {emergence} of its own peak",
        "breakdown_dim": f"the first K past that peak at which it falls below {breakdown} of it",
    }
    yield ""
    if columns:
        for event, meaning in meanings.items():
            yield f"{event} is {meaning}:"
            yield from pivoted(summary, rows, columns, partial(_event, event))
    else:
        yield from (f"{event} is {meaning}." for event, meaning in meanings.items())
        cells = [
            [*values_at(summary, place).values(), *(_event(event, summary.isel(place)) for event in EVENTS)]
            for place in places(summary, rows)
        ]
        yield table([*rows, *EVENTS], cells, len(rows))
    if any(summary[f"{event}_not_reached"].any() for event in EVENTS):
        yield "[n] means that n realizations have no such K among those scored, and are left out of the mean."


def _emergence(at: xr.Dataset) -> str:
    is_doubtful = at["emergence"].notnull() & ~at["emergence_is_robust"]
    return figure(at["emergence"].item(), ".0f") + "*" * is_doubtful.item()


def _peak(at: xr.Dataset) -> str:
    best = at["accuracy_mean"].fillna(-1).values.argmax()
    return with_error(at["accuracy_mean"].values.ravel()[best], at["accuracy_se"].values.ravel()[best])


def _event(event: str, at: xr.Dataset) -> str:
    mean, error, missed = (at[f"{event}_{part}"].item() for part in ("mean", "se", "not_reached"))
    return with_error(mean, error, ".2f" if 0 < error < 0.095 else ".1f") + f" [{missed:,}]" * bool(missed)


def _by_dimension(summary: xr.Dataset, d: int) -> Table:
    axes = list(map(str, summary["emergence"].dims))
    # As many columns as fit in 80 characters.
    columns = 2 if len(axes) > 3 else 4 if len(axes) == 2 and summary.sizes["dim"] == 4 else 3
    dims, rows = spread_out(summary["dim"].values, columns, d), []
    for place in places(summary, axes):
        at = summary.isel(place)
        means = [with_error(at["accuracy_mean"].sel(dim=dim), at["accuracy_se"].sel(dim=dim)) for dim in dims]
        rows.append(
            [*values_at(summary, place).values(), *means, figure(at["accuracy_mean"].max()), _emergence(at)]
        )
    return table([*axes, *(f"K={dim}" for dim in dims), "peak", "emerges"], rows, len(axes))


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
    if not recorded_options(result).get("vary"):
        return statistics(result, "accuracy")
    summary = curve_summary(result).reset_coords(drop=True)
    return summary[
        [
            name
            for name in summary.data_vars
            if str(name).startswith(("accuracy_", *(f"{event}_" for event in EVENTS)))
        ]
    ]
