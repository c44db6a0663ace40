"""Compares spectral, l2, sgns, qwem and glove on the same counts."""

from functools import cache

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made, as_text, interval_bars, legend, panels


@cache
def measure(run: Run) -> xr.Dataset:
    scores = [jaxsem.evaluate(vectors, run.questions) for vectors in run.vectors.values()]
    return xr.concat(scores, xr.DataArray(list(run.vectors), dims="method", name="method"))


def make(run: Run) -> Made:
    result = measure(run)
    known = result.isel(family=np.flatnonzero(result["answered"][0]))
    names = [*map(as_text, known["family"].values), "all"]
    figure, ax = panels(height=6)
    for index, (method, marker) in enumerate(zip(run.vectors, "os^vD", strict=True)):
        at = known.sel({"method": method})
        correct, answered = (np.append(at[name], at[name].sum()) for name in ("correct", "answered"))
        bounds = (np.append(at[f"accuracy_{end}"], at[f"overall_accuracy_{end}"]) for end in ("low", "high"))
        share = correct / answered
        places = np.arange(len(names)) + 0.16 * (index - 2)
        ax.errorbar(
            share, places, xerr=interval_bars(share, *bounds), fmt=marker, elinewidth=0.8, label=method
        )
    ax.set_yticks(range(len(names)), names)
    ax.hlines(np.arange(len(names)) - 0.5, 0, 1, color="0.9", linewidth=0.7)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="accuracy under cosadd, with 95% intervals")
    legend(ax)
    return figure, result
