"""Joins the results of a study's parts, which may differ in their grids and realizations."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..core.options import Record
from ..core.parsing import whole
from ..errors import require
from ..io.results import recorded_options, with_options
from ..montecarlo.grid import Grid, canonical, combinations, positions
from ..montecarlo.table import coordinate
from ..summaries.pooling import pooled
from ..summaries.recorded import held_realizations, vocabulary_of, with_vocabulary
from ..summaries.summary import summarize
from .study_key import recorded_grid, shown_grid

MOST_NAMED = 5


def grid_of(part: xr.Dataset) -> Grid:
    return recorded_grid(part.attrs["kind"], recorded_options(part))


def _require_whole(grid: Grid, realizations: int, parts: Sequence[xr.Dataset]) -> None:
    """Refuse parts that lack some realizations at some point of the grid."""
    holdings = [
        ({axis: positions(values) for axis, values in grid_of(part).items()}, held_realizations(part))
        for part in parts
    ]
    gaps = defaultdict(list)
    for at in combinations(grid):
        spans = [held for axes, held in holdings if all(canonical(at[axis]) in axes[axis] for axis in at)]
        reached = 0
        for start, stop in [*sorted((held.start, held.stop) for held in spans), (realizations, realizations)]:
            if start > reached:
                where = ", ".join(f"{axis} {at[axis]}" for axis in at if len(grid[axis]) > 1)
                gaps[f"the realizations {reached:,} to {start - 1:,}"].append(where)
            reached = max(reached, stop)
    named = []
    for span, places in gaps.items():
        if len(places) == math.prod(map(len, grid.values())):
            places = ["every point"]
        elif len(places) > MOST_NAMED:
            places = [*places[:MOST_NAMED], "…"]
        named.append(f"{span} at {'; '.join(places)}")
    require(
        not gaps, f"These folders lack {', and '.join(named[:MOST_NAMED])}. Run those, and merge them too."
    )


def _on_axes(part: xr.Dataset, shown: Grid) -> xr.Dataset:
    """Return the part with every axis of the whole, and with the whole's labels on those."""
    grid = grid_of(part)
    if part.attrs["kind"] == "sweep":
        points = part[[axis for axis in grid if axis in part.dims]].reset_coords(drop=True)
        sizes = vocabulary_of(part).broadcast_like(points)
        part = part.drop_vars("vocabulary", errors="ignore").assign(vocabulary=sizes)
    for axis, values in shown.items():
        if axis not in part.dims:
            # A model's parameters are the same along all the axes that a sweep can hide, but for this one.
            along = [name for name, array in part.items() if axis == "attributes" or "noise" in array.dims]
            part = part.assign({name: part[name].expand_dims(axis) for name in along})
        labels = coordinate(values)
        position = positions(values)
        part = part.assign_coords({axis: [labels[position[canonical(value)]] for value in grid[axis]]})
    return part


def _one_grid(parts: list[xr.Dataset]) -> xr.Dataset:
    """Join parts that have the same points. Those of a summary are the shards of one run."""
    options = recorded_options(parts[0])
    if not options.get("summary_only"):
        trials = xr.concat(parts, "realization", data_vars="minimal", coords="minimal", compat="override")
        return trials.drop_duplicates("realization")
    if not options.get("shard"):
        return parts[0]
    shards = {held_realizations(part): part for part in parts}
    return summarize(with_options(pooled(list(shards.values())), shard=None))


def _runs(parts: Sequence[xr.Dataset], realizations: int, is_summary: bool) -> list[list[xr.Dataset]]:
    """Group the parts by their grid. Of a summary, only all the shards of one run can be pooled."""
    runs = defaultdict(list)
    for part in parts:
        options = recorded_options(part)
        if not is_summary:
            runs[json.dumps(grid_of(part))].append(part)
        elif options["realizations"] == realizations:
            shard_count = shard[1] if isinstance(shard := options.get("shard"), list) else 1
            runs[json.dumps([grid_of(part), shard_count])].append(part)
    if is_summary:
        for run in runs.values():
            _require_whole(grid_of(run[0]), realizations, run)
    return list(runs.values())


def joined(parts: Sequence[xr.Dataset], kind: str, options: Record) -> xr.Dataset:
    """Return the result of the whole study with these options, from parts that must hold all of it."""
    grid = recorded_grid(kind, options)
    shown = shown_grid(kind, options)
    realizations = whole("realizations", options["realizations"])
    runs = _runs(parts, realizations, bool(options.get("summary_only")))
    _require_whole(grid, realizations, [part for run in runs for part in run])

    first, *others = (_on_axes(_one_grid(run), shown) for run in runs)
    result = first
    for other in others:
        result = result.combine_first(other)
    result = result.reindex({axis: coordinate(values) for axis, values in shown.items()})
    if "realization" in result.dims:
        result = result.sortby("realization")
    for name, values in result.data_vars.items():
        values = values.transpose(*(axis for axis in shown if axis in values.dims), ...)
        is_count = name in first and first[name].dtype.kind == "i"
        result[name] = values.fillna(0).astype(np.int64) if is_count else values
    if kind == "sweep":
        return with_vocabulary(result.drop_vars("vocabulary"), result["vocabulary"], grid["attributes"])
    return result
