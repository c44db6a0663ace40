"""Vectors learned by gradient descent against the spectral ones, across dimension and noise."""

import xarray as xr

import jaxsem

from ..run import Run
from ..style import COLOURS, THEORY, TRIALS, Made, accuracy_axes, band, panels


def make(run: Run) -> Made:
    d, dims, noises = run.size((6, [2, 4, 6, 12], [0.0, 0.3]), (3, [3], [0.0]))
    results = [
        jaxsem.compare(attributes=d, dims=dims, noise=noise, realizations=run.size(10, 2), progress=False)
        for noise in noises
    ]
    figure, (accuracy, error) = panels(2)
    for noise, result, colour in zip(noises, results, COLOURS, strict=False):
        fit, label = result.sel({"method": "l2"}), rf"$\sigma_\xi = {noise:g}$"
        band(accuracy, fit["accuracy"], marker="o", color=colour, label=f"learned, {label}")
        accuracy.plot(
            dims,
            fit["spectral_accuracy"].mean(TRIALS),
            label="spectral" if noise == noises[-1] else None,
            **THEORY,
        )
        errors = fit["gram_error"]
        error.plot(dims, errors.median(TRIALS), "o-", color=colour, label=label)
        error.fill_between(
            dims, errors.min(TRIALS), errors.max(TRIALS), color=colour, alpha=0.18, linewidth=0
        )
    accuracy_axes(accuracy, f"L-BFGS on $\\|\\log M - W^T W\\|^2$, $d = {d}$")
    accuracy.set_xscale("linear")
    accuracy.legend(loc="lower right")
    error.set(yscale="log", xlabel="embedding dimension $K$", ylabel="Gram error (median and range)")
    error.legend()
    return figure, xr.concat(
        [result[["accuracy", "spectral_accuracy", "gram_error"]] for result in results],
        xr.DataArray(noises, dims="noise", name="noise"),
    )
