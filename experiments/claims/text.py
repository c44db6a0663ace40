"""Statements about real text."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from ..figures import text_methods
from ..run import Run
from ..style import overall
from .claim import Claim, at_least, at_most, near


def claims(run: Run) -> Iterator[Claim]:
    cosadd = run.text["cosadd"]
    ratio, pmi = overall(cosadd)
    yield near("The question file has 13 families", "K25 §6", cosadd.sizes["family"], 13, 0)
    yield at_least(
        "Text: analogies emerge from M's top eigenvectors (peak, cosadd)", "K25 (i)", ratio.max(), 0.1
    )
    yield at_least(
        "Text: log M beats M (least gap for K ≥ 10, cosadd)",
        "K25 (iii)",
        (pmi - ratio).sel(dim=slice(10, None)).min(),
        0,
    )
    for protocol, result in run.text.items():
        curve = overall(result).sel(target="pmi")
        yield at_least(
            f"Text: log M saturates with K (last over peak, {protocol})",
            "K25 (ii), Fig. 2b",
            curve[-1] / curve.max(),
            0.9,
        )
    for how, result in run.pruned_text.items():
        kept = overall(result, "correct_pruned").max() / overall(result).max()
        whose = "a family's" if how == "each" else "all families'"
        yield at_least(
            f"Text: analogies survive the pruning of {whose} pairs (share of the peak)",
            "K25 (iv), Fig. 3b",
            kept,
            0.8,
        )

    result = run.cspmi.sel(bound="estimate")
    means = np.array([result["cspmi_mean"], result["reported_cspmi_mean"]])
    ranking = stats.spearmanr(*means[:, np.isfinite(means).all(0)]).statistic
    yield at_least("Families rank by mean csPMI as in the poster (Spearman's ρ)", "E19 table", ranking, 0.8)
    yield near(
        "Accuracy falls with csPMI variance as reported (r)",
        "E19",
        result["variance_accuracy_r"],
        -0.70,
        0.15,
    )
    yield near("−csPMI grows with squared distance as reported (r)", "E19", result["distance_r"], 0.502, 0.15)
    by_frequency = result["frequency_accuracy"]
    yield at_least(
        "Frequent pairs do better (top fifth less bottom fifth)",
        "E19",
        by_frequency[-1] - by_frequency[0],
        0.05,
    )

    totals = text_methods.measure(run).sum("family")
    accuracy = totals["correct"] / totals["answered"]
    gap = abs(accuracy.sel({"method": "l2"}) - accuracy.sel({"method": "spectral"}))
    yield at_most("Text: l2 by descent is as accurate as spectral (gap)", "our methods", gap, 0.02)
    for method in ("sgns", "glove"):
        gain = accuracy.sel({"method": method}) - accuracy.sel({"method": "spectral"})
        yield at_least(f"Text: {method} beats spectral on the same counts (gain)", "our methods", gain, 0.02)
