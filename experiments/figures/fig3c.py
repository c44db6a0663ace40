"""Figure 3c: analogies survive the removal of all pairs of the strongest or the weakest attribute."""

from ..run import Run
from ..style import COLOURS, Made, accuracy_axes, band, exact_pmi_curve, legend, panels

# Pruning adds many equal eigenvalues. A trace of noise parts them, so that every K has its own embedding.
NOISE = 0.001


def make(run: Run) -> Made:
    result = run.sweep(10, target="pmi", noise=NOISE, prune_attribute=["strongest", "weakest"])
    strengths, d = result["strengths"], run.d
    figure, ax = panels()
    for name, extreme, colour in (
        ("strongest", strengths.max("attribute"), COLOURS[0]),
        ("weakest", strengths.min("attribute"), COLOURS[1]),
    ):
        at = result.sel(prune_attribute=name, target="pmi", noise=NOISE)
        involved = at["attribute_accuracy"].where(strengths == extreme).mean("attribute")
        # Of the d(d − 1)/2 families, which are equal in size, d − 1 involve the pruned attribute.
        others = (d * at["accuracy"] - 2 * involved) / (d - 2)
        band(ax, others, color=colour, linestyle="-", label=f"{name} pruned: others")
        band(ax, involved, color=colour, linestyle="--", label=f"{name} pruned: its own")
    exact_pmi_curve(ax, result["dim"], d, "theory, unpruned")
    accuracy_axes(ax, rf"target $\log M$, $d = {d}$, $\sigma_\xi = {NOISE}$")
    legend(ax)
    return figure, result
