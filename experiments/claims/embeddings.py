"""Does the model describe real embeddings? These are our own questions, with bounds of our own."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr

import jaxsem

from ..figures import lm_dimension, text_lm_spectrum, text_switch_on
from ..run import Run
from ..style import overall
from .claim import SAME, Claim, at_least, at_most
from .estimates import Estimate, bootstrap
from .text import rank_correlation


def claims(run: Run) -> Iterator[Claim]:
    if run.corpus:
        yield from _families(run)
    if run.language_model:
        yield from _dimension(run)
    if run.corpus and run.language_model:
        yield from _spectrum(run)


def _families(run: Run) -> Iterator[Claim]:
    data = text_switch_on.measure(run)
    where = "`text_switch_on`"
    yield at_least(
        "The model predicts the K at which a family switches on.",
        "Spearman's ρ between the predicted and the measured order of the families.",
        where,
        rank_correlation(-data["quotient"], data["measured"]),
        0.5,
    )
    yield at_least(
        "It predicts that K from the 300 leading modes alone.",
        SAME,
        where,
        rank_correlation(data["predicted"], data["measured"]),
        0.5,
    )
    result = jaxsem.attributes(run.counts, run.questions, dim=run.size(100, 5), progress=False)
    where = "`attributes`"
    offsets = result["offset"].where(result["stable"], 0), result["principal_offset"]
    independent, principal = (np.sort(offset**2)[:, -2:].sum(1) for offset in offsets)
    ratios = xr.DataArray(independent / principal, dims="family").dropna("family")
    yield at_least(
        "Two stable attributes hold more of a family's offset than two principal components do.",
        "The ratio of the two shares, as the median over families.",
        where,
        bootstrap(ratios, xr.DataArray.median, "family"),
        1.5,
    )
    fitted = result.isel(family=result["explained"].notnull())
    beats_shuffles = fitted["explained"] > fitted["shuffled_explained"].max("shuffle")
    yield at_least(
        "The model fits a family's true pairs better than shuffled pairs.",
        "The share of the families in which the true pairs beat every shuffle.",
        where,
        bootstrap(beats_shuffles, xr.DataArray.mean, "family"),
        0.9,
    )
    yield at_most(
        "That fit leaves only sampling noise.",
        "The deviance per degree of freedom, as the median over families.",
        where,
        bootstrap(fitted["deviance"] / fitted["degrees_of_freedom"], xr.DataArray.median, "family"),
        2,
    )


def _dimension(run: Run) -> Iterator[Claim]:
    counts = lm_dimension.measure(run)[["correct_nearest", "correct_cosadd", "echoes", "answered"]]
    where = "`lm_dimension`"

    def rise(sample: xr.Dataset) -> xr.DataArray:
        curve = overall(sample, "correct_nearest")
        return curve.max() - curve[0]

    def share_of_peak(sample: xr.Dataset, protocol: str) -> xr.DataArray:
        curve = overall(sample, f"correct_{protocol}")
        return curve[-1] / curve.max()

    def share_echoed(sample: xr.Dataset) -> xr.DataArray:
        return overall(sample, "echoes")[-1] / (1 - overall(sample, "correct_nearest")[-1])

    yield at_least(
        "A language model's accuracy under `nearest` rises with K.",
        "The peak accuracy minus the accuracy at K = 2.",
        where,
        bootstrap(counts, rise, "family"),
        0.25,
    )
    yield at_most(
        "That accuracy then collapses.",
        "The accuracy at full width, divided by the peak.",
        where,
        bootstrap(counts, partial(share_of_peak, protocol="nearest"), "family"),
        0.5,
    )
    yield at_least(
        "It collapses because a, b or c comes nearer than the answer, as in the model.",
        "The share of the errors at full width that are a, b or c.",
        where,
        bootstrap(counts, share_echoed, "family"),
        0.5,
    )
    yield at_most(
        "The accuracy collapses under `cosadd` too.",
        "The accuracy at full width, divided by the peak.",
        where,
        bootstrap(counts, partial(share_of_peak, protocol="cosadd"), "family"),
        0.5,
    )


def _spectrum(run: Run) -> Iterator[Claim]:
    data = text_lm_spectrum.measure(run)
    where = "`text_lm_spectrum`"

    def explained(side: str, dim: int) -> Estimate:
        at = data.sel(side=side, dim=dim)
        return Estimate(float(at["explained"]), float(at["explained_se"]), text_lm_spectrum.GROUPS)

    yield at_least(
        "A language model holds the PMI's top 10 components.",
        "The share of their variance that it explains on held-out words.",
        where,
        explained("first", 10),
        0.5,
    )
    yield at_least("It holds the PMI's top 100 components.", SAME, where, explained("first", 100), 0.5)
    yield at_least(
        "It is itself mostly the PMI's spectrum.",
        "The share of its variance that the PMI's top 300 components explain.",
        where,
        explained("second", int(data["dim"][-1])),
        0.5,
    )
