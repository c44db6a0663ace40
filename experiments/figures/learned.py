"""Compares vectors learned by gradient descent with the spectral ones, across dimension and noise."""

import xarray as xr

import jaxsem

from ..run import Run
from ..style import COLOURS, THEORY, TRIALS, Made, accuracy_axes, band, legend, mark_dimension, panels


def make(run: Run) -> Made:
    d = run.size(6, 3)
    dims = run.size([2, 4, 6, 12], [3])
    noises = run.size([0.0, 0.3], [0.0])
    results = [
        jaxsem.compare(attributes=d, dims=dims, noise=noise, realizations=run.size(10, 2), progress=False)
        for noise in noises
    ]
    figure, (accuracy, error) = panels(2)
    for noise, result, colour in zip(noises, results, COLOURS, strict=False):
        fit = result.sel({"method": "l2"})
        band(accuracy, fit["accuracy"], marker="o", color=colour, label=rf"learned, $\sigma = {noise:g}$")
        accuracy.plot(
            dims,
            fit["spectral_accuracy"].mean(TRIALS),
            label="spectral" if noise == noises[-1] else None,
            **THEORY,
        )
        errors = fit["gram_error"]
        error.plot(dims, errors.median(TRIALS), "o-", color=colour)
        error.fill_between(
            dims, errors.min(TRIALS), errors.max(TRIALS), color=colour, alpha=0.15, linewidth=0
        )
    accuracy_axes(accuracy, f"L-BFGS on $\\|\\log M - W^T W\\|^2$, $d = {d}$")
    accuracy.set_xscale("linear")
    error.set(yscale="log", xlabel="embedding dimension $K$", ylabel="Gram error")
    error.set_title("learned against spectral: median and range")
    for ax in (accuracy, error):
        mark_dimension(ax, d)
    legend(accuracy)
    return figure, xr.concat(
        [result[["accuracy", "spectral_accuracy", "gram_error"]] for result in results],
        xr.DataArray(noises, dims="noise", name="noise"),
    )
