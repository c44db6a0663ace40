"""Any trial over any grid."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from ..core.arrays import full_precision
from ..core.options import Call, Record, Unrecorded
from ..core.parsing import Count, Seed
from ..errors import JaxsemError, number, positive, require, require_type, warn
from ..io.results import stamp
from ..montecarlo.identity import fingerprints, source_checksum
from ..montecarlo.moments import STATISTICS
from ..montecarlo.programs import (
    MAX_POINTS,
    Point,
    Traits,
    abstract_key,
    places_of,
    traced_cost,
    use_all_cores,
)
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import Table, coordinate
from ..reports.own_trials import not_finite
from ..simulation.trial import AnalogyTrial
from ..summaries.summary import summarize
from ..system import hosts
from .command import MOST_REALIZATIONS, Repeating, Running, SummaryOnly, command, describe, run_study

Grid = dict[str, tuple[object, ...]]
# For each output, the names of its axes, each with its values if those were given.
OwnAxes = dict[str, dict[str, list[object] | None]]
Shapes = dict[str, jax.ShapeDtypeStruct]
RESERVED = ("realization", "noise_seed", "statistic", "heatmap", "replicate", "stopped_at")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _require_name(name: object, what: str) -> None:
    is_free = isinstance(name, str) and name.isidentifier() and name not in RESERVED
    require(
        is_free, f"{what} cannot have the name {name!r}. Use an identifier other than {', '.join(RESERVED)}."
    )


def _label(value: object) -> object:
    """What stands for a value on its axis. A function has its name."""
    return value if isinstance(value, str | int | float) else getattr(value, "__name__", None) or str(value)


def _require_whole_labels(name: str, values: Sequence[object]) -> None:
    wholes = [value for value in values if isinstance(value, int)]
    limits = np.iinfo(np.int64 if min(wholes, default=0) < 0 else np.uint64)
    require(
        all(limits.min <= value <= limits.max for value in wholes),
        f"A whole number on the axis {name} does not fit in 64 bits, so it could not be stored. Give it as a "
        "float or as text.",
    )


def _axis(name: str, given: object) -> tuple[object, ...]:
    """Whole numbers among floats are floats too."""
    _require_name(name, "An axis")
    is_several = (
        isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "shape", None) != ()
    )
    listed = list(itertools.islice(cast(Iterable[object], given), MAX_POINTS + 1)) if is_several else [given]
    require(len(listed) <= MAX_POINTS, f"The axis {name} has over {MAX_POINTS:,} values. Give fewer.")
    values = [each.item() if getattr(each, "shape", None) == () else each for each in listed]  # type: ignore[attr-defined]
    require(values, f"The axis {name} is empty. Give at least one value.")
    if float in map(type, values) and all(type(value) in (int, float) for value in values):
        values = [number(f"Each value of {name}", value) for value in values]
    _require_whole_labels(name, values)
    labels = [str(_label(value)) for value in values]
    for text in filter(UNSTORABLE.search, labels):
        raise JaxsemError(
            f"The value {text!a:.60} of {name} holds a NUL or a lone surrogate, which a result cannot store. "
            "Give it another name."
        )
    are_apart = len(set(labels)) == len(set(map(_label, values))) == len(values)
    require(
        are_apart and not any(" at 0x" in each for each in labels),
        f"The values of {name} need labels that differ, and that last beyond this run; got {labels!s:.200}. "
        "Put names on the axis, and look the objects up in the trial.",
    )
    return tuple(values)


def _as_dict(name: str, given: object, example: str) -> Mapping[str, object]:
    require_type(given, Mapping, f"a dict for {name}, such as {example}.")
    return cast(Mapping[str, object], given)


def _grid(name: str, given: object) -> Grid:
    named = _as_dict(name, given, '{"noise": [0.1, 1.0]}')
    return {axis: _axis(axis, values) for axis, values in named.items()}


def _axes_of_output(output: str, given: object) -> dict[str, list[object] | None]:
    require_type(
        given, Iterable, f'names for the axes of {output}, such as ["rank"] or {{"step": [25, 50]}}.'
    )
    names = [given] if isinstance(given, str) else list(cast(Iterable[str], given))
    axes: dict[str, list[object] | None] = {}
    for axis in names:
        _require_name(axis, "An axis")
        require(axis not in axes, f"The axes of {output} need distinct names; got {names}.")
        values = given[axis] if isinstance(given, Mapping) else None
        axes[axis] = None if values is None else coordinate([_label(value) for value in _axis(axis, values)])
    return axes


def _own_axes(name: str, given: object) -> OwnAxes:
    named = _as_dict(name, given, '{"values": ["rank"]}')
    return {output: _axes_of_output(output, axes) for output, axes in named.items()}


def _errors(name: str, given: object) -> float | dict[str, float]:
    if not isinstance(given, Mapping):
        return positive(name, given)
    require(given, f"{name} is empty. Name at least one output.")
    return {output: positive(f"{name} of {output}", error) for output, error in given.items()}


def output_array(name: str, output: ArrayLike) -> Array:
    """Return one of the outputs of a user's function as an array."""
    require(
        not isinstance(output, Mapping),
        f"The output {name} is a dict, and outputs cannot be nested. Give each array its own name.",
    )
    try:
        return jnp.asarray(output)
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise JaxsemError(
            f"The output {name} must be a number or one array; got {type(output).__name__} ({cause:.200})."
        ) from error


