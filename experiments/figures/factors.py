"""Analogies in a cycle, a line and a tree, each beside three strong binary factors."""

import xarray as xr

from ..run import Run
from ..style import Made, accuracy_axes, band, panels, shades

SHAPES = ["cycle:12", "line:12", "tree:2x3"]
BINARY = 3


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
    figure, axes = panels(len(SHAPES), 3.2)
    for ax, shape in zip(axes, SHAPES, strict=True):
        for noise, colour in zip(data["noise"].values, shades(data.sizes["noise"]), strict=True):
            accuracy = data["accuracy"].sel(factor=shape, noise=noise)
            band(ax, accuracy, color=colour, linestyle="-", label=rf"$\sigma = {noise:g}$")
        accuracy_axes(ax, f"three binary factors and {shape}", legend="beside" if ax is axes[-1] else "")
        ax.set(xscale="linear", xlim=(0, 32))
    return figure, data
