"""Draws Figure 6: with nearly equal strengths, M is perfect where a band of eigenvalues ends."""

import math

import numpy as np

from ..run import Run
from ..style import COLOURS, Made, legend
from . import fig2d


def make(run: Run) -> Made:
    figure, result = fig2d.make(run, "normal:0.5,0.001", r"$s \sim N(1/2, 10^{-3})$")
    (ax,) = figure.axes
    ends = np.cumsum([math.comb(run.d, order) for order in range(4)])[1:]
    ax.vlines(ends, 0, 1, color=COLOURS[1], linestyle="--", linewidth=0.8, label="ends of $M$'s bands")
    legend(ax)
    return figure, result
