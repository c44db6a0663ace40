"""Draws Figure 1a: the ratio M of a corpus, for countries and capitals and for nouns and plurals."""

import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm

import jaxsem

from ..run import Run
from ..style import Made, as_text, panels

PAIRS_A_FAMILY = 7


def make(run: Run) -> Made:
    questions = jaxsem.read_questions(run.questions)
    pairs = dict(zip(questions.families, questions.pairs(run.counts.words), strict=True))
    families = [name for name in ("capital-common-countries", "gram8-plural") if len(pairs.get(name, ()))]
    families = families or [name for name in pairs if len(pairs[name])][:2]
    chosen = np.concatenate([pairs[name][:PAIRS_A_FAMILY].ravel() for name in families])
    ratio = np.exp(run.counts.log_ratio(chosen, chosen))
    words = [run.counts.words[index] for index in chosen]
    figure, ax = panels(height=5.8)
    figure.colorbar(
        ax.imshow(ratio, norm=LogNorm(), cmap="cividis"), label="$M(i, j)$; white if never together"
    )
    ax.set_xticks(range(len(words)), list(map(as_text, words)), rotation=90, fontsize=8.5)
    ax.set_yticks(range(len(words)), list(map(as_text, words)), fontsize=8.5)
    return figure, xr.Dataset({"ratio": (("i", "j"), ratio)}, {"i": words, "j": words})
