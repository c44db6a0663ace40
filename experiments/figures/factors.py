"""Draws the accuracy of analogies in a cycle, a line and a tree, each beside three strong binary factors."""

from functools import cache

import xarray as xr

from ..run import Run
from ..style import Made, accuracy_axes, band, legend, mark_dimension, panels, shades

SHAPES = ["cycle:12", "line:12", "tree:2x3"]
BINARY = 3


@cache
def measure(run: Run) -> xr.Dataset:
    """The binary factors' modes come first, so the shape has K − 3 of its own."""
    results = [
        run.sweep(
            20,
            factors=["binary"] * BINARY + [shape],
            attributes=BINARY + 1,
            strengths=0.8,
            noise=run.size([0, 0.03, 0.1, 0.3], [0]),
            target="pmi",
            dims="1..32",
        )[["accuracy"]].squeeze("target", drop=True)
        for shape in SHAPES
    ]
    return xr.concat(results, xr.DataArray(SHAPES, dims="factor", name="factor"))


def make(run: Run) -> Made:
    data = measure(run)
    figure, axes = panels(len(SHAPES), height=3.2, sharey=True)
    for ax, shape in zip(axes, SHAPES, strict=True):
        for noise, colour in zip(data["noise"].values, shades(data.sizes["noise"]), strict=True):
            accuracy = data["accuracy"].sel(factor=shape, noise=noise)
            # Without noise, a K that cuts equal eigenvalues has no accuracy, and leaves a gap in the curve.
            band(
                ax,
                accuracy,
                color=colour,
                linestyle="-",
                marker="" if noise else ".",
                zorder=2 if noise else 3,
                label=rf"$\sigma = {noise:g}$",
            )
        mark_dimension(ax, BINARY, "last binary mode")
        accuracy_axes(ax, f"{BINARY} binary factors and {shape}")
        ax.set(xscale="linear", xlim=(0, 32))
        ax.label_outer()
    legend(axes[0])
    return figure, data
