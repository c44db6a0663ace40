"""Turns a grid into the points of a study, by the one rule that says what is traced.

A float is traced, so points that differ only in floats share a program. If the trial needs the value of a
float, that one is static, as everything else is.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from ..errors import JaxsemError, warn
from .grid import Coordinates, Grid, combinations
from .programs import CostEstimate, PointTrial, Program, Structure, structure_of
from .user_code import Traces, traces_of, user_functions

# So many programs take a minute or more to compile.
MANY_PROGRAMS = 100
Trial = TypeVar("Trial", bound=PointTrial)
Trial_co = TypeVar("Trial_co", bound=PointTrial, covariant=True)


@dataclass(frozen=True, eq=False)
class Point(Generic[Trial_co]):
    """Holds the trial `at` one label of each axis.

    Attributes:
        trial: holds the concrete values of the point.
        inputs: what the `program` is called with, which is the seed and the arrays that are traced.
        revision: goes up whenever jaxsem comes to give other numbers for the same trials.
    """

    at: Coordinates
    trial: Trial_co
    program: Program
    inputs: PyTree
    revision: int


def make_points(
    grid: Grid,
    seed: int,
    make_trial: Callable[[Coordinates], Trial],
    estimate_cost: Callable[[Trial, Traces], CostEstimate],
    revision_of: Callable[[Trial], int] = lambda _: 0,
) -> list[Point[Trial]]:
    """Make the trial at each point of the grid, and give those that can share a program the same one."""
    programs = _Programs(estimate_cost)
    points = []
    for at in combinations(grid):
        trial = make_trial(at)
        program, arrays = programs.find(trial, frozenset(trial.static_floats))
        points.append(Point(at, trial, program, (np.int32(seed), arrays), revision_of(trial)))
    _require_apart_in_float32(points)
    programs.warn_if_many()
    return points


def with_traced_floats(trial: Trial, static: Collection[str]) -> Trial:
    """Return the trial with an array in place of each float, unless its name is among the `static` ones."""
    dtype = np.float64 if trial.x64 else np.float32

    def convert(path: jax.tree_util.KeyPath, leaf: object) -> object:
        if type(leaf) is not float or jax.tree_util.keystr(path[-1:], simple=True) in static:
            return leaf
        with np.errstate(over="ignore"):  # This is refused, with its axis.
            return dtype(leaf)

    return jax.tree.map_with_path(convert, trial)


class _Programs(Generic[Trial]):
    """Holds the programs of one study. Each structure of trial is traced only at its first point."""

    def __init__(self, estimate_cost: Callable[[Trial, Traces], CostEstimate]) -> None:
        self.estimate_cost = estimate_cost
        # For each structure, its program, or else the names of further floats that must be static.
        self.outcomes: dict[Structure, Program | frozenset[str]] = {}

    def find(self, trial: Trial, static: frozenset[str]) -> tuple[Program, PyTree]:
        """Return the program of a trial, and the arrays that it is called with."""
        traced = with_traced_floats(trial, static)
        structure = structure_of(traced)
        if structure not in self.outcomes:
            self.outcomes[structure] = self._outcome(trial, static)
        outcome = self.outcomes[structure]
        if isinstance(outcome, Program):
            return outcome, eqx.filter(traced, eqx.is_array)
        return self.find(trial, static | outcome)

    def _outcome(self, trial: Trial, static: frozenset[str]) -> Program | frozenset[str]:
        floats = _user_floats(trial) - static
        traces = _try_tracing(trial, static) if floats else _trace(trial, static)
        if traces is None:
            # Each float is tried as the only one that is traced.
            needed = {name for name in floats if _try_tracing(trial, static | (floats - {name})) is None}
            return frozenset(needed or floats)
        with jax.enable_x64(trial.x64):
            return Program(with_traced_floats(trial, static), self.estimate_cost(trial, traces), traces)

    def warn_if_many(self) -> None:
        kinds = Counter(isinstance(outcome, Program) for outcome in self.outcomes.values())
        name_sets = [outcome for outcome in self.outcomes.values() if isinstance(outcome, frozenset)]
        needed = {name for names in name_sets for name in names}
        if needed and kinds[True] >= MANY_PROGRAMS:
            warn(
                f"Your code needs the value of {' and '.join(sorted(needed))}, so {kinds[True]:,} programs "
                "are compiled. It would be far quicker if it used them only through jax.numpy."
            )


def _user_floats(trial: PointTrial) -> frozenset[str]:
    """Return the names of the floats that the user's functions get."""
    keywords = (item for function in user_functions(trial) for item in function.keywords.items())
    return frozenset(name for name, value in keywords if type(value) is float)


def _trace(trial: PointTrial, static: frozenset[str]) -> Traces:
    with jax.enable_x64(trial.x64):
        return traces_of(with_traced_floats(trial, static).user_calls())


def _try_tracing(trial: PointTrial, static: frozenset[str]) -> Traces | None:
    """Return None if tracing fails. A true fault comes up again once no float is left to make static."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*static")  # Equinox only warns of a tracer in such a field.
            return _trace(trial, static)
    except Exception:  # A branch, a shape or a NumPy call each fail in their own way.
        return None


def _require_apart_in_float32(points: list[Point[Trial]]) -> None:
    """Refuse floats on an axis that the trial would take for each other, or for 0 or infinity."""
    floats: dict[str, set[float]] = defaultdict(lambda: {0.0, np.inf, -np.inf})
    for point in points:
        if not (point.trial.x64 or point.program.cost.on_host):
            for axis, value in point.at.items():
                if isinstance(value, float):
                    floats[axis].add(value)
    for axis, values in floats.items():
        ordered = np.array(sorted(values))
        with np.errstate(over="ignore"):
            rounded = ordered.astype(np.float32)
        for first in np.flatnonzero(rounded[:-1] == rounded[1:]):
            raise JaxsemError(
                f"In float32, {axis} cannot tell {ordered[first]} from {ordered[first + 1]}. Give "
                "float64=True, or --float64."
            )
