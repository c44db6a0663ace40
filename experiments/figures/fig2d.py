"""Draws Figure 2d: the ratio against the PMI, over realizations with uniform strengths."""

from ..run import Run
from ..style import Made, accuracy_axes, band, exact_pmi_curve, legend, mark_dimension, panels


def make(run: Run, strengths: str = "uniform:0,1", title: str = r"$s \sim U(0, 1)$") -> Made:
    result = run.sweep(50, strengths=strengths)
    figure, ax = panels()
    for target, label in (("pmi", r"$\log M$"), ("ratio", "$M$")):
        band(ax, result["accuracy"].sel(target=target, noise=0), label=label)
    exact_pmi_curve(ax, result["dim"], run.d, r"theory, $\log M$")
    mark_dimension(ax, run.d)
    accuracy_axes(ax, f"$d = {run.d}$, {title}")
    legend(ax)
    return figure, result
