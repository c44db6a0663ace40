"""Any trial over any grid."""

import itertools
import json
from collections.abc import Mapping
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from ...core.arrays import full_precision
from ...core.options import Record
from ...errors import JaxsemError, require, warn
from ...io.results import stamp
from ...montecarlo.cost import cost
from ...montecarlo.devices import CompiledTrial, use_all_cores
from ...montecarlo.fingerprint import fingerprints, source_checksum
from ...montecarlo.moments import STATISTICS
from ...montecarlo.runner import GridPoint, Runner
from ...montecarlo.table import Table
from ...reports.own_trials import not_finite
from ...system import hosts
from ..command import takes
from ..results import check_writable, describe, destination
from .options import MonteCarloOptions, label, require_name

Traced = tuple[ArrayLike, dict[str, ArrayLike]]  # the seed, and the floats of a point
Shapes = dict[str, jax.ShapeDtypeStruct]
FIRST = np.int32(0), np.int32(0)


@full_precision()
def _record(
    options: MonteCarloOptions, static: Record, traced: Traced, realization: ArrayLike, _noise_seed: ArrayLike
) -> dict[str, Array]:
    seed, floats = traced
    outputs = options.trial(jax.random.fold_in(jax.random.key(seed), realization), **static, **floats)
    require(isinstance(outputs, Mapping) and outputs, 'A trial returns a dict of arrays, such as {"x": x}.')
    record = {}
    for name, given in outputs.items():
        require_name(name, "An output")
        value = jnp.asarray(given)
        is_real = any(jnp.issubdtype(value.dtype, kind) for kind in (jnp.bool_, jnp.integer, jnp.floating))
        require(is_real and value.size, f"The output {name} must hold real numbers; got {value.aval}.")
        # The running means count NaN, and leave it out.
        is_masked = options.summary_only and jnp.isdtype(value.dtype, "real floating")
        record[name] = jnp.where(jnp.isfinite(value), value, jnp.nan) if is_masked else value
    return record


def _where(static: Record) -> str:
    return " at " * bool(static) + ", ".join(f"{axis} {label(static[axis])}" for axis in sorted(static))


def _program(options: MonteCarloOptions, static: Record, example: Traced) -> tuple[CompiledTrial, Shapes]:
    function = partial(_record, options, static)
    order: list[str] = []

    def in_order(traced: Traced, *numbers: ArrayLike) -> dict[str, Array]:
        order.extend(record := function(traced, *numbers))  # JAX sorts a dict's keys.
        return record

    try:
        trace, shapes = jax.make_jaxpr(in_order, return_shape=True)(example, *FIRST)
    except JaxsemError:
        raise
    except Exception as error:  # A branch, a shape or a NumPy call each fail in their own way.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.300}"
        call = ", ".join(["key", *(f"{axis}=…" for axis in options.grid)])
        raise JaxsemError(
            f"The trial cannot be traced{_where(static)} ({cause}). It is called as trial({call}), where the "
            "key and the floats are traced. Compute with jax.numpy, and give a value that sets a shape or a "
            "branch as a whole number or a word."
        ) from error
    work, cells = cost(trace.jaxpr)
    size = cells * (8 if options.float64 else 4)
    program = CompiledTrial(function, size, work, options.float64, remedy="Make the trial's arrays smaller.")
    return program, {name: shapes[name] for name in order}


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


def _output_axes(options: MonteCarloOptions, shapes: Shapes) -> dict[str, list[str]]:
    for name in options.axes.keys() - shapes.keys():
        raise JaxsemError(f"axes names {name!r}, and the trial returns only {', '.join(shapes)}.")
    named: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    for name, output in shapes.items():
        named[name] = list(options.axes.get(name, [f"{name}_{at}" for at in range(output.ndim)]))
        fits = len(set(named[name])) == len(named[name]) == output.ndim
        require(
            fits, f"{name} has the shape {output.shape}, so axes must give it {output.ndim} distinct names."
        )
        require(name not in options.grid, f"An output and an axis are both named {name}. Rename one.")
        for taken in {f"{name}_{part}" for part in STATISTICS} & {*shapes, *options.grid}:
            raise JaxsemError(f"The summary of {name} needs the name {taken}. Rename yours.")
        for axis, size in zip(named[name], output.shape, strict=True):
            require_name(axis, "An axis")
            require(
                axis not in (*options.grid, *shapes), f"The name {axis} in axes is in use. Choose another."
            )
            require(
                sizes.setdefault(axis, size) == size,
                f"Two outputs differ in the length of their axis {axis}.",
            )
    return named


