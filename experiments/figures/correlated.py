"""Shows that analogies stay when coupling rotates the eigenvectors away from the attributes."""

import jaxsem

from ..run import Run
from ..style import Made, accuracy_axes, band, exact_pmi_curve, legend, mark_dimension, panels, shades

DIMS = list(range(1, 33))


def make(run: Run) -> Made:
    couplings = run.size([0.0, 0.02, 0.1, 0.3], [0.02])
    result = jaxsem.monte_carlo(
        jaxsem.AnalogyTrial(model="correlated", attributes=run.d, noise=0.01, dims=DIMS),
        {"coupling": couplings},
        realizations=run.size(50, 2),
        axes={"accuracy": {"dim": DIMS}},
        progress=False,
    )
    figure, ax = panels()
    for coupling, colour in zip(couplings, shades(len(couplings)), strict=True):
        accuracy = result["accuracy"].sel(coupling=coupling)
        band(ax, accuracy, over="realization", color=colour, linestyle="-", label=f"coupling {coupling:g}")
    exact_pmi_curve(ax, DIMS, run.d, "theory, uncoupled")
    mark_dimension(ax, run.d)
    accuracy_axes(ax, rf"correlated, $\log M$, $d = {run.d}$, $\sigma = 0.01$")
    ax.set_xticks([1, 2, 4, 8, 16, 32])
    ax.minorticks_off()
    legend(ax)
    return figure, result[["accuracy"]]
