"""Figure 2e: accuracy under multiplicative noise."""

from ..run import Run
from ..style import Made, accuracy_axes, band, exact_pmi_curve, legend, panels, shades


def make(run: Run) -> Made:
    result = run.sweep(10, noise=[0.001, 0.01, 0.1, 0.3, 1])
    figure, axes = panels(2)
    for ax, target, name in zip(axes, ("ratio", "pmi"), ("$M$", r"$\log M$"), strict=True):
        for noise, colour in zip(result["noise"].values, shades(5), strict=True):
            band(
                ax,
                result["accuracy"].sel(target=target, noise=noise),
                color=colour,
                linestyle="-",
                label=rf"$\sigma_\xi = {noise:g}$",
            )
        if target == "pmi":
            exact_pmi_curve(ax, result["dim"], run.d, "theory, no noise")
        accuracy_axes(ax, f"target {name}, $d = {run.d}$")
    legend(axes[1])
    return figure, result
