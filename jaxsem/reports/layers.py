"""Shows a result of `evaluate`, `align` or `attributes` that has an axis of layers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten

import xarray as xr

from ..errors import require
from ..summaries.recorded import options_as
from .canvas import SHARE_LIMITS, Canvas, curve, line_style, literal
from .families import accuracy, bounded, overall
from .tables import Parts


@dataclass(frozen=True)
class HiddenStates:
    """Holds which hidden layers a command took, and how. Each option is None if it took none."""

    layer: Sequence[int] | None
    prompt: str | None
    raw_states: bool | None


def has_layers(study: xr.Dataset) -> bool:
    return bool(options_as(HiddenStates, study).layer)


def states_label(result: xr.Dataset) -> str:
    """Return a few words on how a result's hidden states were taken, for the title of a plot."""
    states = options_as(HiddenStates, result)
    kind = "raw" if states.raw_states else "standardised"
    return f'{kind} states, with the prompt "{shorten(str(states.prompt), 80, placeholder=" …")}"'


def states_note(result: xr.Dataset) -> Parts:
    """Yield the line that says how a result's hidden states were taken, if it has any."""
    if has_layers(result):
        yield f"Hidden layers: {states_label(result)}."


def heading(result: xr.Dataset) -> Parts:
    """Yield the lines above the tables of one layer, if the result is of one."""
    if "layer" in result.coords:
        yield f"Layer {int(result['layer'])}"
    yield from states_note(result)


def each_layer(result: xr.Dataset) -> Iterator[xr.Dataset]:
    """Yield the result of each layer, without the padding that joining them added."""
    for index in range(result.sizes["layer"]):
        one = result.isel(layer=index)
        if "changed" in one.dims:
            one = one.isel(changed=(one["neighbours"].isel(side=0, place=0) != "").values)
            one = one.sortby(one["overlap"].sel(word=one["changed"]).drop_vars("word"))
        yield one.dropna("attribute", subset=["stability"]) if "attribute" in one.dims else one


def tables(of_one: Callable[[xr.Dataset], Parts], result: xr.Dataset) -> Parts:
    for one in each_layer(result):
        yield from of_one(one)


def columns(of_one: Callable[[xr.Dataset], xr.Dataset], result: xr.Dataset) -> xr.Dataset:
    return xr.concat([*map(of_one, each_layer(result))], "layer", "all", "minimal", "override", join="outer")


def last(draw: Callable[[xr.Dataset, Canvas], None], result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the plot of the last layer. A slice of the result shows any other."""
    draw(one := list(each_layer(result))[-1], canvas)
    title = f"layer {int(one['layer'])}: {states_label(result)}"
    canvas.panels[0].set_title(literal(title), loc="right", y=1.06, fontsize="small")


def by_layer(result: xr.Dataset, canvas: Canvas) -> None:
    """Draw the accuracy of `evaluate`, or the agreement that `align` finds, against the layer."""
    require(result.kind in ("evaluate", "align"), "The plot of layers is for evaluate and align.")
    result = result.sortby("layer").isel(dim=-1, missing_dims="ignore")
    ax = canvas.single(xlabel="layer", ylim=SHARE_LIMITS, xticks=result["layer"])
    ax.set_title(literal(states_label(result)), fontsize="medium")
    if result.kind == "align":
        curve(ax, result["layer"], result["cka"], **line_style(0, "CKA"))
        curve(ax, result["layer"], result["procrustes_error"], **line_style(1, "Procrustes error"))
    else:
        total = overall(result)
        curve(ax, result["layer"], *bounded(accuracy(total), total, "accuracy"), **line_style(0))
        ax.set_ylabel(f"accuracy, {result.protocol}, with its 95% interval")
