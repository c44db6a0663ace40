"""Figure 2f: accuracy with noise, when only 15% of the words exist."""

from ..run import Run
from ..style import THEORY, Made, accuracy_axes, band, legend, panels


def make(run: Run) -> Made:
    d, keep = run.size((12, 0.15), (7, 0.5))
    result = run.sweep(10, attributes=d, keep=keep, noise=0.1)
    figure, ax = panels()
    for target, label in (("pmi", r"$\log M$"), ("ratio", "$M$")):
        band(ax, result["accuracy"].sel(target=target, noise=0.1), label=label)
    ax.axvline(d, label="$K = d$", **THEORY)
    accuracy_axes(ax, rf"$d = {d}$, $f = {keep}$, $\sigma_\xi = 0.1$")
    legend(ax)
    return figure, result
