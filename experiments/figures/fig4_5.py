"""Draws Figures 4 and 5 with Table 1: man, woman, king and queen at d = 2."""

from typing import Any

import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import COLOURS, Made, legend, panels

WORDS = {"man": (-1, -1), "woman": (-1, 1), "king": (1, -1), "queen": (1, 1)}
STRENGTHS = np.array([0.6, 0.3])


def _draw_words(ax: Any, points: np.ndarray, predicted: np.ndarray) -> None:
    """Draw each word as a dot inside the ring that theory predicts, with its name above or below."""
    ax.plot(*points.T, "o", color=COLOURS[0], markersize=5, label="embedding")
    ax.plot(*predicted.T, "o", color="black", fillstyle="none", markersize=10, label="theory")
    for (word, (_, gender)), point in zip(WORDS.items(), points, strict=True):
        ax.annotate(word, point, (0, 13 * gender), textcoords="offset points", ha="center", va="center")
    ax.set(xlim=(-1.3, 1.3), xticks=[-1, 0, 1], xlabel="coordinate 2 (royalty)")


def _draw_offsets(ax: Any, points: np.ndarray) -> None:
    """Draw the parallelogram, with arrows for its two equal offsets."""
    man, woman, king, queen = points
    arrow = {"arrowstyle": "-|>", "color": COLOURS[1], "linewidth": 1.5, "shrinkA": 7, "shrinkB": 7}
    for start, end in ((woman, man), (queen, king)):
        ax.annotate("", end, start, arrowprops=arrow)
    for side in ((man, king), (woman, queen)):
        ax.plot(*np.transpose(side), "--", color="0.6", linewidth=1, zorder=0)
    ax.text(0, 0, "man − woman\n= king − queen", ha="center", va="center", color=COLOURS[1], fontsize=9)


def _draw_table(ax: Any, vectors: np.ndarray) -> None:
    """Draw the coordinates as a table with three horizontal rules, under the values that theory gives."""
    rows = [["theory", "$1$", r"$\pm\sqrt{s_1}$", r"$\pm\sqrt{s_2}$"]]
    for word, vector in zip(WORDS, vectors, strict=True):
        rows.append([word, *(f"{value:+.3f}".replace("-", "−") for value in vector)])
    table = ax.table(rows, cellLoc="center", edges="open", bbox=(0.02, 0.15, 0.96, 0.7))
    table.auto_set_font_size(False)
    table.set_fontsize(9)
    for column in range(len(rows[0])):
        table[0, column].visible_edges = "horizontal"
        table[len(WORDS), column].visible_edges = "B"
    ax.axis("off")


def make(run: Run) -> Made:
    model = jaxsem.BinaryModel(STRENGTHS)
    signs = np.array(list(WORDS.values()))
    vectors = np.asarray(model.spectrum("ratio", 3).embedding().vectors)[model.index(signs)]
    predicted = np.column_stack([np.ones(4), signs * np.sqrt(STRENGTHS)])

    figure, (flat, full, table) = panels(3, height=3.3, width_ratios=(1, 1, 1.15))
    _draw_words(flat, vectors[:, [1, 0]], predicted[:, [1, 0]])
    flat.set(ylim=(0, 2), yticks=[0, 1, 2], ylabel="coordinate 1 (constant)")
    flat.set_title("(a) $K = 2$: words coincide")
    _draw_words(full, vectors[:, 1:], predicted[:, 1:])
    _draw_offsets(full, vectors[:, 1:])
    full.set(ylim=(-1, 1), yticks=[-1, 0, 1], ylabel="coordinate 3 (gender)")
    full.set_title("(b) $K = 3$: a parallelogram")
    _draw_table(table, vectors)
    table.set_title(f"(c) coordinates, $s = ({STRENGTHS[0]}, {STRENGTHS[1]})$")
    legend(flat)
    axes = ("word", "coordinate")
    return figure, xr.Dataset(
        {"embedding": (axes, vectors), "theory": (axes, predicted)}, {"word": list(WORDS)}
    )
