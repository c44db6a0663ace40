"""Runs any trial over any grid."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import ArrayLike

from ..core.options import Record, Unrecorded
from ..core.parsing import Count, Seed, positive
from ..errors import require, warn
from ..montecarlo.devices import use_all_cores
from ..montecarlo.grid import Grid, combinations
from ..montecarlo.identity import fingerprints_of
from ..montecarlo.points import Point
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import TrialTable
from ..reports.user_trials import not_finite
from ..simulation.shapes import ShapeFinder
from ..simulation.trial import AnalogyTrial
from ..system import hosts
from .call import Call
from .command import command
from .run import MOST_REALIZATIONS, RunOptions, ShardOptions, SummaryOnly, run_study
from .study_key import describe
from .user_axes import OutputAxes, names_of_output_axes, output_coordinates, parse_grid, parse_output_axes
from .user_trial import NAME, TrialFunction, UserTrial, labels_of, user_points


def _errors(name: str, given: object) -> float | dict[str, float]:
    if not isinstance(given, Mapping):
        return positive(name, given)
    require(given, f"{name} is empty. Name at least one output.")
    return {output: positive(f"{name} of {output}", error) for output, error in given.items()}


def _needs_float64(trial: TrialFunction, grid: Grid) -> bool:
    """Return whether the trial is jaxsem's own, and needs float64 at some point."""
    if not isinstance(trial, AnalogyTrial):
        return False
    finder = ShapeFinder()
    trials = [trial.changed(at) for at in combinations(grid)]
    return any(
        variant.planned(variant.shapes(finder, np.float32), None, (variant.scoring.target,)).x64
        for variant in trials
    )


def _draws_pairs(trial: TrialFunction, grid: Grid) -> bool:
    return isinstance(trial, AnalogyTrial) and ("pairs" in grid or trial.perturbations.pairs is not None)


def _has_whole_outputs(points: list[Point[UserTrial]]) -> bool:
    programs = {point.program for point in points}
    outputs = (output for program in programs for _, output in program.traces[NAME].outputs)
    return any(jnp.isdtype(output.dtype, "integral") for output in outputs)


def _as_dataset(
    axes: Mapping[str, list[str]], coordinates: Mapping[str, list[object]], table: TrialTable
) -> xr.Dataset:
    table.arrays = {name: table.arrays[name] for name in axes}
    result = table.dataset(axes).isel(noise_seed=0, drop=True, missing_dims="ignore")
    places = {axis: np.arange(result.sizes[axis]) for of_output in axes.values() for axis in of_output}
    return result.assign_coords({**places, **coordinates})


@command
def monte_carlo(
    trial: Callable[..., Mapping[str, ArrayLike]],
    grid: Annotated[Grid | None, parse_grid] = None,
    *,
    traced: bool = True,
    realizations: Count = 50,
    until_error: Annotated[float | dict[str, float] | None, _errors] = None,
    axes: Unrecorded[Annotated[OutputAxes | None, parse_output_axes]] = None,
    seed: Seed = 0,
    float64: bool | None = None,
    summary_only: SummaryOnly = False,
    run_options: RunOptions,
    shard_options: ShardOptions,
    call: Call,
) -> xr.Dataset:
    """Run any function of a key many times at each point of a grid, on all devices.

    Realization r gets the same key at every point, so points can be compared in pairs. It is the key whose
    two words are the seed and r, as in `sweep`. At seed 0, that is `jax.random.key(r)`.

    With `out`, trials are saved as they finish. The same call then resumes the study, and one with more
    realizations, or more values on an axis, computes only what is new.

    Args:
        trial: A function or an Equinox module. It gets a key, and one value of each axis by name. It returns
            a dict of arrays, which have the same shapes at every point. Its draws must follow from the key.
        grid: The values of each axis. Floats are traced, so their points share one compiled program, unless
            the trial needs their values. Other values, such as whole numbers and words, are static. Default:
            a single point.
        traced: Whether JAX traces and compiles the trial. If not, it is called on the host for one key at a
            time, with plain values, and may run any Python.
        realizations: How many keys to run at each point. With `until_error`, it is the most that a point may
            take, which is 1,000,000 unless you give it.
        until_error: Add realizations at each point until the standard errors of its means are at most this. A
            dict such as {"overlap": 0.001} watches only the outputs that it names. `stopped_at` then gives
            each point's number of realizations, and its later ones are NaN. Lest a rare event go unseen, an
            error E takes at least 1/(2E) realizations or 10,000, and an output that hardly varies 1.5/E.
        axes: Names for the axes of outputs that are arrays, such as {"values": ["rank"]}. Their places
            count from 0, unless you give their values, as in {"loss": {"step": [25, 50]}}. Default: NAME_0,
            NAME_1, …
        float64: Compute in double precision. Default: only for an `AnalogyTrial` that needs it.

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
    if not traced:
        call.mark_unused(
            dict.fromkeys(["memory", "chunk_size"], "on the host, where trials run one at a time")
        )
    may_fall_back = float64 is None and traced and not _draws_pairs(trial, grid)
    if float64 is None:
        float64 = _needs_float64(trial, grid)
    if until_error is not None and "realizations" not in call.given:
        realizations = MOST_REALIZATIONS

    points = user_points(trial, grid, seed, float64, on_host=not traced)
    if float64 and may_fall_back and any(point.program.is_opaque for point in points):
        # JAX runs a callback outside our setting of the precision, where it cannot return float64.
        float64 = False
        points = user_points(trial, grid, seed, float64, on_host=False)
    shapes = points[0].program.cost.output_shapes
    output_axes = names_of_output_axes(axes or {}, grid, shapes)
    coordinates = output_coordinates(axes or {}, shapes)
    stopping = None
    if until_error is not None:
        errors = until_error if isinstance(until_error, dict) else dict.fromkeys(shapes, until_error)
        require(errors.keys() <= shapes.keys(), f"until_error names outputs among {', '.join(shapes)}.")
        stopping = StoppingRule(errors, realizations)

    labels = labels_of(grid)
    settled: Record = {
        "float64": float64,
        "realizations": realizations,
        "grid": labels,
        "outputs": output_axes,
    }
    if coordinates:
        settled["coordinates"] = coordinates
    # These change no trial, so a folder may be run again with others.
    ignored = ["outputs", "coordinates", "until_error"]
    key = describe(call, settled | shard_options.record(), ignored, fingerprints_of(points))

    # The host computes in float64, and whole numbers keep one type however large they are.
    is_wide = float64 or not traced or _has_whole_outputs(points)
    table = TrialTable(
        axes=labels,
        realizations=realizations,
        noise_seeds=1,
        dtype=np.float64 if is_wide else np.float32,
        summary_only=summary_only,
        shard=shard_options.shard,
    )
    as_dataset = partial(_as_dataset, output_axes, coordinates)
    result = run_study(key, points, table, as_dataset, run_options, shard_options.dry_run, stopping)
    has_trials = not (shard_options.dry_run or hosts.rank())
    if has_trials and (lines := list(not_finite(result, output_axes))):
        warn(" ".join(lines))
    return result
