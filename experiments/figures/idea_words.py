"""Draws the PMI of four words as a sum of three tables, and the parallelogram that it gives."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import jaxsem

from ..run import Run
from ..style import COLOURS, WIDE, Made

WORDS = ["king", "queen", "man", "woman"]
STRENGTHS = [0.6, 0.3]


def make(run: Run) -> Made:
    model = jaxsem.BinaryModel(STRENGTHS)
    signs = np.asarray(model.attributes())
    constant, _, weights = jaxsem.theory.pmi_coefficients(STRENGTHS)
    royalty, gender = (float(weights[k]) * np.outer(signs[:, k], signs[:, k]) for k in (0, 1))
    tables = {
        "the PMI": np.asarray(model.pmi()),
        "= a constant": np.full((4, 4), constant.sum()),
        "+ royalty": royalty,
        "+ gender": gender,
    }
    figure = Figure(figsize=(WIDE, 5.7), layout="constrained")
    axes = figure.subplot_mosaic([list(tables), ["plane"] * 4], height_ratios=(1, 1.25))
    for index, (title, table) in enumerate(tables.items()):
        ax = axes[title]
        ax.imshow(table, cmap="RdBu_r", vmin=-2.2, vmax=2.2)
        for (row, column), value in np.ndenumerate(table):
            ax.text(column, row, f"{value:.2f}".replace("-", "−"), ha="center", va="center", fontsize=9)
        ax.set_xticks(range(4), WORDS, fontsize=9)
        ax.set_yticks(range(4), WORDS if index == 0 else [""] * 4)
        ax.set_title(title, fontsize=11)
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0)

    ax = axes["plane"]
    vectors = np.asarray(model.spectrum("pmi", 2).embedding().vectors)
    ax.plot(*vectors.T, "o", color="black")
    for word, point in zip(WORDS, vectors, strict=True):
        ax.annotate(
            word, point, 22 * np.sign(point) * (1, 0.3), textcoords="offset points", ha="center", va="center"
        )
    for start, end in ((2, 0), (3, 1)):
        arrow = {"arrowstyle": "-|>", "color": COLOURS[1], "shrinkA": 4, "shrinkB": 4, "linewidth": 1.5}
        ax.annotate("", vectors[end], vectors[start], arrowprops=arrow)
    ax.text(0, 0, "king − man = queen − woman", ha="center", va="center", color=COLOURS[1])
    ax.set(xlim=(-1.4, 1.4), ylim=(-0.8, 0.8), aspect="equal")
    ax.set(xlabel="first coordinate (royalty)", ylabel="second coordinate (gender)")
    data = {"pmi": (("word", "other"), tables["the PMI"]), "embedding": (("word", "coordinate"), vectors)}
    return figure, xr.Dataset(data, {"word": WORDS, "other": WORDS})
