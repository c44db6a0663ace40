"""Figure 2c: each attribute's analogies in one realization, embedded from the ratio M."""

from ..run import Run
from ..style import Made, accuracy_axes, legend, panels, shades


def make(run: Run) -> Made:
    result = run.sweep(run.size(1, 2), target=run.size("ratio", "ratio,pmi"))
    one = result.sel(target="ratio").isel(realization=0).squeeze()
    figure, ax = panels()
    for attribute, colour in zip(one["attribute"].sortby(one["strengths"]), shades(run.d), strict=True):
        at = one.sel(attribute=attribute)
        ax.plot(
            at["dim"],
            at["attribute_accuracy"],
            "-",
            color=colour,
            label=f"$s = {float(at['strengths']):.2f}$",
        )
    accuracy_axes(ax, f"target $M$, $d = {run.d}$, one realization")
    legend(ax, title="the attribute's\nstrength")
    return figure, result
