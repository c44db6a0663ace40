"""Does the model describe real embeddings? These are our own questions, with bounds of our own."""

from collections.abc import Iterator

import numpy as np

import jaxsem

from ..figures import lm_dimension, text_lm_spectrum, text_switch_on
from ..run import Run
from .claim import SAME, Claim, at_least, at_most


def claims(run: Run) -> Iterator[Claim]:
    if run.corpus:
        yield from _families(run)
    if run.language_model:
        yield from _dimension(run)
    if run.corpus and run.language_model:
        yield from _spectrum(run)


def _families(run: Run) -> Iterator[Claim]:
    data, where = text_switch_on.measure(run), "`text_switch_on`"
    yield at_least(
        "The model predicts the K at which a family switches on.",
        "Spearman's ρ between the predicted and the measured order of the families.",
        where,
        data["rho"],
        0.5,
    )
    yield at_least(
        "It predicts that K from the 300 leading modes alone.", SAME, where, data["leading_rho"], 0.5
    )
    result, where = (
        jaxsem.attributes(run.counts, run.questions, dim=run.size(100, 5), progress=False),
        "`jaxsem attributes`",
    )
    offsets = result["offset"].where(result["stable"], 0), result["principal_offset"]
    independent, principal = (np.sort(each**2)[:, -2:].sum(1) for each in offsets)
    yield at_least(
        "Two stable attributes hold more of a family's offset than two principal components do.",
        "The ratio of the two shares, as the median over families.",
        where,
        np.nanmedian(independent / principal),
        1.5,
    )
    fitted = result.isel(family=result["explained"].notnull())
    yield at_least(
        "The model fits a family's true pairs better than shuffled pairs.",
        "The share of the families in which the true pairs beat every shuffle.",
        where,
        (fitted["explained"] > fitted["shuffled_explained"].max("shuffle")).mean(),
        0.9,
    )
    yield at_most(
        "That fit leaves only sampling noise.",
        "The deviance per degree of freedom, as the median over families.",
        where,
        (fitted["deviance"] / fitted["degrees_of_freedom"]).median(),
        2,
    )


def _dimension(run: Run) -> Iterator[Claim]:
    data, where = lm_dimension.measure(run), "`lm_dimension`"
    nearest, cosadd = data["nearest"], data["cosadd"]
    yield at_least(
        "A language model's accuracy under `nearest` rises with K.",
        "The peak accuracy minus the accuracy at K = 2.",
        where,
        nearest.max() - nearest[0],
        0.25,
    )
    yield at_most(
        "That accuracy then collapses.",
        "The accuracy at full width, divided by the peak.",
        where,
        nearest[-1] / nearest.max(),
        0.5,
    )
    yield at_least(
        "It collapses because a, b or c comes nearer than the answer, as in the model.",
        "The share of the errors at full width that are a, b or c.",
        where,
        data["echoed"][-1] / (1 - nearest[-1]),
        0.5,
    )
    yield at_most(
        "The accuracy collapses under `cosadd` too.",
        "The accuracy at full width, divided by the peak.",
        where,
        cosadd[-1] / cosadd.max(),
        0.5,
    )


def _spectrum(run: Run) -> Iterator[Claim]:
    (of_pmi, of_model), where = text_lm_spectrum.measure(run)["explained"], "`text_lm_spectrum`"
    yield at_least(
        "A language model holds the PMI's top 10 components.",
        "The share of their variance that it explains on held-out words.",
        where,
        of_pmi.sel(dim=10),
        0.5,
    )
    yield at_least("It holds the PMI's top 100 components.", SAME, where, of_pmi.sel(dim=100), 0.5)
    yield at_least(
        "It is itself mostly the PMI's spectrum.",
        "The share of its variance that the PMI's top 300 components explain.",
        where,
        of_model[-1],
        0.5,
    )
