"""The plots of `monte_carlo`: one for each output, and a heat map of any."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.options import Record
from ..errors import require
from ..io.results import recorded_options
from .layout import Layout
from .means import with_missed
from .monte_carlo_view import outputs_of
from .panels import Canvas, notice
from .points import against_axis, heat_map
from .style import COLOURS, finish, literal


def _chosen(result: xr.Dataset, name: str | None) -> str:
    outputs = outputs_of(result, recorded_options(result))
    require(name is None or name in outputs, f"value must be one of {', '.join(outputs)}; got {name!r}.")
    return name or outputs[0]


def heatmap(result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    name = _chosen(result, layout.value)
    return heat_map(with_missed(result, name), name, canvas, layout)


def output(name: str, result: xr.Dataset, canvas: Canvas, layout: Layout) -> Axes:
    """Its means along an axis. A matrix is a heat map, and a single point a histogram of its trials."""
    name, options = _chosen(result, layout.value or name), recorded_options(result)
    data = with_missed(result, name)
    own = [
        axis for axis in cast(dict[str, list[str]], options["outputs"])[name] if data.sizes.get(axis, 0) > 1
    ]
    if len(own) > 1 and not layout.given.keys() - {"value"}:
        return heat_map(data, name, canvas, replace(layout, x=own[-1], y=own[-2]))
    if data["mean"].size > 1:
        return against_axis(result, data, name, canvas, layout)
    layout.only(["value"], "a single point")
    if name not in result:
        return notice(canvas, f"The mean of {literal(name)} is {data['mean'].item():.4g}.")
    ax, values = canvas.single(), result[name].values.astype(float)
    ax.hist(values[np.isfinite(values)], bins="sturges", color=COLOURS[0])
    ax.set_xlabel(literal(name))
    finish(ax, "realizations with a finite value")
    return ax


def figures(result: xr.Dataset) -> dict[str, Callable[[xr.Dataset, Canvas, Layout], Axes]]:
    return {name: partial(output, name) for name in outputs_of(result, recorded_options(result))} | {
        "heatmap": heatmap
    }


def saved(options: Record) -> list[str]:
    return list(cast(Record, options["outputs"]))
