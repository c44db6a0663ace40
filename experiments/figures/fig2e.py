"""Draws Figure 2e: accuracy under multiplicative noise."""

from ..run import Run
from ..style import Made, accuracy_axes, band, exact_pmi_curve, legend, mark_dimension, panels, shades


def make(run: Run) -> Made:
    result = run.sweep(100, noise=[0.001, 0.01, 0.1, 0.3, 1])
    figure, axes = panels(2, height=3.8, sharey=True)
    for ax, target, name in zip(axes, ("ratio", "pmi"), ("$M$", r"$\log M$"), strict=True):
        for noise, colour in zip(result["noise"].values, shades(5), strict=True):
            band(
                ax,
                result["accuracy"].sel(target=target, noise=noise),
                color=colour,
                linestyle="-",
                label=rf"$\sigma = {noise:g}$",
            )
        if target == "pmi":
            exact_pmi_curve(ax, result["dim"], run.d, "theory, no noise")
        mark_dimension(ax, run.d)
        accuracy_axes(ax, f"target {name}, $d = {run.d}$")
        ax.label_outer()
    legend(axes[1], columnspacing=1.2)
    return figure, result
