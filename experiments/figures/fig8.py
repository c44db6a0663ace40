"""Draws Figure 8: the PMI before and after 85% of the words are removed."""

import jax
import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import Made, panels


def _sorted_by_attributes(matrix: np.ndarray, attributes: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Sort the words by their strongest attribute first, so that only weak ones vary within a pixel."""
    order = np.lexsort(attributes[:, np.argsort(strengths)].T)  # The last key counts most.
    return matrix[np.ix_(order, order)]


def make(run: Run) -> Made:
    d = run.size(12, 5)
    strength_key, word_key = jax.random.split(jax.random.key(0))
    model = jaxsem.BinaryModel(jaxsem.UniformPrior()(strength_key, d))
    words = jaxsem.keep_words(word_key, model.size, 0.15)
    whole = np.asarray(model.log_ratio())
    kept = np.asarray(model.log_ratio(words, words))
    shown = {
        f"(a) all {len(whole):,} words, $d = {d}$": (whole, model.attributes()),
        f"(b) the {len(kept)} words kept at $f = 0.15$": (kept, model.attributes(words)),
    }
    figure, axes = panels(2, height=3.7)
    figure.set_layout_engine("compressed")
    for ax, (title, (matrix, attributes)) in zip(axes, shown.items(), strict=True):
        ordered = _sorted_by_attributes(matrix, np.asarray(attributes), np.asarray(model.strengths))
        image = ax.imshow(
            ordered, cmap="cividis", vmin=whole.min(), vmax=whole.max(), interpolation_stage="data"
        )
        ax.set(xlabel="word $j$", ylabel="word $i$", title=title)
        ax.locator_params(nbins=5)
    figure.colorbar(image, ax=axes, label=r"$\log M$")
    return figure, xr.Dataset(
        {"strengths": ("attribute", model.strengths), "kept_pmi": (("i", "j"), kept)},
        {"i": words, "j": words},
    )
