"""Draws Figure 10: the noisy PMI's spectrum (a), its rescaled noise floor (b), and the accuracy (c)."""

import numpy as np
import xarray as xr
from scipy import stats

from jaxsem import theory

from ..run import Run
from ..style import THEORY, TRIALS, Made, accuracy_axes, band, panels, shades

NOISES = (0.03, 0.1, 0.3, 1.0)
DASHES = ("-", "--", "-.")


def make(run: Run) -> Made:
    sizes = run.size([8, 7, 9], [5])
    results = {d: run.sweep(10, attributes=d, target="pmi", noise=NOISES).sel(target="pmi") for d in sizes}
    figure, ((raw, scaled), (accuracy, key)) = panels(2, 2, height=6.2)
    for (d, result), dash in zip(results.items(), DASHES, strict=False):
        for noise, colour in zip(NOISES, shades(len(NOISES)), strict=True):
            at = result.sel(noise=noise)
            style = {"color": colour, "linestyle": dash}
            values = at["eigenvalues"].where((at["eigenvalues"] > 0).all(TRIALS), drop=True)
            edge = float(theory.noise_edge(noise, 2**d))
            if d == sizes[0]:
                band(raw, values, "rank", label=rf"$\sigma = {noise:g}$", **style)
                raw.axhline(edge, **THEORY)
            scaled.plot(values["rank"] / 2**d, values.mean(TRIALS) / edge, linewidth=1, **style)
            curve = at["accuracy"].sel(dim=slice(d, None)).mean(TRIALS)
            accuracy.plot(curve["dim"] / float(theory.breakdown_dimension(noise, d)), curve, **style)
    for d, dash in sorted(zip(sizes, DASHES, strict=False)):
        key.plot([], [], dash, color="grey", label=f"$d = {d}$")
    heights = np.linspace(0.02, 0.97)
    scaled.plot(stats.semicircular.sf(heights), heights, label="theory", **THEORY)
    raw.set(
        xscale="log",
        yscale="log",
        xlabel="rank",
        ylabel=r"eigenvalue $\lambda$",
        title=rf"(a) the spectrum at $d = {sizes[0]}$, and the noise edges",
    )
    scaled.set(
        xscale="log",
        yscale="log",
        xlabel="rank / $V$",
        ylabel=r"$\lambda / (2\sigma V^{1/2})$",
        title="(b) rescaled, with the semicircle law",
    )
    accuracy.axvline(1, **THEORY)
    accuracy_axes(accuracy, r"(c) the mean accuracy from $K = d$ on", r"$K \sigma / 2^{d/2}$")
    handles = [handle for ax in (raw, key, scaled) for handle in ax.get_legend_handles_labels()[0]]
    key.legend(handles=handles, loc="center", ncols=2, fontsize=10, handlelength=3)
    key.axis("off")
    parts = [result[["accuracy", "eigenvalues"]] for result in results.values()]
    return figure, xr.concat(parts, xr.DataArray(sizes, dims="attributes", name="attributes"), join="outer")
