"""Figure 2a: each family's accuracy on text, embedded from the ratio M."""

from ..run import Run
from ..style import Made, accuracy_axes, family_curves, panels


def make(run: Run) -> Made:
    figure, axes = panels(2, width=4.6)
    for ax, (protocol, result) in zip(axes, run.text.items(), strict=True):
        family_curves(ax, result["correct"].sel(target="ratio"), result["answered"])
        accuracy_axes(ax, f"target $M$, {protocol}", legend="beside" if ax is axes[-1] else "none")
    return figure, run.text_scores()
