"""Defines the axes of a study, and when two values on an axis are one point."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from ..core.parsing import number
from ..errors import require

MAX_POINTS = 100_000
# Floats that agree in so many digits differ only by round-off, as 0.3 and 0.1 * 3 do.
SIGNIFICANT_DIGITS = 12
# The values of each axis.
Grid = Mapping[str, Sequence[object]]
# One value of each axis.
Coordinates = Mapping[str, object]


def digest(value: object) -> str:
    """Return a short checksum of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def label_of(value: object) -> object:
    """Return what stands for a value on its axis. That is its name, unless it is a number or a word."""
    if isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or str(value)


def canonical(value: object) -> object:
    """Return one spelling for all the values that are the same point on an axis."""
    if not isinstance(value, float):
        return value
    rounded = value if value.is_integer() else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return int(rounded) if rounded.is_integer() else rounded


def distinct(values: Iterable[object]) -> list[object]:
    """Return the first spelling of each point among these labels."""
    spellings: dict[object, object] = {}
    for value in values:
        spellings.setdefault(canonical(value), value)
    return list(spellings.values())


def with_floats(values: Sequence[object]) -> list[object]:
    """Return the values of an axis, on which whole numbers among floats are floats too."""
    if set(map(type, values)) != {int, float}:
        return list(values)
    return [number("A value on an axis", value) if isinstance(value, int) else value for value in values]


def positions(values: Iterable[object]) -> dict[object, int]:
    """Return the position of each label on its axis, keyed by its canonical spelling."""
    return {canonical(value): position for position, value in enumerate(values)}


def spellings_of(values: Iterable[object]) -> dict[object, object]:
    """Return each label of an axis, keyed by its canonical spelling."""
    return {canonical(value): value for value in values}


def position_of(value: object, labels: Sequence[object]) -> int | None:
    """Return where a value stands among the labels of a result's axis, or None if it is not there."""
    wanted = canonical(value)
    for position, label in enumerate(labels):
        # Among words, numbers are words too.
        if isinstance(label, str) and isinstance(value, float):
            with suppress(ValueError):
                label = float(label)
        if canonical(label) == wanted or label == str(value):
            return position
    return None


def point_id(at: Coordinates) -> str:
    """Return a name that all spellings of a point share."""
    return digest({axis: canonical(value) for axis, value in at.items()})


def combinations(grid: Grid) -> Iterator[Coordinates]:
    """Return the coordinates of each point, with the last axis changing fastest."""
    require(math.prod(map(len, grid.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points.")
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def at_point(at: Coordinates) -> str:
    """Return words such as " at noise 0.1, size 4" for a message, or none if there is no coordinate."""
    named = [f"{axis} {value}" for axis, value in at.items() if value is not None]
    return f" at {', '.join(named)}" if named else ""