class OwnTrial(eqx.Module):
    """A user's `function`, which holds the static values of a point, and the `floats` of that point."""

    function: Callable[..., Mapping[str, ArrayLike]]
    floats: dict[str, ArrayLike]
    traced_traits: Traits | None = None

    @full_precision()
    def __call__(self, key: Array, noise_seed: ArrayLike = 0, is_brief: bool = False) -> dict[str, Array]:
        outputs = self.function(key, **self.floats)
        require(
            isinstance(outputs, Mapping) and outputs, 'A trial returns a dict of arrays, such as {"x": x}.'
        )
        record = {}
        for name, given in outputs.items():
            _require_name(name, "An output")
            value = output_array(name, given)
            is_real = any(
                jnp.issubdtype(value.dtype, kind) for kind in (jnp.bool_, jnp.integer, jnp.floating)
            )
            require(is_real and value.size, f"The output {name} must hold real numbers; got {value.aval}.")
            record[name] = value
        return record

    def traits(self) -> Traits:
        return cast(Traits, self.traced_traits)


def _examined(trial: OwnTrial, where: str, axes: Iterable[str], x64: bool) -> tuple[OwnTrial, Shapes]:
    """The trial with what its trace shows of its cost, and the shapes that it returns."""
    try:
        # A list keeps the order of the outputs, where JAX would sort a dict.
        trace, shapes, names = eqx.filter_make_jaxpr(lambda own, key: [*own(key).items()])(
            trial, abstract_key()
        )
    except JaxsemError:
        raise
    except Exception as error:  # A branch, a shape or a NumPy call each fail in their own way.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.300}"
        call = ", ".join(["key", *(f"{axis}=…" for axis in axes)])
        raise JaxsemError(
            f"The trial cannot be traced{where} ({cause}). It is called as trial({call}), where the key and "
            "the floats are traced. Compute with jax.numpy, and give a value that sets a shape or a branch "
            "as a whole number or a word."
        ) from error
    work, cells = traced_cost(trace.jaxpr)
    traits = Traits(cells * (8 if x64 else 4), work, x64, "Make the trial's arrays smaller.")
    return replace(trial, traced_traits=traits), dict(eqx.combine(shapes, names))


def _common_shapes(shapes: dict[str, Shapes]) -> Shapes:
    """From those at each place where the static values differ."""
    sizes = {where: {name: each.shape for name, each in own.items()} for where, own in shapes.items()}
    (first, expected), *others = sizes.items()
    for where, found in others:
        require(
            found == expected,
            f"The trial returns the shapes {expected}{first}, and {found}{where}. Every point must give the "
            "same outputs: cut them to one size, or run a study for each.",
        )
    return shapes[first]


