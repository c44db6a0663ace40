"""Figures 4 and 5 with Table 1: man, woman, king and queen at d = 2."""

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import COLOURS, Made, panels

WORDS = {"man": (-1, -1), "woman": (-1, 1), "king": (1, -1), "queen": (1, 1)}
STRENGTHS = np.array([0.6, 0.3])


def make(run: Run) -> Made:
    model = jaxsem.BinaryModel(STRENGTHS)
    signs = np.array(list(WORDS.values()))
    vectors = np.asarray(model.spectrum("ratio", 3).embedding().vectors)[model.index(signs)]
    predicted = np.column_stack([np.ones(4), signs * np.sqrt(STRENGTHS)])
    figure, (flat, full, table) = panels(3, height=3)
    for ax, dim, title in ((flat, 2, "$K = 2$: king and queen tie"), (full, 3, "$K = 3$: one answer")):
        points = vectors[:, 1:] * [1, dim == 3]
        ax.plot(*points.T, "o", label="embedding")
        ax.plot(*(predicted[:, 1:] * [1, dim == 3]).T, "+", color="black", markersize=10, label="theory")
        for word, point, sign in zip(WORDS, points, signs, strict=True):
            ax.annotate(word, point, (0, 11 * sign[1]), textcoords="offset points", ha="center", va="center")
        ax.set(
            xlim=(-1.2, 1.2),
            ylim=(-1, 1),
            yticks=[-1, 0, 1],
            xlabel="coordinate 2 (royalty)",
            ylabel="coordinate 3 (gender)",
            title=title,
        )
    for start, end in ((1, 0), (3, 2)):
        full.annotate(
            "", vectors[end, 1:], vectors[start, 1:], arrowprops={"arrowstyle": "->", "color": COLOURS[1]}
        )
    full.text(0, 0, "man − woman\n= king − queen", ha="center", va="center", color=COLOURS[1])
    flat.legend(loc="upper center")
    cells = [[f"{value:+.3f}" for value in row] for row in vectors]
    table.table(
        cells,
        rowLabels=list(WORDS),
        colLabels=["$1$", r"$\pm\sqrt{s_1}$", r"$\pm\sqrt{s_2}$"],
        bbox=(0.2, 0.2, 0.75, 0.6),
    )
    table.set(title=f"Table 1: $s_1 = {STRENGTHS[0]}$, $s_2 = {STRENGTHS[1]}$")
    table.axis("off")
    axes = ("word", "coordinate")
    return figure, xr.Dataset(
        {"embedding": (axes, vectors), "theory": (axes, predicted)}, {"word": list(WORDS)}
    )
