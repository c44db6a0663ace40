"""Draws Figure 2f: accuracy with noise, when only 15% of the words exist."""

from ..run import Run
from ..style import Made, accuracy_axes, band, legend, mark_dimension, panels


def make(run: Run) -> Made:
    d = run.size(12, 7)
    keep = run.size(0.15, 0.5)
    result = run.sweep(50, attributes=d, keep=keep, noise=0.1)
    figure, ax = panels()
    for target, label in (("pmi", r"$\log M$"), ("ratio", "$M$")):
        band(ax, result["accuracy"].sel(target=target, noise=0.1), label=label)
    mark_dimension(ax, d)
    accuracy_axes(ax, rf"$d = {d}$, $f = {keep}$, $\sigma = 0.1$")
    legend(ax)
    return figure, result