def _output_axes(axes: OwnAxes, grid: Grid, shapes: Shapes) -> dict[str, list[str]]:
    for name in axes.keys() - shapes.keys():
        raise JaxsemError(f"axes names {name!r}, and the trial returns only {', '.join(shapes)}.")
    named: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    for name, output in shapes.items():
        named[name] = list(axes.get(name, [f"{name}_{at}" for at in range(output.ndim)]))
        fits = len(set(named[name])) == len(named[name]) == output.ndim
        require(
            fits, f"{name} has the shape {output.shape}, so axes must give it {output.ndim} distinct names."
        )
        require(name not in grid, f"An output and an axis are both named {name}. Rename one.")
        for taken in {f"{name}_{part}" for part in STATISTICS} & {*shapes, *grid}:
            raise JaxsemError(f"The summary of {name} needs the name {taken}. Rename yours.")
        for axis, size in zip(named[name], output.shape, strict=True):
            _require_name(axis, "An axis")
            require(axis not in (*grid, *shapes), f"The name {axis} in axes is in use. Choose another.")
            require(
                sizes.setdefault(axis, size) == size,
                f"Two outputs differ in the length of their axis {axis}.",
            )
    return named


def _coordinates(axes: OwnAxes, shapes: Shapes) -> dict[str, list[object]]:
    """Return the values that were given for the axes of outputs."""
    coordinates: dict[str, list[object]] = {}
    for name, own in axes.items():
        for (axis, values), size in zip(own.items(), shapes[name].shape, strict=True):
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