@takes(MonteCarloOptions)
def monte_carlo(options: MonteCarloOptions) -> xr.Dataset:
    """Run any function of a key many times at each point of a grid, on all devices.

    Realization r gets the key `jax.random.fold_in(jax.random.key(seed), r)` at every point, so points can be
    compared in pairs. With `out`, trials are saved as they finish. The same call then resumes the study, and
    one with more realizations, or more values on an axis, computes only what is new.

    Returns:
        A dataset with each output, over the axes of the grid, then `realization`, then its own axes.
        `summarize`, `table`, `report` and `plot` take it. Their means leave out values that are not finite,
        and count them.

    Examples:
        >>> import jax, jaxsem
        >>> def trial(key, scale):
        ...     return {"square": (scale * jax.random.normal(key)) ** 2}
        >>> result = jaxsem.monte_carlo(trial, {"scale": [1.0, 2.0]}, realizations=10_000)
        >>> jaxsem.summarize(result).square_mean.round().values.tolist()
        [1.0, 4.0]
    """
    use_all_cores()
    if not options.dry_run:
        check_writable(options)
    dtype = np.float64 if options.float64 else np.float32
    traced_axes = [
        axis for axis, values in options.grid.items() if all(type(each) is float for each in values)
    ]
    programs: dict[str, tuple[CompiledTrial, Shapes]] = {}
    points, calls = [], {}
    with jax.enable_x64(options.float64):
        for values in itertools.product(*options.grid.values()):
            at = dict(zip(options.grid, values, strict=True))
            static = {axis: value for axis, value in at.items() if axis not in traced_axes}
            traced: Traced = (
                np.int32(options.seed),
                {axis: dtype(cast(float, at[axis])) for axis in traced_axes},
            )
            if (where := _where(static)) not in programs:
                programs[where] = _program(options, static, traced)
                calls[f"the trial{where}"] = [(programs[where][0].function, (traced, *FIRST))]
            points.append(GridPoint({axis: label(at[axis]) for axis in at}, programs[where][0], traced))
        own_code = fingerprints(calls)
    shapes = _common_shapes({where: shapes for where, (_, shapes) in programs.items()})
    outputs = _output_axes(options, shapes)
    # float32 would round a large whole number.
    has_counts = any(
        jnp.isdtype(each.dtype, "integral") for _, own in programs.values() for each in own.values()
    )
    table = Table(
        options.shown_axes,
        options.realizations,
        1,
        np.float64 if has_counts else dtype,
        options.summary_only,
        shard=options.shard,
    )
    runner = Runner(
        points, table, options.memory, options.chunk_size, "Use summary_only, or smaller outputs."
    )
    found: Record = {"grid": options.shown_axes, "outputs": outputs, "own_code": own_code}
    found["source_checksum"] = source_checksum(options.trial)
    study = describe(
        "monte_carlo",
        options,
        json.loads(json.dumps(found)),
        retired=["outputs", "source_checksum"],
        growing=["grid"],
    )
    if options.dry_run:
        return stamp(xr.Dataset(runner.estimate()), "estimate", study.options)

    with destination(options, study, runner.reproduces) as place:
        runner.run(place.store, options.progress, keeps_proofs=options.summary_only)
        if hosts.rank():
            return place.save(xr.Dataset())
        table.arrays = {name: table.arrays[name] for name in outputs}
        result = table.dataset(lambda name, _: outputs[name]).isel(
            noise_seed=0, drop=True, missing_dims="ignore"
        )
        result = result.assign_coords(
            {axis: np.arange(result.sizes[axis]) for axes in outputs.values() for axis in axes}
        )
        result = place.save(result.assign_attrs(options.recorded_layout))
    if lines := list(not_finite(result, outputs)):
        warn(" ".join(lines))
    return result
