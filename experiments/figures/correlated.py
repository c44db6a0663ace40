"""Correlated attributes: coupling turns the eigenvectors away from the attributes, but analogies stay."""

import xarray as xr

from ..run import Run
from ..style import Made, accuracy_axes, band, exact_pmi_curve, legend, panels, shades


def make(run: Run) -> Made:
    couplings = run.size([0.0, 0.02, 0.1, 0.3], [0.02])
    results = [
        run.sweep(50, model="correlated", coupling=size, target="pmi", noise=0.01, dims="1..32")
        for size in couplings
    ]
    figure, ax = panels()
    for size, result, colour in zip(couplings, results, shades(len(couplings)), strict=True):
        band(
            ax,
            result["accuracy"].sel(target="pmi", noise=0.01),
            color=colour,
            linestyle="-",
            label=f"coupling {size:g}",
        )
    exact_pmi_curve(ax, results[0]["dim"], run.d, "theory, uncoupled")
    accuracy_axes(ax, rf"correlated, $\log M$, $d = {run.d}$, $\sigma_\xi = 0.01$")
    legend(ax)
    return figure, xr.concat(
        [result[["accuracy"]] for result in results],
        xr.DataArray(couplings, dims="coupling", name="coupling"),
    )
