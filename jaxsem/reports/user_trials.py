"""Makes the tables and plots of a user's own outputs, from `monte_carlo` or a sweep's `measure`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import require
from ..montecarlo.moments import MOST_LEFT_OUT
from ..summaries.means import means
from ..summaries.recorded import GridOptions, options_as, unit_count
from .canvas import COLOURS, Canvas, literal
from .captions import trials_line
from .layout import MAX_COLUMNS, Layout, listed, pivoted, spread, tidy
from .plots import against_axis, heat_map
from .tables import Parts, figure, labels, with_error

MOST_ROWS = 60


def not_finite(result: xr.Dataset, names: Iterable[str]) -> Iterator[str]:
    """Yield a line for each of these outputs whose means leave out some values."""
    for name in names:
        data = means(result, name)
        if total := data[".missed"].sum().item():
            size = (0 * data[".missed"] + unit_count(result)).sum().item()
            line = f"{name} is not finite in {total:,} of its {size:,} values, which its means leave out."
            if data[".mean"].isnull().any():
                line += f" It has no mean where they are over {MOST_LEFT_OUT:.0%}."
            yield line


def _cells(frame: pd.DataFrame) -> Iterator[str]:
    for mean, error, missed in zip(frame[".mean"], frame[".se"], frame[".missed"], strict=True):
        form = ".3f" if not mean or 0.01 <= abs(mean) < 1e6 else ".2e"
        yield with_error(mean, error, form) + "*" * bool(missed)


def _columns(result: xr.Dataset, name: str, grid: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield one column for a number, and for an array one for each of a few of its places."""
    data = means(result, name)
    own = {axis: size for axis, size in data[".mean"].sizes.items() if axis not in grid}
    for flat in spread(int(np.prod(list(own.values()))), MAX_COLUMNS):
        at = dict(zip(own, np.unravel_index(flat, list(own.values())), strict=True))
        lines = [f"{axis} {labels(data[axis].values.tolist())[place]}" for axis, place in at.items()]
        yield "\n".join([name, *lines]), tidy(data.isel(at))


def mean_tables(result: xr.Dataset, names: Sequence[str], grid: Sequence[str], layout: Layout) -> Parts:
    """Yield tables with a row for each point of the `grid`, unless the layout asks for a pivot."""
    columns = [column for name in names for column in _columns(result, name, grid)]
    if layout.given:
        for title, frame in columns:
            yield title.replace("\n", ", ") + ":"
            yield from pivoted(frame, _cells(frame), layout)
    elif columns:
        points = columns[0][1]
        for start in range(0, len(columns), MAX_COLUMNS + 1):
            shown = columns[start : start + MAX_COLUMNS + 1]
            yield listed(points[:MOST_ROWS], {title: _cells(frame[:MOST_ROWS]) for title, frame in shown})
        if len(points) > MOST_ROWS:
            yield f"These are the first {MOST_ROWS} points. summary.csv and jaxsem.table have all of them."
    yield from (f"* {line}" for line in not_finite(result, names))


def _outputs(result: xr.Dataset) -> dict[str, Sequence[str]]:
    """Return each output's own axes. A slice may have dropped some outputs."""
    outputs = options_as(GridOptions, result).outputs
    return {name: axes for name, axes in outputs.items() if name in result or f"{name}_mean" in result}


def tables(result: xr.Dataset, layout: Layout) -> Parts:
    yield f"Mean ± standard error of {trials_line(result)}"
    grid = [axis for axis in options_as(GridOptions, result).grid if axis in result.dims]
    yield from mean_tables(result, list(_outputs(result)), grid, layout)


def _shown(result: xr.Dataset, name: str) -> tuple[pd.DataFrame, str]:
    require(name in _outputs(result), f"value must be one of {', '.join(_outputs(result))}; got {name!r}.")
    return tidy(means(result, name)), name


def heatmap(result: xr.Dataset, canvas: Canvas) -> None:
    heat_map(*_shown(result, canvas.layout.value or next(iter(_outputs(result)))), canvas)


def output(name: str, result: xr.Dataset, canvas: Canvas) -> None:
    """Draw an output's means along an axis, a matrix as a heat map, and one point as a histogram."""
    frame, name = _shown(result, canvas.layout.value or name)
    own = [axis for axis in _outputs(result)[name] if result.sizes.get(axis, 0) > 1]
    if len(own) > 1 and not canvas.layout.given.keys() - {"value"}:
        canvas.layout = replace(canvas.layout, x=own[-1], y=own[-2])
        return heat_map(frame, name, canvas)
    if len(frame) > 1:
        return against_axis(frame, name, canvas)
    canvas.layout.only(["value"], "a single point")
    if name not in result:
        return canvas.notice(f"The mean of {literal(name)} is {figure(frame['.mean'].item(), '.4g')}.")
    ax = canvas.single(xlabel=literal(name), ylabel="realizations with a finite value")
    values = result[name].values.astype(float)
    ax.hist(values[np.isfinite(values)], bins="sturges", color=COLOURS[0])


def figures(result: xr.Dataset) -> dict[str, Callable[[xr.Dataset, Canvas], None]]:
    return {**{name: partial(output, name) for name in _outputs(result)}, "heatmap": heatmap}


def saved(study: xr.Dataset) -> list[str]:
    return list(options_as(GridOptions, study).outputs)
