"""Draws Figure 1c: the density of M's eigenvalues, with a log-normal fit, and of the PMI's."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from ..run import Run
from ..style import COLOURS, THEORY, Made, legend, panels

PRIORS = {
    r"$\sigma_s = 10^{-3}$": "normal:0.5,0.001",
    r"$\sigma_s = 0.02$": "normal:0.5,0.02",
    r"$\sigma_s = 0.1$": "normal:0.5,0.1",
    r"$s \sim U(0, 1)$": "uniform:0,1",
}


def density(ax: Any, values: Any, bins: Any, **style: Any) -> np.ndarray:
    logs = np.log10(values[values > 0])
    ax.stairs(np.histogram(logs, bins)[0] / len(logs) / np.diff(bins), bins, linewidth=1.1, **style)
    return logs


def make(run: Run, empirical: xr.DataArray | None = None) -> Made:
    """Draw the figure, and add a corpus if `empirical` holds its eigenvalues over (target, rank)."""
    priors = run.size(PRIORS, dict([*PRIORS.items()][-1:]))
    spectra = [run.sweep(50, strengths=prior, float64=True)["eigenvalues"] for prior in priors.values()]
    data = xr.concat(spectra, xr.DataArray(list(priors.values()), dims="prior", name="prior"))
    figure, (ax, pmi) = panels(2, height=3.7, width_ratios=(2, 1))
    bins = np.linspace(-6, 5, 166)
    pmi_bins = np.linspace(-1, 4, 51)
    for label, values, colour in zip(priors, data, COLOURS, strict=False):
        logs = density(ax, values.sel(target="ratio").values, bins, label=label, color=colour)
        density(pmi, values.sel(target="pmi").values, pmi_bins, color=colour)
    ax.plot(bins, stats.norm(*stats.norm.fit(logs)).pdf(bins), label="log-normal fit", **THEORY)
    if empirical is not None:
        density(ax, empirical.sel(target="ratio").values, bins, label="corpus", color="black")
        density(pmi, empirical.sel(target="pmi").values, pmi_bins, color="black")
    ax.set(
        yscale="log", xlim=(-5, 5), ylim=(2e-3, 10), xlabel=r"$\log_{10} \lambda$ of $M$", ylabel="density"
    )
    pmi.set(yscale="log", xlabel=r"$\log_{10} \lambda$ of the PMI")
    legend(ax, columnspacing=1.2)
    return figure, xr.Dataset(
        {"eigenvalues": data}
        | ({} if empirical is None else {"corpus": empirical.rename(rank="corpus_rank")})
    )