@command
def monte_carlo(
    trial: Callable[..., Mapping[str, ArrayLike]],
    grid: Annotated[Grid | None, _grid] = None,
    *,
    realizations: Count = 50,
    until_error: Annotated[float | dict[str, float] | None, _errors] = None,
    axes: Unrecorded[Annotated[OwnAxes | None, _own_axes]] = None,
    seed: Seed = 0,
    float64: bool | None = None,
    summary_only: SummaryOnly = False,
    running: Running,
    repeating: Repeating,
    call: Call,
) -> xr.Dataset:
    """Run any function of a key many times at each point of a grid, on all devices.

    Realization r gets the same key at every point, so points can be compared in pairs. It is the key whose
    two words are the seed and r, as in `sweep`. At seed 0, that is `jax.random.key(r)`.

    With `out`, trials are saved as they finish. The same call then resumes the study, and one with more
    realizations, or more values on an axis, computes only what is new.

    Args:
        trial: A function or an Equinox module that JAX can trace. It gets a key, and one value of each axis
            by name. It returns a dict of arrays, which have the same shapes at every point.
        grid: The values of each axis. Floats are traced, so their points share one compiled program. Other
            values, such as whole numbers and words, are static, and may set shapes or choose branches.
            Default: a single point.
        realizations: How many keys to run at each point. With `until_error`, it is the most that a point may
            take, which is 1,000,000 unless you give it.
        until_error: Add realizations at each point until the standard errors of its means are at most this. A
            dict such as {"overlap": 0.001} watches only the outputs that it names. `stopped_at` then gives
            each point's number of realizations, and its later ones are NaN. Lest a rare event go unseen, an
            error E takes at least 1/(2E) realizations or 10,000, and an output that hardly varies 1.5/E.
        axes: Names for the axes of outputs that are arrays, such as {"values": ["rank"]}. Their places
            count from 0, unless you give their values, as in {"loss": {"step": [25, 50]}}. Default: NAME_0,
            NAME_1, …
        float64: Whether to compute in double precision. Default: only for an `AnalogyTrial` that needs it.

    Returns:
        A dataset with each output, over the axes of the grid, then `realization`, then its own axes.
        `summarize`, `table`, `report` and `plot` take it. Their means leave out values that are not finite,
        and count them. A mean that would leave out over 2% of the realizations is NaN.

    Examples:
        >>> import jax, jaxsem
        >>> def trial(key, scale):
        ...     return {"square": (scale * jax.random.normal(key)) ** 2}
        >>> result = jaxsem.monte_carlo(trial, {"scale": [1.0, 2.0]}, realizations=10_000)
        >>> jaxsem.summarize(result).square_mean.round().values.tolist()
        [1.0, 4.0]
    """
    use_all_cores()
    grid = grid or {}
    if float64 is None:
        float64 = isinstance(trial, AnalogyTrial) and any(map(trial._needs_float64, places_of(grid)))
    call.values["float64"] = float64
    dtype = np.float64 if float64 else np.float32
    traced = [axis for axis, values in grid.items() if all(type(each) is float for each in values)]
    points, trials, shapes = [], dict[str, OwnTrial](), dict[str, Shapes]()
    with jax.enable_x64(float64):
        for at in places_of(grid):
            floats: dict[str, ArrayLike] = {axis: dtype(cast(float, at[axis])) for axis in traced}
            static = {axis: at[axis] for axis in sorted(at) if axis not in traced}
            where = " at " * bool(static) + ", ".join(f"{axis} {_label(static[axis])}" for axis in static)
            if where not in trials:
                first = OwnTrial(partial(trial, **static), floats)
                trials[where], shapes[where] = _examined(first, where, grid, float64)
            points.append(
                Point({axis: _label(at[axis]) for axis in at}, replace(trials[where], floats=floats))
            )
        own_code = fingerprints(
            {f"the trial{where}": [(trials[where], (abstract_key(),))] for where in trials}
        )
    output_shapes = _common_shapes(shapes)
    outputs = _output_axes(axes or {}, grid, output_shapes)
    coordinates = _coordinates(axes or {}, output_shapes)
    labels = {axis: list(map(_label, values)) for axis, values in grid.items()}
    found: Record = {
        "grid": labels,
        "outputs": outputs,
        "own_code": own_code,
        "source_checksum": source_checksum(trial),
    }
    if coordinates:
        found["coordinates"] = coordinates
    goal = None
    if until_error is not None:
        errors = until_error if isinstance(until_error, dict) else dict.fromkeys(outputs, until_error)
        require(errors.keys() <= outputs.keys(), f"until_error names outputs among {', '.join(outputs)}.")
        if "realizations" not in call.given:
            call.values["realizations"] = realizations = MOST_REALIZATIONS
        goal = StoppingRule(errors, realizations)
    # These change no trial, so a folder may be run again with others.
    ignored = ["outputs", "coordinates", "source_checksum", "until_error"]
    study = describe(call, {**found, **repeating.record()}, ignored, ["grid"])
    # float32 would round a large whole number.
    has_counts = any(jnp.isdtype(each.dtype, "integral") for own in shapes.values() for each in own.values())
    table = Table(
        labels, realizations, 1, np.float64 if has_counts else dtype, summary_only, (), repeating.shard
    )

    def as_dataset() -> xr.Dataset:
        table.arrays = {name: table.arrays[name] for name in outputs}
        result = table.dataset(outputs).isel(noise_seed=0, drop=True, missing_dims="ignore")
        places = {axis: np.arange(result.sizes[axis]) for own in outputs.values() for axis in own}
        result = result.assign_coords({**places, **coordinates})
        # A shard keeps every mean, since only all shards together show whether it leaves out too much.
        is_summarized = summary_only and not repeating.shard
        return summarize(stamp(result, "monte_carlo", study.options)) if is_summarized else result

    result = run_study(study, points, table, as_dataset, running, repeating.dry_run, goal)
    has_trials = not (repeating.dry_run or hosts.rank())
    if has_trials and (lines := list(not_finite(result, outputs))):
        warn(" ".join(lines))
    return result
