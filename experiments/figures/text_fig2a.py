"""Draws Figure 2a: each family's accuracy on text, embedded from the ratio M."""

from ..run import Run
from ..style import Made, family_panels


def make(run: Run) -> Made:
    scores = run.text_scores()
    curves = {
        f"target $M$, {protocol}": scores["correct"].sel(target="ratio", protocol=protocol)
        for protocol in run.text
    }
    return family_panels(curves, run.text["cosadd"]["answered"]), scores
