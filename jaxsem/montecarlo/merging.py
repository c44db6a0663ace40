"""Joining the results of studies that differ only in their grids, their realizations or their shards."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import cast

import xarray as xr

from ..core.options import Record
from ..errors import require
from ..io.results import recorded_options
from .fingerprint import changed_functions
from .identity import Description, key_of
from .table import share_of

Grid = Mapping[str, Sequence[object]]
MOST_NAMED = 5
SHARD = "shard of the study"  # No axis of a result has spaces in its name.


def _union(first: object, second: object) -> object:
    """Of two axes, or of two dicts of the same axes. Anything else is left to differ."""
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {axis: _union(first[axis], second[axis]) for axis in first}
    if isinstance(first, list) and isinstance(second, list):
        return first + [value for value in second if value not in first]
    return first


def joint_study(
    parts: Mapping[str, xr.Dataset], growing: Collection[str], ignored: Collection[str]
) -> Description:
    """The least study that holds all the parts, which are named by their folders."""
    (first, result), each = next(iter(parts.items())), [recorded_options(part) for part in parts.values()]
    options = each[0] | {"realizations": max(cast(int, own["realizations"]) for own in each)}
    options.pop("shard", None)
    for name in growing:
        values = [own.get(name) for own in each if own.get(name) is not None]
        options[name] = reduce(_union, values) if values else None
    if codes := [cast(Record, own["own_code"]) for own in each if "own_code" in own]:
        options["own_code"] = reduce(lambda earlier, later: later | earlier, codes)
    study = Description(
        result.attrs["kind"], options, ignored=[*ignored, "shard", "source_checksum"], growing=growing
    )
    for (folder, part), own in zip(parts.items(), each, strict=True):
        difference = study.difference(key_of(part.attrs["kind"], own))
        # Parts at different static values have no trace in common, and no trace shows a call back into
        # Python. Their source has to serve in either case.
        has_same_traces = own.get("own_code") == options.get("own_code")
        has_same_source = own.get("source_checksum") == options.get("source_checksum")
        traces_can_tell = changed_functions(own.get("own_code"), options.get("own_code")) == []
        if not difference and sum([has_same_traces, has_same_source, traces_can_tell]) < 2:
            difference = "your own functions cannot be shown to be the same in both"
        require(not difference, f"{folder} and {first} hold different studies: {difference}.")
    return study


def held_realizations(part: xr.Dataset) -> range:
    options = recorded_options(part)
    return share_of(cast(int, options["realizations"]), cast(Sequence[int] | None, options.get("shard")))


def require_whole(grid: Grid, realizations: int, parts: Sequence[tuple[Grid, range]]) -> None:
    """Each part is a grid and the realizations that it holds at every point of that."""
    gaps: dict[str, list[str]] = {}
    for values in itertools.product(*grid.values()):
        at = dict(zip(grid, values, strict=True))
        spans = sorted(
            (held.start, held.stop) for own, held in parts if all(at[axis] in own[axis] for axis in at)
        )
        reached = 0
        for start, stop in [*spans, (realizations, realizations)]:
            if start > reached:
                where = ", ".join(f"{axis} {at[axis]}" for axis in at if len(grid[axis]) > 1)
                gaps.setdefault(f"the realizations {reached:,} to {start - 1:,}", []).append(where)
            reached = max(reached, stop)
    named = []
    for span, places in gaps.items():
        listed = "; ".join(places[:MOST_NAMED]) + "; …" * (len(places) > MOST_NAMED)
        named.append(
            f"{span} at {'every point' if len(places) == math.prod(map(len, grid.values())) else listed}"
        )
    require(
        not gaps, f"These folders lack {', and '.join(named[:MOST_NAMED])}. Run those, and merge them too."
    )


def pooled(summaries: Sequence[xr.Dataset]) -> xr.Dataset:
    """The means, errors and counts of all the realizations of summaries that share none."""
    stacked, result = xr.concat(summaries, SHARD, data_vars="all"), summaries[0].copy()
    for name in (str(name).removesuffix("_count") for name in result if str(name).endswith("_count")):
        mean, error, count = (stacked[f"{name}_{part}"] for part in ("mean", "se", "count"))
        total = count.sum(SHARD)
        overall = (mean * count).sum(SHARD) / total.where(total > 0)
        squares = error.fillna(0) ** 2 * count * (count - 1) + count * (mean - overall) ** 2
        variance = squares.sum(SHARD) / (total * (total - 1)).where(total > 1)
        result.update({f"{name}_mean": overall, f"{name}_se": variance**0.5, f"{name}_count": total})
    return result
