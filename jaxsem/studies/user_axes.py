"""Checks the axes that a user gives `monte_carlo`: those of the grid, and those within the outputs."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..errors import JaxsemError, refuse_type, require
from ..montecarlo.grid import MAX_POINTS, Grid, canonical, label_of, with_floats
from ..montecarlo.moments import STATISTICS
from ..montecarlo.table import ArrayShape, coordinate

# For each output, the names of its axes, each with its values if those were given.
OutputAxes = dict[str, dict[str, list[object] | None]]
RESERVED = ("realization", "noise_seed", "statistic", "heatmap", "replicate", "stopped_at")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def require_name(name: object, what: str) -> None:
    is_free = isinstance(name, str) and name.isidentifier() and name not in RESERVED
    require(
        is_free, f"{what} cannot have the name {name!r}. Use an identifier other than {', '.join(RESERVED)}."
    )


def _listed(name: str, given: object) -> list[object]:
    """Return the values of an axis, with Python's own numbers in place of those of NumPy and JAX."""
    values = [given]
    if isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "shape", None) != ():
        values = list(itertools.islice(given, MAX_POINTS + 1))
    require(len(values) <= MAX_POINTS, f"The axis {name} has over {MAX_POINTS:,} values. Give fewer.")
    require(values, f"The axis {name} is empty. Give at least one value.")
    return [np.asarray(value).item() if _is_scalar_array(value) else value for value in values]


def _is_scalar_array(value: object) -> bool:
    # A dtype has the shape () too.
    return getattr(value, "shape", None) == () and hasattr(value, "item")


def _require_storable(name: str, values: Sequence[object]) -> None:
    wholes = [value for value in values if isinstance(value, int)]
    limits = np.iinfo(np.int64 if min(wholes, default=0) < 0 else np.uint64)
    require(
        all(limits.min <= value <= limits.max for value in wholes),
        f"A whole number on the axis {name} does not fit in 64 bits, so it could not be stored. Give it as a "
        "float or as text.",
    )
    require(
        not any(isinstance(value, float) and math.isnan(value) for value in values),
        f"Each value of {name} must be finite or infinite, since NaN cannot label a point.",
    )
    texts = [str(label_of(value)) for value in values]
    for text in filter(UNSTORABLE.search, texts):
        raise JaxsemError(
            f"The value {text!a:.60} of {name} holds a NUL or a lone surrogate, which a result cannot store. "
            "Give it another name."
        )
    are_apart = len(set(texts)) == len(set(map(label_of, values))) == len(values)
    require(
        are_apart and not any(" at 0x" in text for text in texts),
        f"The values of {name} need labels that differ, and that last beyond this run; got {texts!s:.200}. "
        "Put names on the axis, and look the objects up in the trial.",
    )


def _axis(name: str, given: object) -> tuple[object, ...]:
    """Return the values of an axis. Whole numbers among floats are floats too."""
    require_name(name, "An axis")
    values = with_floats(_listed(name, given))
    _require_storable(name, values)
    points: dict[object, object] = {}
    for value in values:
        points.setdefault(canonical(label_of(value)), value)
    return tuple(points.values())


def _as_dict(name: str, given: object, example: str) -> Mapping[str, object]:
    if not isinstance(given, Mapping):
        refuse_type(given, f"a dict for {name}, such as {example}.")
    return given


def parse_grid(name: str, given: object) -> Grid:
    named = _as_dict(name, given, '{"noise": [0.1, 1.0]}')
    return {axis: _axis(axis, values) for axis, values in named.items()}


def _axes_of_output(output: str, given: object) -> dict[str, list[object] | None]:
    if not isinstance(given, Iterable):
        refuse_type(given, f'names for the axes of {output}, such as ["rank"] or {{"step": [25, 50]}}.')
    names = [given] if isinstance(given, str) else list(given)
    axes: dict[str, list[object] | None] = {}
    for axis in names:
        require_name(axis, "An axis")
        require(axis not in axes, f"The axes of {output} need distinct names; got {names}.")
        values = given[axis] if isinstance(given, Mapping) else None
        axes[axis] = (
            None if values is None else coordinate([label_of(value) for value in _axis(axis, values)])
        )
    return axes


def parse_output_axes(name: str, given: object) -> OutputAxes:
    named = _as_dict(name, given, '{"values": ["rank"]}')
    return {output: _axes_of_output(output, axes) for output, axes in named.items()}


def names_of_output_axes(
    axes: OutputAxes, grid: Grid, shapes: Mapping[str, ArrayShape]
) -> dict[str, list[str]]:
    """Return the names of each output's axes, if they fit its shape and clash with no other name."""
    for name in axes.keys() - shapes.keys():
        raise JaxsemError(f"axes names {name!r}, and the trial returns only {', '.join(shapes)}.")
    named: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    for name, shape in shapes.items():
        named[name] = list(axes.get(name, [f"{name}_{at}" for at in range(len(shape))]))
        require(
            len(named[name]) == len(shape),
            f"{name} has the shape {shape}, so axes must give it {len(shape)} distinct names.",
        )
        require(name not in grid, f"An output and an axis are both named {name}. Rename one.")
        for taken in {f"{name}_{part}" for part in STATISTICS} & {*shapes, *grid}:
            raise JaxsemError(f"The summary of {name} needs the name {taken}. Rename yours.")
        for axis, size in zip(named[name], shape, strict=True):
            require_name(axis, "An axis")
            require(axis not in (*grid, *shapes), f"The name {axis} in axes is in use. Choose another.")
            require(
                sizes.setdefault(axis, size) == size,
                f"Two outputs differ in the length of their axis {axis}.",
            )
    return named


def output_coordinates(axes: OutputAxes, shapes: Mapping[str, ArrayShape]) -> dict[str, list[object]]:
    """Return the values that were given for the axes of outputs."""
    coordinates: dict[str, list[object]] = {}
    for name, own in axes.items():
        for (axis, values), size in zip(own.items(), shapes[name], strict=True):
            if values is None:
                continue
            require(
                len(values) == size,
                f"{name} has the length {size:,} along {axis}, so axes must give it as many values; "
                f"got {len(values):,}.",
            )
            require(
                coordinates.setdefault(axis, values) == values,
                f"Two outputs differ in the values of their axis {axis}. Give each axis its own name.",
            )
    return coordinates
