"""How much text does an analogy need? Accuracy against the number of word pairs drawn."""

import numpy as np
from matplotlib.ticker import LogFormatterSciNotation

from ..run import Run
from ..style import THEORY, Made, accuracy_axes, band, legend, panels


def make(run: Run) -> Made:
    d = run.d
    pairs = np.logspace(3, 9, run.size(13, 3)).round()
    result = run.sweep(20, target="pmi", pairs=pairs, dims=[d, 2 * d, 4 * d])
    figure, ax = panels()
    for dim in result["dim"].values:
        band(
            ax,
            result["accuracy"].sel(dim=dim, target="pmi", noise=0),
            "pairs",
            marker="o",
            label=f"$K = {dim}$",
        )
    ax.axvline(4**d / 2, label="one count a cell", **THEORY)
    accuracy_axes(ax, rf"target $\log M$, $d = {d}$", "word pairs in the corpus")
    ax.xaxis.set_major_formatter(LogFormatterSciNotation())
    legend(ax)
    return figure, result
