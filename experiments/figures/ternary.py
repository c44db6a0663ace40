"""Ternary attributes: the PMI has 2d positive modes, and analogies need the d polar ones."""

from ..run import Run
from ..style import COLOURS, THEORY, Made, accuracy_axes, band, legend, panels

# M has many equal eigenvalues. A trace of noise parts them, so that every K has its own embedding.
NOISES = [0.001, 0.1]


def make(run: Run) -> Made:
    d = run.size(5, 3)
    result = run.sweep(50, model="ternary", attributes=d, noise=NOISES)
    figure, ax = panels()
    for target, name, colour in (("pmi", r"$\log M$", COLOURS[0]), ("ratio", "$M$", COLOURS[1])):
        for noise, dash in zip(NOISES, ("-", "--"), strict=True):
            band(
                ax,
                result["accuracy"].sel(target=target, noise=noise),
                color=colour,
                linestyle=dash,
                label=rf"{name}, $\sigma_\xi = {noise}$",
            )
    ax.axvline(2 * d, label="theory: exact by $K = 2d$", **THEORY)
    accuracy_axes(ax, f"ternary, $d = {d}$, $f = 0.1$")
    legend(ax)
    return figure, result
