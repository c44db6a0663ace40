"""Tells whether stored trials are a study's own, where hashes cannot, by computing some of them again."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from ..errors import require
from ..system.hosts import Arrays
from .checks import without_checks
from .devices import choose_shape
from .executor import Executor, fetched
from .grid import Coordinates, at_point
from .points import Point
from .programs import CostEstimate, PointTrial, Program
from .table import PARAMETER
from .user_code import KEY_REMEDY, generator_states

# So many trials of a point are replayed: as many as the work allows, and the fewest on the host.
FEWEST_REPLAYED = 3
MOST_REPLAYED = 16
REPLAY_WORK = 1e10
# Two computations of a value agree to this share of its size.
FLOAT32_TOLERANCE = 1e-4
FLOAT64_TOLERANCE = 1e-9
# A value that is the small difference of large ones has their round-off, by this share of the tolerance.
CANCELLATION = 0.02


class StoredTrials(NamedTuple):
    """Holds consecutive trials of a point, with a row for each. Those of another revision are outdated."""

    numbers: range
    arrays: Arrays
    is_outdated: bool = False


class TrialSource(Protocol):
    """Gives stored trials, as a folder's chunks or a result do."""

    def first_trials(self, at: Coordinates, revision: int | None, count: int) -> StoredTrials | None:
        """Return up to `count` trials of a point, or None if it holds no single trial there."""


def replayed_count(cost: CostEstimate) -> int:
    """Return how many trials of a point are computed again."""
    if cost.on_host:
        return FEWEST_REPLAYED
    return int(np.clip(REPLAY_WORK // cost.work, FEWEST_REPLAYED, MOST_REPLAYED))


def first_difference(stored: Arrays, fresh: Arrays, slack: Mapping[str, float]) -> str | None:
    """Return the name of an array that only one side has, or that differs by more than round-off."""
    for name in sorted(stored.keys() | fresh.keys()):
        if name not in stored or name not in fresh:
            return name
        if not _agree(stored[name], fresh[name], slack.get(name, 0)):
            return name
    return None


def _agree(stored: np.ndarray, fresh: np.ndarray, slack: float) -> bool:
    """Compare each value, relative to the largest that it takes in these trials."""
    if stored.ndim != fresh.ndim or np.less(stored.shape, fresh.shape).any():
        return False
    # A result pads the arrays of its smaller points.
    padded = np.full(stored.shape, np.nan)
    padded[tuple(map(slice, fresh.shape))] = fresh
    sizes = np.where(np.isfinite(padded), np.abs(padded), 0)
    tolerance = 0.0
    if fresh.dtype.kind == stored.dtype.kind == "f":
        is_double = min(stored.dtype.itemsize, fresh.dtype.itemsize) >= 8
        tolerance = FLOAT64_TOLERANCE if is_double else FLOAT32_TOLERANCE
    allowed = tolerance * (sizes.max(0) + CANCELLATION * sizes.max()) + slack * max(sizes.max(), 1)
    return bool(np.isclose(stored.astype(float), padded, rtol=0, atol=allowed, equal_nan=True).all())


def _comparable(arrays: Arrays, cost: CostEstimate, is_outdated: bool) -> Arrays:
    named = {name.removeprefix(PARAMETER): values for name, values in arrays.items()}
    reproducible = cost.reproducible(named)
    left_out = cost.revised if is_outdated else ()
    return {name: values for name, values in reproducible.items() if name not in left_out}


class Replay:
    """Computes a few trials of a point, as a study of so few would, within `memory` bytes."""

    def __init__(self, noise_seeds: int = 1, memory: float | None = None) -> None:
        self.memory = memory
        self.noise_seeds = noise_seeds
        self.executors: dict[Program, Executor] = {}

    def compute(self, point: Point[PointTrial], numbers: range) -> Arrays:
        program = point.program
        if program not in self.executors:
            shape = choose_shape(program.cost, replayed_count(program.cost), 1, self.memory, None)
            self.executors[program] = Executor(program, shape, point.inputs, False)
        rows = self.executors[program].run(point.inputs, numbers, self.noise_seeds, None, numbers.stop)
        return without_checks(fetched(rows), point, numbers.start, self.noise_seeds)

    def agrees(self, point: Point[PointTrial], source: TrialSource) -> bool | None:
        """Return whether the point's stored trials come out the same again, or None if there are none."""
        cost = point.program.cost
        stored = source.first_trials(point.at, point.revision, replayed_count(cost))
        if stored is None:
            return None
        fresh = self.compute(point, stored.numbers)
        old, new = (_comparable(arrays, cost, stored.is_outdated) for arrays in (stored.arrays, fresh))
        return first_difference(old, new, cost.slack) is None

    def repeatable_trial(self, point: Point[PointTrial]) -> Arrays:
        """Return the first trial of a point, if it comes out the same twice."""
        cost = point.program.cost
        first = self.compute(point, range(1))
        states = generator_states()
        second = self.compute(point, range(1))
        one, other = (_comparable(arrays, cost, False) for arrays in (first, second))
        require(
            first_difference(one, other, cost.slack) is None and generator_states() == states,
            f"The trial draws other numbers each time for the same key{at_point(point.at)}, so it could be "
            f"neither repeated nor resumed. {KEY_REMEDY}",
        )
        return first
