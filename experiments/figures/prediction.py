"""Tests `theory.predicted_accuracy` by Monte Carlo, on strengths and noise levels drawn at random."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import cycle
from typing import Any

import jax
import numpy as np
import xarray as xr
from scipy import stats

from jaxsem import theory

from ..run import Run
from ..style import Made, accuracy_axes, mark_dimension, panel_legend, panels, shades

SEED = 1
LEAST_MARGIN = 1.5  # of the weakest attribute over its threshold


def strengths(key: jax.Array, d: int) -> jax.Array:
    """Draw uniform strengths from a random range, so that some models are nearly even and others not."""
    range_key, key = jax.random.split(key)
    low, high = jax.random.uniform(range_key, (2,), minval=0.05, maxval=0.95).sort()
    return jax.random.uniform(key, (d,), minval=low, maxval=high)


def _cases(run: Run, d: int, rng: np.random.Generator) -> xr.Dataset:
    """A case is a model and a noise level. Its accuracy is the mean over draws of the noise."""
    # One level at random from each part of a log scale, from far below the usual threshold to above it.
    count = run.size(6, 3)
    noises = 0.01 * 2 ** (d / 2) * 50 ** ((np.arange(count) + rng.random(count)) / count)
    # Up to 2,048 words every K is scored. Beyond that, the banded solver gives the first 128.
    is_dense = d <= 11 and not run.quick
    dims = list(range(d, (2**d if is_dense else run.size(128, 2 * d)) + 1))
    solver = "auto" if is_dense else "banded"
    questions = run.size(12_000, 100)

    def simulate(**options: object) -> xr.Dataset:
        realizations = 12 if d <= 10 else 4
        shared = {"attributes": d, "strengths": strengths, "noise": noises, "target": "pmi", "seed": SEED}
        result = run.sweep(realizations, **shared, **options).squeeze("target", drop=True)
        return result.stack(case=["realization", "noise"]).reset_index("case")

    if d < 10 or run.quick:
        result = simulate(dims=dims, solver=solver, noise_seeds=run.size(8, 2), questions_sample=questions)
        spectra = result
    else:
        # A question costs far less than a spectrum. So accuracies take few draws of the noise, with many
        # questions each, and the top eigenvalues take more draws from the solver that finds only those.
        result = simulate(dims=dims, solver=solver, noise_seeds=3, questions_sample=questions)
        spectra = simulate(dims=2 * d, solver="banded", noise_seeds=8, questions_sample=1)
    drawn = result["strengths"].transpose("case", ...).values
    noise = result["noise"].values

    @jax.jit
    def predict(case: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return theory.predicted_accuracy(*case, dims), theory.noisy_spectrum(*case, 2 * d).values

    with ThreadPoolExecutor() as pool:  # A call keeps only one core busy.
        predictions = pool.map(lambda *case: jax.device_get(predict(case)), drawn, noise)
        predicted, values = map(np.stack, zip(*predictions, strict=True))
    accuracy = result["accuracy"].transpose("case", ...)
    eigenvalues = spectra["eigenvalues"].transpose("noise_seed", "case", ...).values[..., : 2 * d]
    gaps = np.abs(values / eigenvalues.mean(0) - 1)
    relative_errors = stats.sem(eigenvalues) / np.abs(eigenvalues.mean(0))
    return xr.Dataset(
        {
            "measured": accuracy.mean("noise_seed"),
            "standard_error": accuracy.std("noise_seed", ddof=1) / accuracy.sizes["noise_seed"] ** 0.5,
            "draws": ("case", np.full(len(noise), accuracy.sizes["noise_seed"])),
            "predicted": (("case", "dim"), predicted),
            "eigenvalue_error": ("case", gaps.max(1)),
            "eigenvalue_standard_error": ("case", relative_errors[np.arange(len(gaps)), gaps.argmax(1)]),
            "eigenvalue_draws": ("case", np.full(len(noise), len(eigenvalues))),
            "margin": ("case", np.arctanh(drawn.min(1)) * 2 ** (d / 2) / noise),
            "d": ("case", np.full(len(noise), d)),
        }
    )


@cache
def measure(run: Run) -> xr.Dataset:
    rng = np.random.default_rng(SEED)
    data = xr.concat([_cases(run, d, rng) for d in run.size([10, 11, 12, 14, 8], [10])], "case", join="outer")
    data["error"] = abs(data["predicted"] - data["measured"]).max("dim")
    return data.assign(is_usual=(data["d"] >= 10) & (data["margin"] >= LEAST_MARGIN))


def _draw_curves(ax: Any, data: xr.Dataset) -> None:
    """Draw the model of the first d whose weakest attribute is strongest, since noise flattens it least."""
    d = int(data["d"][0])
    models = data.isel(case=data["d"].values == d).sel(dim=slice(d, 20 * d))
    realizations = models["realization"].values
    model = models.isel(case=realizations == realizations[models["margin"].values.argmax()])
    marked = np.unique(np.geomspace(d, int(model["dim"][-1]), 25).round().astype(int))
    for case, colour in enumerate(shades(model.sizes["case"])):
        at = model.isel(case=case)
        label = rf"$\sigma = {float(at['noise']):.2g}$"
        ax.plot(at["dim"], at["predicted"], "-", color=colour, linewidth=1.2)
        ax.plot(marked, at["measured"].sel(dim=marked), "o", color=colour, markersize=3.5, label=label)
    mark_dimension(ax, d)
    accuracy_axes(ax, f"(a) simulated (dots) and predicted (lines), $d = {d}$")
    ax.set_xticks(d * np.array([1, 2, 5, 10, 20]))
    ax.minorticks_off()
    panel_legend(ax, 3)


def _draw_errors(ax: Any, data: xr.Dataset) -> None:
    colours = shades(len(np.unique(data["d"])))
    for (d, group), colour, marker in zip(data.groupby("d"), colours, cycle("os^vD"), strict=False):
        ax.plot(group["margin"], group["error"], marker, color=colour, markersize=3.5, label=f"$d = {d}$")
    ax.set(
        xscale="log",
        ylim=(0, None),
        xlabel="weakest attribute / its noise threshold",
        ylabel="largest error over $K$",
        title="(b) every model and noise level",
    )
    ax.xaxis.set_major_formatter("{x:g}")
    panel_legend(ax, 3)


def make(run: Run) -> Made:
    data = measure(run)
    figure, (curves, errors) = panels(2, height=4.3)
    _draw_curves(curves, data)
    _draw_errors(errors, data)
    return figure, data
