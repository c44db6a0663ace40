"""Spectral, l2, sgns and glove side by side, on the same counts."""

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made, as_text, panels


def measure(run: Run) -> xr.Dataset:
    scores = [jaxsem.evaluate(vectors, run.questions) for vectors in run.vectors.values()]
    return xr.concat(scores, xr.DataArray(list(run.vectors), dims="method", name="method"))


def make(run: Run) -> Made:
    result = measure(run)
    known = result.isel(family=np.flatnonzero(result["answered"][0]))
    names = [*map(as_text, known["family"].values), "all"]
    figure, ax = panels(width=5.5)
    figure.set_figheight(4.6)
    for index, (method, marker) in enumerate(zip(run.vectors, "os^D", strict=True)):
        at = known.sel({"method": method})
        correct, answered = (np.append(at[name], at[name].sum()) for name in ("correct", "answered"))
        share = correct / answered
        places = np.arange(len(names)) + 0.17 * (index - 1.5)
        ax.errorbar(share, places, xerr=np.sqrt(share * (1 - share) / answered), fmt=marker, label=method)
    ax.set_yticks(range(len(names)), names)
    ax.invert_yaxis()
    ax.set(xlim=(0, 1.02), xlabel="accuracy under cosadd ± binomial standard error")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure, result
