"""Draws Figure 2b: the ratio against the PMI on text, under cosadd and under the paper's Eq. 13."""

from ..run import Run
from ..style import Made, accuracy_axes, band, legend, panels


def make(run: Run) -> Made:
    figure, axes = panels(2, sharey=True)
    for ax, (protocol, result) in zip(axes, run.text.items(), strict=True):
        accuracy = result["correct"] / result["answered"].where(result["answered"] > 0)
        for target, label in (("pmi", r"$\log(M + 10^{-2})$"), ("ratio", "$M$")):
            band(ax, accuracy.sel(target=target), over="family", label=label)
        accuracy_axes(ax, f"{protocol}: the mean over families")
        ax.label_outer()
    legend(axes[0])
    return figure, run.text_scores()
