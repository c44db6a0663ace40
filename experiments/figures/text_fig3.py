"""Figures 3a and 3b: each family's accuracy on text, before and after its own pairs are removed."""

from ..run import Run
from ..style import Made, accuracy_axes, family_curves, overall, panels


def make(run: Run) -> Made:
    each, together = (run.pruned_text[how].sel(target="pmi") for how in ("each", "all"))
    figure, axes = panels(2, width=4.6)
    for ax, name, title in zip(
        axes, ("correct", "correct_pruned"), ("(a) whole", "(b) the family's pairs pruned"), strict=True
    ):
        family_curves(ax, each[name], each["answered"])
        ax.plot(
            each["dim"],
            overall(together, name),
            "-",
            color="black",
            linewidth=2.2,
            label="all (in b, all pruned)",
        )
        accuracy_axes(ax, f"{title}, cosadd", legend="beside" if ax is axes[-1] else "none")
    return figure, each[["correct", "correct_pruned", "answered"]].assign(
        correct_all_pruned=together["correct_pruned"]
    )
