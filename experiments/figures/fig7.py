"""Draws Figure 7: uniform strengths, for several numbers of attributes."""

from ..run import Run
from ..style import COLOURS, Made, accuracy_axes, band, exact_pmi_curve, legend, panels


def make(run: Run) -> Made:
    result = run.sweep(50, attributes=run.size([5, 6, 7, 8], [4, 5]))
    figure, axes = panels(2, sharey=True)
    for ax, target, name in zip(axes, ("ratio", "pmi"), ("$M$", r"$\log M$"), strict=True):
        for d, colour in zip(result["attributes"].values, COLOURS, strict=False):
            band(
                ax,
                result["accuracy"].sel(attributes=d, target=target, noise=0).dropna("dim"),
                color=colour,
                label=f"$d = {d}$",
            )
            ax.axvline(d, color=colour, linewidth=0.6)
            if target == "pmi":
                exact_pmi_curve(
                    ax, range(1, 2**d + 1), d, "theory" if d == result["attributes"][-1] else None
                )
        accuracy_axes(ax, f"target {name}; lines at $K = d$")
        ax.label_outer()
    legend(axes[1])
    return figure, result
