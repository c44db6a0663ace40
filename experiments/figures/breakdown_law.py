"""Tests the breakdown law K ≈ d + γ·2^(d/2)/σ, from 64 to 262,144 words, with the banded solver."""

from functools import cache

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import THEORY, Made, panels, shades

STRENGTH = 0.5
MARGINS = [6, 12, 24]  # K − d by the law. The noise is chosen to give these, so K stays under 64.


@cache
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
            dims=range(1, d + 41),  # The peak may lie below d.
            questions_sample=500,
        )
        summary = jaxsem.summarize(result)[["accuracy_mean", "breakdown", "breakdown_low", "breakdown_high"]]
        trials = [
            jaxsem.summarize(result.sel(realization=[number])) for number in result["realization"].values
        ]
        summary["trial_breakdown"] = xr.concat(
            [trial["breakdown"] for trial in trials], result["realization"]
        )
        summary = summary.sel(dim=slice(d, None))
        summary = summary.squeeze("target", drop=True).rename(noise="margin", dim="excess")
        parts.append(summary.assign_coords(margin=MARGINS, excess=summary["excess"] - d, d=d))
    data = xr.concat(parts, "d", join="outer")
    return data.assign(predicted=data["d"] + data["margin"])


def make(run: Run) -> Made:
    data = measure(run)
    figure, axes = panels(2, 2, height=6.4)
    law, *others = axes.flat
    for margin, curves, letter in zip(MARGINS, others, "bcd", strict=True):
        at = data.sel(margin=margin)
        named = rf"$\gamma\,2^{{d/2}}/\sigma = {margin}$"
        law.plot(at["d"], at["breakdown"], "o", label=named)
        law.plot(at["d"], at["predicted"], **THEORY)
        for d, colour in zip(data["d"].values, shades(data.sizes["d"]), strict=True):
            curves.plot(at["excess"], at["accuracy_mean"].sel(d=d), "-", color=colour, label=f"$d = {d}$")
        curves.plot([margin, margin, 0], [0, 0.5, 0.5], label="the law", **THEORY)
        curves.set(xlim=(0, 40), ylim=(0, 1.03), xlabel="$K - d$", ylabel="analogy accuracy")
        curves.set_title(f"({letter}) {named}")
    law.set(
        ylim=(0, 55), xlabel="attributes $d$", ylabel="breakdown dimension $K$", title="(a) the median trial"
    )
    law.legend(loc="upper left", labelspacing=0.2)
    others[0].legend(loc="upper right", ncols=2)
    return figure, data
