"""The breakdown law K ≈ d + γ·2^(d/2)/σ, from 64 to 262,144 words, with the banded solver."""

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import THEORY, Made, panels, shades

STRENGTH = 0.5
MARGINS = [6, 12, 24]  # K − d by the law. The noise is chosen to give these, so K stays under 64.


def measure(run: Run) -> xr.Dataset:
    parts = []
    for d in run.size(list(range(6, 19, 2)), [7]):
        result = run.sweep(
            20 if d <= 14 else 5,
            attributes=d,
            strengths=STRENGTH,
            noise=[np.arctanh(STRENGTH) * 2 ** (d / 2) / margin for margin in MARGINS],
            target="pmi",
            solver="banded",
            dims=range(d, d + 41),
            questions_sample=500,
        )
        found = jaxsem.summarize(result)[["accuracy_mean", "breakdown_dim_mean", "breakdown_dim_se"]]
        found = found.squeeze("target", drop=True).rename(noise="margin", dim="excess")
        parts.append(found.assign_coords(margin=MARGINS, excess=found["excess"] - d, d=d))
    data = xr.concat(parts, "d")
    return data.assign(predicted=data["d"] + data["margin"])


def make(run: Run) -> Made:
    data = measure(run)
    figure, (law, curves) = panels(2)
    for margin in MARGINS:
        at = data.sel(margin=margin)
        named = rf"$\gamma\,2^{{d/2}}/\sigma = {margin}$"
        law.errorbar(at["d"], at["breakdown_dim_mean"], at["breakdown_dim_se"], fmt="o", label=named)
        law.plot(at["d"], at["predicted"], label="law" if margin == MARGINS[-1] else None, **THEORY)
    law.set(
        ylim=(0, 55),
        xlabel="attributes $d$",
        ylabel="breakdown dimension $K$",
        title=f"equal strengths of {STRENGTH}",
    )
    law.legend(loc="upper left", ncols=2)
    for d, colour in zip(data["d"].values, shades(data.sizes["d"]), strict=True):
        for margin in MARGINS:
            accuracy = data["accuracy_mean"].sel(d=d, margin=margin)
            label = f"$d = {d}$" if margin == MARGINS[0] else None
            curves.plot(
                data["excess"] / margin, accuracy, color=colour, linestyle="-", linewidth=0.9, label=label
            )
    curves.axvline(1, **THEORY)
    curves.set(
        xlim=(0, 3),
        xlabel=r"$(K - d)\,\sigma\,/\,(\gamma\,2^{d/2})$",
        ylabel="analogy accuracy",
        title="the same trials, rescaled",
    )
    curves.legend()
    return figure, data
