"""Figure 8: the PMI before and after 85% of the words are removed."""

import jax
import numpy as np
import xarray as xr
from matplotlib import colormaps

import jaxsem

from ..run import Run
from ..style import Made, panels


def make(run: Run) -> Made:
    d = run.size(12, 5)
    strength_key, word_key = jax.random.split(jax.random.key(0))
    model = jaxsem.BinaryModel(jaxsem.UniformPrior()(strength_key, d))
    words = jaxsem.keep_words(word_key, model.size, 0.15)
    whole, kept = np.asarray(model.log_ratio()), np.asarray(model.log_ratio(words, words))
    figure, axes = panels(2, height=3)
    figure.set_layout_engine("compressed")
    # Few levels keep the file small.
    colours = colormaps["cividis"].resampled(8)
    for ax, matrix, title in zip(
        axes, (whole, kept), (f"all {len(whole):,} words", f"$f = 0.15$: {len(kept)} words"), strict=True
    ):
        image = ax.imshow(
            matrix, cmap=colours, vmin=whole.min(), vmax=whole.max(), interpolation_stage="data"
        )
        ax.set(xlabel="word $j$", ylabel="word $i$", title=title)
    figure.colorbar(image, ax=axes, label=r"$\log M$")
    return figure, xr.Dataset(
        {"strengths": ("attribute", model.strengths), "kept_pmi": (("i", "j"), kept)},
        {"i": words, "j": words},
    )
