"""The tables of `sweep`."""

import itertools

import numpy as np
import xarray as xr

from ...core.options import Record
from ..simulation.summary import model_line, statistics, summarize
from ..tables import Parts, figure, label, spread_out, table, with_error

CAVEATS = {
    "rests_on_ties": "Without noise, this model's accuracy below K = d is set by the tie tolerance.",
    "cuts_band": "Where eigenvalues K and K + 1 are equal, accuracy depends on an arbitrary choice of basis.",
}


def tables(result: xr.Dataset, options: Record) -> Parts:
    if result.attrs["kind"] == "estimate":
        yield from _estimate(result)
        return
    needed = ("accuracy", "eigenvalues", "gap_to_next")
    summary = summarize(result[[name for name in result.data_vars if str(name).startswith(needed)]])
    axes = list(summary["emergence"].dims)
    # As many columns as fit in 80 characters.
    columns = 2 if len(axes) > 3 else 4 if len(axes) == 2 and result.sizes["dim"] == 4 else 3
    dims = spread_out(summary["dim"].values, columns, np.min(np.asarray(options["attributes"])))
    rows, caveats = [], set()
    for values in itertools.product(*(summary[axis].values for axis in axes)):
        at = summary.sel(dict(zip(axes, values, strict=True)))
        means = [with_error(at["accuracy_mean"].sel(dim=dim), at["accuracy_se"].sel(dim=dim)) for dim in dims]
        emergence = figure(at["emergence"], ".0f")
        if not at["emergence_is_robust"] and at["emergence"].notnull():
            emergence += "*"
            caveats |= {
                name for name in CAVEATS if name in at and at[name].sel(dim=slice(at["emergence"])).any()
            }
        rows.append([*map(label, values), *means, figure(at["accuracy_mean"].max()), emergence])
    yield from model_line(options)
    trials = f"{options['realizations']:,} realizations × {options['noise_seeds']:,} noise seeds"
    yield f"Accuracy under {options['protocol']}, mean ± standard error of {trials}"
    yield table([*axes, *(f"K={dim}" for dim in dims), "peak", "emerges"], rows, len(axes))
    yield "Analogies emerge at the least K where the mean reaches 90% of a peak well above chance."
    yield from (f"* {caveat}" for name, caveat in CAVEATS.items() if name in caveats)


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
    return statistics(result, "accuracy")
