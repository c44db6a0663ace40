"""Figure 10: the noisy PMI's spectrum (a), the collapse of its noise floor (b), and that of accuracy (c)."""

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
    figure, (raw, scaled, accuracy) = panels(3, width=3.8)
    for (d, result), dash in zip(results.items(), DASHES, strict=False):
        for noise, colour in zip(NOISES, shades(len(NOISES)), strict=True):
            at, style = result.sel(noise=noise), {"color": colour, "linestyle": dash}
            values = at["eigenvalues"].where((at["eigenvalues"] > 0).all(TRIALS), drop=True)
            edge = float(theory.noise_edge(noise, 2**d))
            if d == sizes[0]:
                band(raw, values, "rank", label=rf"$\sigma_\xi = {noise:g}$", **style)
                raw.axhline(edge, label=r"$2\sigma_\xi\sqrt{V}$" if noise == NOISES[-1] else None, **THEORY)
            label = f"$d = {d}$" if noise == NOISES[0] else None
            scaled.plot(values["rank"] / 2**d, values.mean(TRIALS) / edge, label=label, **style)
            band(accuracy, at["accuracy"], at["dim"] / float(theory.breakdown_dimension(noise, d)), **style)
    heights = np.linspace(0.02, 0.97)
    scaled.plot(stats.semicircular.sf(heights), heights, label="semicircle law", **THEORY)
    raw.set(xscale="log", yscale="log", xlabel="rank", ylabel="eigenvalue", title=f"(a) $d = {sizes[0]}$")
    scaled.set(
        xscale="log",
        yscale="log",
        xlabel="rank / $V$",
        ylabel=r"eigenvalue / $2\sigma_\xi\sqrt{V}$",
        title="(b)",
    )
    raw.legend(loc="lower left", ncols=2)
    scaled.legend()
    accuracy.axvline(1, label="breakdown", **THEORY)
    accuracy_axes(accuracy, "(c)", r"$K \sigma_\xi / 2^{d/2}$")
    parts = [result[["accuracy", "eigenvalues"]] for result in results.values()]
    return figure, xr.concat(parts, xr.DataArray(sizes, dims="attributes", name="attributes"), join="outer")
