"""Pools the summaries of several shards into one."""

from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from ..montecarlo.moments import (
    BY_REPLICATE,
    STATISTICS,
    Moments,
    Statistics,
    moments_behind,
    stacked,
    statistics_of,
)


def pooled(summaries: Sequence[xr.Dataset]) -> xr.Dataset:
    """Return the means, errors and counts of all the realizations of summaries that share none."""
    shards = xr.align(*summaries, join="exact", copy=False)
    first = shards[0]
    names = [str(key).removesuffix("_count") for key in first if str(key).endswith("_count")]
    split_names = [name + BY_REPLICATE for name in names if _has_replicates(first, name)]
    result = first.drop_vars([f"{name}_{part}" for name in split_names for part in STATISTICS])
    for name in names:
        if name in split_names:
            continue
        axes = first[f"{name}_mean"].dims
        statistics = statistics_of(stacked([_merged_moments(shards, name, axes)]))
        result[f"{name}_mean"] = axes, statistics.mean
        result[f"{name}_se"] = axes, statistics.se
        result[f"{name}_count"] = axes, statistics.count
        if _has_replicates(first, name):
            replicates = _merged_moments(shards, name + BY_REPLICATE, ("replicate", *axes))
            result[f"{name}_se"] = axes, statistics_of(replicates).se
    return result


def _has_replicates(shard: xr.Dataset, name: str) -> bool:
    """Return whether the shard keeps an output by replicate, and not just another output of such a name."""
    counts = shard.get(f"{name}{BY_REPLICATE}_count")
    return counts is not None and set(counts.dims) - set(shard[f"{name}_count"].dims) == {"replicate"}


def _merged_moments(shards: Sequence[xr.Dataset], name: str, axes: Sequence[Hashable]) -> Moments[np.ndarray]:
    parts = []
    for shard in shards:
        arrays = {part: shard[f"{name}_{part}"].transpose(*axes).values for part in STATISTICS}
        parts.append(moments_behind(Statistics(**arrays)))
    return stacked(parts).merged()
