"""Reads the outputs by which a trial says whether it can be trusted."""

import numpy as np

from ..errors import JaxsemError
from ..system.hosts import Arrays
from .executor import NO_TRIAL
from .grid import at_point
from .points import Point
from .programs import PointTrial


def without_checks(
    arrays: Arrays, point: Point[PointTrial], start: int, noise_seeds: int, is_summary: bool = False
) -> Arrays:
    """Return the other arrays of the trials from `start` on, or raise an error if one failed a check.

    Trials have a truth value for each check. A summary has the number of the first trial that failed it.
    """
    checks = point.program.cost.checks
    for name, cause in checks.items():
        if name not in arrays:
            continue
        outcomes = arrays[name]
        failures = outcomes[outcomes != NO_TRIAL] if is_summary else start + np.flatnonzero(~outcomes)
        for number in failures:
            realization, noise_seed = divmod(number, noise_seeds)
            trial = f"realization {realization}, noise seed {noise_seed}"
            raise JaxsemError(f"The trial failed{at_point(point.at)} in {trial}: {cause}")
    return {name: values for name, values in arrays.items() if name not in checks}
