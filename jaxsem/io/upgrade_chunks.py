"""What the summary chunks of the versions 1 to 3 hold, in today's layout.

For each output they have an array of five rows: the count, the mean and the squared deviations of the
complete units, and the count and the sum of the trials of the open one. Under Sobol points they also have
OUTPUT_by_replicate, with the count and the sum of the finite trials in each replicate.
"""

import re

import numpy as np

from ..errors import warn
from ..system.hosts import Arrays

_BY_REPLICATE = "_by_replicate"


def upgraded_chunk(arrays: Arrays, point: str, stop: int) -> Arrays | None:
    """Return a chunk in today's layout, or None if its trials must be computed again.

    Args:
        point: the point's name in the store. Only that tells an old summary from five trials.
        stop: the number at which the chunk's trials end.
    """
    summary = re.search(r"_by(\d+)", point)
    if summary is None or any(name.startswith("squared_deviations:") for name in arrays):
        return arrays
    group = int(summary[1])
    upgraded: Arrays = {}
    for name, rows in arrays.items():
        if len(rows) != 5:
            continue
        fields: Arrays | None = {"count": rows[:1], "mean": rows[1:2], "squared_deviations": rows[2:3]}
        if len(sums := arrays.get(name + _BY_REPLICATE, np.empty(0))) == 2:
            fields = _moments_by_replicate(rows, sums, group, stop)
        if fields is None:
            warn(
                "A stored summary of Sobol points took its errors from other trials than its means, as where "
                "some noise seeds have no value. It is computed again, so its errors may change."
            )
            return None
        if stop % group and not name.startswith("derived:"):
            fields |= {"unit_count": rows[3, ...], "unit_total": rows[4, ...]}
        upgraded |= {f"{field}:{name}": values for field, values in fields.items()}
    return upgraded


def _moments_by_replicate(rows: np.ndarray, sums: np.ndarray, group: int, stop: int) -> Arrays | None:
    """Return the moments of each replicate's units, or None if the sums of its trials do not settle them."""
    count, mean, squared_deviations, open_count, open_total = rows
    trials, totals = sums.astype(float)
    open_replicate = stop // group % len(trials)
    is_open_finite = np.isfinite(open_total)
    trials[open_replicate] -= np.where(is_open_finite, open_count, 0)
    totals[open_replicate] -= np.where(is_open_finite, open_total, 0)
    # The mean of the trials is that of the units only if each unit has all its trials or none.
    if (trials.sum(0) != group * count).any():
        return None
    counts = trials / group
    means = np.where(trials > 0, totals / np.maximum(trials, 1), 0)
    # Only the sum of the replicates' squared deviations is known, and no error depends on how it is shared.
    within = np.maximum(squared_deviations - (counts * (means - mean) ** 2).sum(0), 0)
    return {"count": counts, "mean": means, "squared_deviations": within * counts / np.maximum(count, 1)}
