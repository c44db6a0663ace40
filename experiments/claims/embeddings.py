"""Does the model describe real embeddings? These are our own questions, with bounds of our own."""

from collections.abc import Iterator

import numpy as np

import jaxsem

from ..figures import lm_dimension, text_lm_spectrum, text_switch_on
from ..run import Run
from .claim import Claim, at_least, at_most


def claims(run: Run) -> Iterator[Claim]:
    if run.corpus:
        yield from _families(run)
    if run.language_model:
        yield from _dimension(run)
    if run.corpus and run.language_model:
        yield from _spectrum(run)


def _families(run: Run) -> Iterator[Claim]:
    data, where = text_switch_on.measure(run), "our text switch on"
    yield at_least(
        "Text: the model predicts when a family switches on (Spearman's ρ)", where, data["rho"], 0.5
    )
    yield at_least("… if only the 300 leading modes enter the prediction", where, data["leading_rho"], 0.5)
    result, where = (
        jaxsem.attributes(run.counts, run.questions, dim=run.size(100, 5), progress=False),
        "our attributes",
    )
    independent, principal = (
        np.sort(result[name] ** 2)[:, -2:].sum(1) for name in ("offset", "principal_offset")
    )
    yield at_least(
        "Text: two attributes hold more of an offset than two principal components (median ratio)",
        where,
        np.nanmedian(independent / principal),
        1.5,
    )
    fitted = result.isel(family=result["explained"].notnull())
    yield at_least(
        "Text: the model fits true pairs better than every shuffle (share of the families)",
        where,
        (fitted["explained"] > fitted["shuffled_explained"].max("shuffle")).mean(),
        0.9,
    )
    yield at_most(
        "… and leaves only sampling noise (median deviance per degree of freedom)",
        where,
        (fitted["deviance"] / fitted["degrees_of_freedom"]).median(),
        2,
    )


def _dimension(run: Run) -> Iterator[Claim]:
    data, where = lm_dimension.measure(run), "our lm dimension"
    nearest, cosadd = data["nearest"], data["cosadd"]
    yield at_least(
        "Language model: accuracy rises with K (peak less first, nearest)",
        where,
        nearest.max() - nearest[0],
        0.25,
    )
    yield at_most("… and then collapses (last over peak, nearest)", where, nearest[-1] / nearest.max(), 0.5)
    yield at_least(
        "… because a, b or c comes nearer, as in the model (their share of the last errors)",
        where,
        data["echoed"][-1] / (1 - nearest[-1]),
        0.5,
    )
    yield at_most(
        "… and it collapses under cosadd too (last over peak)", where, cosadd[-1] / cosadd.max(), 0.5
    )


def _spectrum(run: Run) -> Iterator[Claim]:
    (of_pmi, of_model), where = text_lm_spectrum.measure(run)["explained"], "our text lm spectrum"
    yield at_least(
        "Language model: it holds the PMI's top 10 components (variance explained)",
        where,
        of_pmi.sel(dim=10),
        0.5,
    )
    yield at_least("… and its top 100", where, of_pmi.sel(dim=100), 0.5)
    yield at_least(
        "… and is itself mostly the PMI's spectrum (variance explained by the top 300)",
        where,
        of_model[-1],
        0.5,
    )
