"""Draws Figure 3c: analogies survive the removal of all pairs of the strongest or weakest attribute."""

from ..run import Run
from ..style import COLOURS, Made, accuracy_axes, band, exact_pmi_curve, legend, mark_dimension, panels

# Pruning adds many equal eigenvalues. A trace of noise separates them, so every K has one embedding.
NOISE = 0.001


def make(run: Run) -> Made:
    result = run.sweep(100, target="pmi", noise=NOISE, prune_attribute=["strongest", "weakest"])
    d = run.d
    strengths = result["strengths"]
    extremes = {"strongest": strengths.max("attribute"), "weakest": strengths.min("attribute")}
    figure, axes = panels(2, height=3.8, sharey=True)
    for ax, (name, extreme) in zip(axes, extremes.items(), strict=True):
        at = result.sel(prune_attribute=name, target="pmi", noise=NOISE)
        involved = at["attribute_accuracy"].where(strengths == extreme).mean("attribute")
        # Of the d(d − 1)/2 families, which are equal in size, d − 1 involve the pruned attribute.
        others = (d * at["accuracy"] - 2 * involved) / (d - 2)
        band(ax, involved, color=COLOURS[1], linestyle="--", label="the pruned attribute's analogies")
        band(ax, others, color=COLOURS[0], linestyle="-", label="all other analogies")
        exact_pmi_curve(ax, result["dim"], d, "theory, unpruned")
        mark_dimension(ax, d)
        accuracy_axes(ax, f"the {name} attribute pruned")
        ax.label_outer()
    figure.suptitle(rf"target $\log M$, $d = {d}$, $\sigma = {NOISE}$", fontsize=10)
    legend(axes[0])
    return figure, result
