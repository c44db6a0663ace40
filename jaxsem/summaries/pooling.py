"""One summary from those of several shards."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ..montecarlo.moments import BY_REPLICATE, STATISTICS, grouped_error

SHARD = "shard of the study"  # No axis of a result has spaces in its name.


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
    suffix = f"{BY_REPLICATE}_mean"
    for name in [str(each).removesuffix(suffix) for each in result if str(each).endswith(suffix)]:
        split = [f"{name}{BY_REPLICATE}_{part}" for part in STATISTICS]
        means, _, counts = (
            result[each].transpose("replicate", *result[f"{name}_se"].dims).values for each in split
        )
        errors = result[f"{name}_se"].copy(data=grouped_error(counts, np.nan_to_num(means) * counts))
        result = result.drop_vars(split).assign({f"{name}_se": errors})
    return result
