"""Shows ternary attributes, whose PMI has 2d positive modes. Analogies need the d polar ones."""

from ..run import Run
from ..style import COLOURS, THEORY, Made, accuracy_axes, band, legend, mark_dimension, panels

# M has many equal eigenvalues. A trace of noise separates them, so that every K has its own embedding.
NOISES = [0.001, 0.1]


def make(run: Run) -> Made:
    d = run.size(5, 3)
    result = run.sweep(50, model="ternary", attributes=d, noise=NOISES)
    figure, axes = panels(2, sharey=True)
    for ax, target, name in zip(axes, ("ratio", "pmi"), ("$M$", r"$\log M$"), strict=True):
        for noise, colour, dash in zip(NOISES, COLOURS, ("-", "--"), strict=False):
            accuracy = result["accuracy"].sel(target=target, noise=noise)
            band(ax, accuracy, color=colour, linestyle=dash, label=rf"$\sigma = {noise}$")
        mark_dimension(ax, d)
        ax.axvline(2 * d, label="$K = 2d$", **THEORY)
        accuracy_axes(ax, f"target {name}, ternary, $d = {d}$, $f = 0.1$")
        ax.label_outer()
    legend(axes[0])
    return figure, result
