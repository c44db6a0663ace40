"""Draws Figures 3a and 3b: each family's accuracy on text, before and after its own pairs are removed."""

import xarray as xr

from ..run import Run
from ..style import Made, family_panels

LABELS = {
    "correct": "whole counts",
    "correct_pruned": "without the family's own pairs",
    "correct_all_pruned": "without any family's pairs",
}


def make(run: Run) -> Made:
    each, together = (run.pruned_text[how].sel(target="pmi") for how in ("each", "all"))
    data = each[["correct", "correct_pruned", "answered"]].assign(
        correct_all_pruned=together["correct_pruned"]
    )
    shown = xr.concat([data, data.sum("family").expand_dims(family=["all families"])], "family")
    return family_panels({label: shown[name] for name, label in LABELS.items()}, shown["answered"]), data
