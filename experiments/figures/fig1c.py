"""Figure 1c: the density of M's eigenvalues, with a log-normal fit, and the PMI's in the inset."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from ..run import Run
from ..style import COLOURS, THEORY, Made, panels

PRIORS = {
    r"$\sigma_s = 10^{-3}$": "normal:0.5,0.001",
    r"$\sigma_s = 0.02$": "normal:0.5,0.02",
    r"$\sigma_s = 0.1$": "normal:0.5,0.1",
    r"$s \sim U(0, 1)$": "uniform:0,1",
}


def density(ax: Any, values: Any, bins: Any, **style: Any) -> np.ndarray:
    logs = np.log10(values[values > 0])
    ax.stairs(np.histogram(logs, bins)[0] / len(logs) / np.diff(bins), bins, **style)
    return logs


def make(run: Run, empirical: xr.DataArray | None = None) -> Made:
    """`empirical` holds a corpus's eigenvalues over (target, rank)."""
    spectra = [run.sweep(50, strengths=prior, float64=True)["eigenvalues"] for prior in PRIORS.values()]
    data = xr.concat(spectra, xr.DataArray(list(PRIORS.values()), dims="prior", name="prior"))
    figure, ax = panels(width=5.5)
    inset = ax.inset_axes((0.11, 0.66, 0.27, 0.3))
    bins, inset_bins = np.linspace(-6, 5, 166), np.linspace(-1, 4, 51)
    for label, values, colour in zip(PRIORS, data, COLOURS, strict=False):
        logs = density(ax, values.sel(target="ratio").values, bins, label=label, color=colour)
        density(inset, values.sel(target="pmi").values, inset_bins, color=colour)
    ax.plot(bins, stats.norm(*stats.norm.fit(logs)).pdf(bins), label="log-normal fit\nto $U(0, 1)$", **THEORY)
    if empirical is not None:
        density(ax, empirical.sel(target="ratio").values, bins, label="corpus", color=COLOURS[-1])
        density(inset, empirical.sel(target="pmi").values, inset_bins, color=COLOURS[-1])
    ax.set(yscale="log", ylim=(2e-3, 300), xlabel=r"$\log_{10} \lambda$ of $M$", ylabel="density")
    ax.legend(loc="upper right", ncols=2)
    inset.set(yscale="log")
    inset.text(0.03, 0.85, "PMI", transform=inset.transAxes, fontsize=8)
    inset.tick_params(labelsize=6)
    return figure, xr.Dataset(
        {"eigenvalues": data}
        | ({} if empirical is None else {"corpus": empirical.rename(rank="corpus_rank")})
    )
