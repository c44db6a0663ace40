"""Our own claims, beyond the papers: the theory of the curve, other factors, and uneven vocabularies."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..figures import breakdown_law, factors, pairs_prediction, prediction, senses, word_frequency
from ..run import Run
from ..style import TRIALS
from .claim import SAME, Claim, at_least, at_most, near
from .estimates import Estimate, bootstrap, largest, of_means


def claims(run: Run) -> Iterator[Claim]:
    for group in (_breakdown, _prediction, _drawn_pairs, _factors, _frequency, _senses):
        yield from group(run)


def _breakdown(run: Run) -> Iterator[Claim]:
    data = breakdown_law.measure(run)
    where = "`breakdown_law`"

    def median_ratio(trials: xr.DataArray) -> xr.DataArray:
        return ((trials.median("realization") - data["d"]) / data["margin"]).median()

    def largest_miss(trials: xr.DataArray) -> xr.DataArray:
        return abs(trials.median("realization") / data["predicted"] - 1).where(np.isfinite).max()

    yield near(
        "Analogies break down at K ≈ d + γ·2^(d/2)/σ.",
        "The measured K − d divided by the predicted one, as the median over settings.",
        where,
        bootstrap(data["trial_breakdown"], median_ratio),
        1,
        0.1,
    )
    yield at_most(
        "That law holds in every setting in which analogies break down.",
        "The largest relative error of the predicted K.",
        where,
        bootstrap(data["trial_breakdown"], largest_miss),
        0.1,
    )


def _largest_gap(data: xr.Dataset) -> Estimate:
    """Return the largest gap between a predicted and a measured accuracy."""
    return largest(abs(data["predicted"] - data["measured"]), data["standard_error"], data["draws"])


def _prediction(run: Run) -> Iterator[Claim]:
    data = prediction.measure(run)
    where = "`prediction`"
    usual = data.where(data["is_usual"])
    yield at_most(
        "The noisy spectrum follows its formula, if d ≥ 10 and every attribute is at least 1.5 "
        "times its threshold.",
        "The largest relative error among the top 2d eigenvalues.",
        where,
        largest(usual["eigenvalue_error"], usual["eigenvalue_standard_error"], usual["eigenvalue_draws"]),
        0.03,
    )
    yield at_most(
        "In those models, the accuracy follows its formula at every K ≥ d.",
        "The largest error of the predicted accuracy.",
        where,
        _largest_gap(usual),
        0.05,
    )
    yield at_most(
        "It follows its formula in the other models too, wherever the formula gives a value.",
        SAME,
        where,
        _largest_gap(data.where(~data["is_usual"])),
        0.05,
    )


def _drawn_pairs(run: Run) -> Iterator[Claim]:
    yield at_most(
        "With drawn pairs, the accuracy follows its formula on fresh models, wherever that gives a value.",
        "The largest error of the predicted accuracy.",
        "`pairs_prediction`",
        _largest_gap(pairs_prediction.measure(run)),
        pairs_prediction.MOST_ERROR,
    )


def _factors(run: Run) -> Iterator[Claim]:
    accuracy = factors.measure(run)["accuracy"].sel(noise=0).mean(TRIALS)
    where = "`factors`"

    def with_modes(shape: str, count: int) -> float:
        return float(accuracy.sel(factor=shape, dim=factors.BINARY + count))

    yield at_least(
        "Analogies are exact in a cycle, a line and a tree.",
        "The least of the three accuracies, with all modes.",
        where,
        accuracy.isel(dim=-1).min(),
        0.999,
    )
    yield at_least(
        "A cycle of 12 needs only 2 of its 11 modes.",
        "The accuracy with 2 modes.",
        where,
        with_modes("cycle:12", 2),
        0.99,
    )
    yield at_least(
        "A line of 12 needs only 1 mode.", "The accuracy with 1 mode.", where, with_modes("line:12", 1), 0.99
    )
    yield near(
        "A tree needs its finest splits, and gets half of its analogies without them.",
        "The accuracy without those modes.",
        where,
        with_modes("tree:2x3", 3),
        0.5,
        0.01,
    )


def _zipf_over_even(means: xr.Dataset) -> float:
    even, uneven = map(word_frequency.pairs_needed, means["trial_accuracy"].transpose("zipf", ...))
    return uneven / even


def _rare_over_frequent(means: xr.Dataset) -> float:
    by_group = (means["trial_correct"] / means["trial_asked"]).sel(zipf=1)
    frequent, _, rare = map(word_frequency.pairs_needed, by_group.transpose("group", ...))
    return rare / frequent


def _frequency(run: Run) -> Iterator[Claim]:
    data = word_frequency.measure(run)
    where = "`word_frequency`"
    measure = "The word pairs needed for an accuracy of 0.5, divided by those needed with even frequencies."
    for rule, shown in zip(word_frequency.RULES, (measure, SAME), strict=True):
        text = f"With {rule}, analogies need more text under Zipf's law."
        yield at_least(text, shown, where, of_means(data.sel(rule=rule), _zipf_over_even), 2)
    measure = "The word pairs that the rarest quarter needs, divided by those for the most frequent half."
    for rule, shown in zip(word_frequency.RULES, (measure, SAME), strict=True):
        text = f"With {rule}, rare words need more text than frequent ones."
        yield at_least(text, shown, where, of_means(data.sel(rule=rule), _rare_over_frequent), 2)


def _senses(run: Run) -> Iterator[Claim]:
    data = senses.measure(run)
    where = "`senses`"
    yield at_least(
        "A word with two senses is a weighted sum of them.",
        "The mean cosine between the word and the nearest such sum.",
        where,
        bootstrap(data["cosine"], xr.DataArray.mean),
        0.95,
    )
    share = data["rarer_weight"] / (data["rarer_weight"] + data["commoner_weight"])
    yield at_least(
        "The rarer sense weighs more than its share of the occurrences.",
        "Its share of the weight divided by its share of the occurrences, as the median over words.",
        where,
        bootstrap(share / data["rarer_share"], xr.DataArray.median),
        1,
    )
