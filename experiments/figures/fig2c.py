"""Draws Figure 2c: each attribute's analogies in one realization, embedded from the ratio M."""

from ..run import Run
from ..style import Made, accuracy_axes, legend, mark_dimension, panels, shades


def make(run: Run) -> Made:
    result = run.sweep(run.size(1, 2), target=run.size("ratio", "ratio,pmi"))
    one = result.sel(target="ratio").isel(realization=0).squeeze()
    figure, ax = panels()
    for attribute, colour in zip(one["attribute"].sortby(one["strengths"]), shades(run.d), strict=True):
        at = one.sel(attribute=attribute)
        label = f"strength {float(at['strengths']):.2f}"
        ax.plot(at["dim"], at["attribute_accuracy"], "-", color=colour, label=label)
    mark_dimension(ax, run.d)
    accuracy_axes(ax, f"target $M$, $d = {run.d}$, each attribute of one realization")
    legend(ax)
    return figure, result
