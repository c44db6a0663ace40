"""Finds the trials that a result holds by their point."""

import json

import numpy as np
import xarray as xr

from ..errors import require
from ..io.results import outdated_variables, recorded_options
from ..montecarlo.grid import Coordinates, canonical, spellings_of
from ..montecarlo.identity import Fingerprints
from ..montecarlo.replay import StoredTrials
from ..montecarlo.table import STOPPED_AT
from ..summaries.recorded import TRIAL_AXES, held_realizations
from .study_key import recorded_grid


def fingerprints_in(result: xr.Dataset) -> Fingerprints:
    return json.loads(result.attrs.get("fingerprints", "{}"))


class StoredResult:
    """Holds a result of a study on a grid, in today's format, or a slice of one."""

    def __init__(self, result: xr.Dataset) -> None:
        self.result = result
        grid = recorded_grid(result.attrs.get("kind"), recorded_options(result))
        self._spellings = {axis: spellings_of(values) for axis, values in grid.items()}
        self._positions = {}
        for axis, index in result.indexes.items():
            labels = index.tolist()
            self._positions[axis] = {label: position for position, label in enumerate(labels)}
            require(
                len(self._positions[axis]) == len(labels),
                f"The dataset has a label twice along {axis}, so several studies were joined. Pass just one.",
            )

    def holds(self, at: Coordinates) -> bool:
        """Return whether the point is on the recorded grid."""
        return all(canonical(at[axis]) in spellings for axis, spellings in self._spellings.items())

    def select(self, at: Coordinates) -> xr.Dataset | None:
        """Return the result at a point, or None if it lacks that point."""
        if not self.holds(at):
            return None
        places = {}
        for axis in at.keys() & self._positions.keys():
            label = self._spellings[axis][canonical(at[axis])] if axis in self._spellings else at[axis]
            # Among words, numbers are words too.
            place = self._positions[axis].get(label, self._positions[axis].get(str(label)))
            if place is None:
                return None
            places[axis] = place
        return self.result.isel(places)

    def realizations(self, at: Coordinates) -> int:
        """Return where the realizations of a point end."""
        point = self.select(at)
        if point is None:
            return 0
        return int(point[STOPPED_AT]) if STOPPED_AT in point.coords else held_realizations(point).stop

    def first_trials(self, at: Coordinates, revision: int | None, count: int) -> StoredTrials | None:
        """Return up to `count` trials of a point, or None if it is a summary or lacks the point."""
        point = self.select(at)
        if point is None or "realization" not in point.dims:
            return None
        point = point.expand_dims([axis for axis in TRIAL_AXES if axis not in point.dims])
        noise_seeds = point.sizes["noise_seed"]
        start = int(point["realization"][0]) * noise_seeds
        numbers = range(start, min(start + count, self.realizations(at) * noise_seeds))
        realizations, seeds = np.divmod(np.arange(len(numbers)), noise_seeds)
        arrays = {}
        for name, values in point.data_vars.items():
            # A model's parameters are the same for all noise seeds.
            if "noise_seed" in values.dims:
                arrays[str(name)] = values.transpose(*TRIAL_AXES, ...).values[realizations, seeds]
            else:
                arrays[str(name)] = values.transpose("realization", ...).values[realizations]
        return StoredTrials(numbers, arrays, bool(outdated_variables(self.result)))
