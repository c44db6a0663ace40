"""Shows a result of `evaluate`, `align` or `attributes` that has an axis of layers."""

from collections.abc import Callable, Iterator

import xarray as xr

from ..core.options import Record
from ..errors import require
from .families import accuracy, bounded, overall
from .plots import SHARE_LIMITS, Canvas, curve, look
from .tables import Parts


def each_layer(result: xr.Dataset) -> Iterator[xr.Dataset]:
    """Without the padding that joining them added."""
    for index in range(result.sizes["layer"]):
        one = result.isel(layer=index)
        if "changed" in one.dims:
            one = one.isel(changed=(one["neighbours"].isel(side=0, place=0) != "").values)
            one = one.sortby(one["overlap"].sel(word=one["changed"]).drop_vars("word"))
        yield one.dropna("attribute", subset=["stability"]) if "attribute" in one.dims else one


def tables(of_one: Callable[[xr.Dataset, Record], Parts], result: xr.Dataset, options: Record) -> Parts:
    for one in each_layer(result):
        yield f"Layer {int(one['layer'])}"
        yield from of_one(one, options)


def columns(of_one: Callable[[xr.Dataset], xr.Dataset], result: xr.Dataset) -> xr.Dataset:
    return xr.concat([*map(of_one, each_layer(result))], "layer", "all", "minimal", "override", join="outer")


def last(draw: Callable[[xr.Dataset, Canvas], None], result: xr.Dataset, canvas: Canvas) -> None:
    """A slice of the result shows any other layer."""
    draw(one := list(each_layer(result))[-1], canvas)
    canvas.panels[0].set_title(f"layer {int(one['layer'])}", loc="right", y=1.06, fontsize="medium")


def by_layer(result: xr.Dataset, canvas: Canvas) -> None:
    """The accuracy of `evaluate`, or the likeness that `align` finds, with all dimensions."""
    require(result.kind in ("evaluate", "align"), "The plot of layers is for evaluate and align.")
    result = result.sortby("layer").isel(dim=-1, missing_dims="ignore")
    ax = canvas.single(xlabel="layer", ylim=SHARE_LIMITS, xticks=result["layer"])
    if result.kind == "align":
        curve(ax, result["layer"], result["cka"], **look(0, "CKA"))
        curve(ax, result["layer"], result["procrustes_error"], **look(1, "Procrustes error"))
    else:
        total = overall(result)
        curve(ax, result["layer"], *bounded(accuracy(total), total, "accuracy"), **look(0))
        ax.set_ylabel(f"accuracy, {result.protocol}, with its 95% interval")
