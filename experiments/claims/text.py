"""Statements about real text."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from ..figures import text_methods
from ..run import Run
from ..style import overall
from .claim import Claim, at_least, at_most, near


def claims(run: Run) -> Iterator[Claim]:
    if not run.corpus:
        return
    cosadd = run.text["cosadd"]
    ratio, pmi = overall(cosadd)
    yield near(
        "The file of questions has 13 families.",
        "The number of its families.",
        "K25 §6",
        cosadd.sizes["family"],
        13,
        0,
    )
    yield at_least(
        "Analogies emerge in the top eigenvectors of a corpus's M.",
        "The peak accuracy under `cosadd`.",
        "K25 (i)",
        ratio.max(),
        0.1,
    )
    yield at_least(
        "On text, log M beats M.",
        "The least gap between their accuracies at K ≥ 10, under `cosadd`.",
        "K25 (iii)",
        (pmi - ratio).sel(dim=slice(10, None)).min(),
        0,
    )
    for protocol, result in run.text.items():
        curve = overall(result).sel(target="pmi")
        yield at_least(
            f"With log M, the accuracy under `{protocol}` saturates as K grows.",
            "The accuracy at the largest K, divided by the peak.",
            "K25 (ii), Fig. 2b",
            curve[-1] / curve.max(),
            0.9,
        )
    for how, result in run.pruned_text.items():
        kept = overall(result, "correct_pruned").max() / overall(result).max()
        whose = "a family's" if how == "each" else "all families'"
        yield at_least(
            f"Analogies survive the pruning of {whose} pairs.",
            "The peak accuracy after pruning, divided by the peak before.",
            "K25 (iv), Fig. 3b",
            kept,
            0.8,
        )

    result = run.cspmi.sel(bound="estimate")
    means = np.array([result["cspmi_mean"], result["reported_cspmi_mean"]])
    ranking = stats.spearmanr(*means[:, np.isfinite(means).all(0)]).statistic
    yield at_least(
        "The families rank by mean csPMI as in the poster.",
        "Spearman's ρ between the two rankings.",
        "E19 table",
        ranking,
        0.8,
    )
    yield near(
        "A family's accuracy falls with the variance of its csPMI, as reported.",
        "Their correlation r over families.",
        "E19",
        result["variance_accuracy_r"],
        -0.70,
        0.15,
    )
    yield near(
        "A pair's −csPMI grows with its squared distance, as reported.",
        "Their correlation r over pairs of words.",
        "E19",
        result["distance_r"],
        0.502,
        0.15,
    )
    by_frequency = result["frequency_accuracy"]
    yield at_least(
        "Analogies between frequent pairs are answered more often.",
        "The accuracy of the most frequent fifth of the questions minus that of the rarest.",
        "E19",
        by_frequency[-1] - by_frequency[0],
        0.05,
    )

    totals = text_methods.measure(run).sum("family")
    accuracy = totals["correct"] / totals["answered"]
    gap = abs(accuracy.sel({"method": "l2"}) - accuracy.sel({"method": "spectral"}))
    yield at_most(
        "The method `l2` is as accurate as `spectral`.",
        "The gap between their accuracies.",
        "`text_methods`",
        gap,
        0.02,
    )
    for method in ("sgns", "qwem", "glove"):
        gain = accuracy.sel({"method": method}) - accuracy.sel({"method": "spectral"})
        yield at_least(
            f"The method `{method}` beats `spectral` on the same counts.",
            "Its accuracy minus that of `spectral`.",
            "`text_methods`",
            gain,
            0.02,
        )
