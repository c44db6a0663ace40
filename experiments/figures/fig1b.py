"""Draws Figure 1b: the ratio M of a model whose strengths are nearly equal."""

import jax
import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm

import jaxsem

from ..run import Run
from ..style import Made, panels


def make(run: Run) -> Made:
    model = jaxsem.BinaryModel(jaxsem.NormalPrior(0.5, 1e-3)(jax.random.key(0), run.d))
    ratio = np.asarray(model.ratio())
    figure, ax = panels(height=4.4)
    figure.set_layout_engine("compressed")
    figure.colorbar(ax.imshow(ratio, norm=LogNorm(), cmap="cividis"), label="$M(i, j)$")
    ax.set(xlabel="word $j$", ylabel="word $i$", title=rf"$d = {run.d}$, $s \sim N(1/2, 10^{{-3}})$")
    return figure, xr.Dataset({"ratio": (("i", "j"), ratio)})
