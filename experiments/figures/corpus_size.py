"""Draws the accuracy against the number of word pairs, to show how much text an analogy needs."""

import numpy as np
from matplotlib.ticker import LogFormatterSciNotation

from ..run import Run
from ..style import THEORY, Made, accuracy_axes, band, legend, panels


def make(run: Run) -> Made:
    d = run.d
    pairs = np.logspace(3, 9, run.size(13, 3)).round()
    result = run.sweep(200, target="pmi", pairs=pairs, dims=[d, 2 * d, 4 * d])
    figure, ax = panels()
    for dim in result["dim"].values:
        accuracy = result["accuracy"].sel(dim=dim, target="pmi", noise=0)
        label = f"$K = d = {d}$" if dim == d else f"$K = {dim}$"
        band(ax, accuracy, "pairs", marker="o", label=label)
    ax.axvline(4**d / 2, label="one count per cell", **THEORY)
    accuracy_axes(ax, rf"target $\log M$, $d = {d}$", "word pairs in the corpus")
    ax.xaxis.set_major_formatter(LogFormatterSciNotation())
    legend(ax)
    return figure, result
