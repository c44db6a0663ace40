"""Runs one trial of a sweep again."""

from collections.abc import Callable
from functools import cache

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ..core.options import Record, as_record
from ..core.parsing import listed, whole
from ..errors import JaxsemError, require
from ..io.results import outdated_variables, recorded_options
from ..io.upgrades import upgraded
from ..montecarlo.devices import use_all_cores
from ..montecarlo.grid import Coordinates, canonical, point_id
from ..montecarlo.identity import changed_functions, fingerprints_of
from ..montecarlo.points import Point
from ..montecarlo.programs import realization_key
from ..montecarlo.replay import first_difference
from ..simulation.solving import BANDED
from ..simulation.trial import AnalogyTrial, Trial
from ..summaries.recorded import TRIAL_AXES, varied_axes
from ..system.machine import device_memory, require_memory
from ..system.runtime import fixed_generator, require_working_jax
from .axes import scalar
from .stored_result import StoredResult, fingerprints_in
from .study import SCALARS, Study, options_in, recorded_study
from .sweep import SLACK, points_of

Run = Callable[[int, int], Trial]
NOT_ITS_OWN = (
    "The dataset does not hold what its recorded options give, so the rebuilt trial would not be "
    "one of its own. Either a function of yours has changed, or several studies were joined. Pass "
    "the study's own result, and the functions that it ran with."
)


@fixed_generator()
def rebuild_trial(
    study: Study | xr.Dataset, realization: int | None = None, noise_seed: int | None = None, **point: object
) -> Trial:
    """Run one trial of a sweep again, to look at its model, matrices and vectors.

    Given a result that holds trials, it checks that the trial is the one that the result holds. A summary
    holds none, so its recorded options are taken as they are.

    Args:
        study: The `Study`, or the result of the sweep, or a slice of that result.
        realization: The number of the realization. By default, the one that the slice names, or else 0.
        noise_seed: The number of the noise seed, with the same default.
        **point: A value for each axis that has several, such as `target="pmi"` and `noise=0.1`. A result does
            not hold your own functions, so pass those again too.

    Returns:
        The `Trial`. A precision that the sweep chose itself gives way to that of `jax.enable_x64`.

    Examples:
        >>> import jaxsem
        >>> trial = jaxsem.rebuild_trial(jaxsem.Study(attributes=4), realization=3, target="pmi", noise=0.1)
        >>> trial.target.shape
        (16, 16)
    """
    require_working_jax()
    use_all_cores()
    functions: Record = {name: value for name, value in point.items() if callable(value)}
    chosen = {name: value for name, value in point.items() if name not in functions}
    result = upgraded(study) if isinstance(study, xr.Dataset) else None
    sliced: Record = {}
    if result is None:
        study = Study(**options_in(study) | functions)
    else:
        study = _study_of(result, functions)
        sliced = {str(axis): labels.item() for axis, labels in result.coords.items() if labels.size == 1}

    axes = list(study._design.grid)
    require(chosen.keys() <= set(axes), f"The axes of this study are {axes}.")
    wanted = point_id(_coordinates(study, sliced | chosen))
    (grid_point,) = (candidate for candidate in points_of(study) if point_id(candidate.at) == wanted)
    numbers = [
        whole(axis, sliced.get(axis, 0) if number is None else number, 0, 2**31 - 3)
        for axis, number in zip(TRIAL_AXES, (realization, noise_seed), strict=True)
    ]
    run = _compiled(grid_point)
    if result is not None:
        _check(result, grid_point, numbers, run)
    trial = run(*numbers)
    # Where the sweep chose float64 itself, the caller may be unable to compute with it.
    return jax.tree.map(_in_callers_precision, trial) if study.float64 is None else trial


def _in_callers_precision(leaf: object) -> object:
    if isinstance(leaf, jax.Array) and leaf.dtype == np.float64:
        return jax.numpy.asarray(np.asarray(leaf))
    return leaf


def _study_of(result: xr.Dataset, functions: Record) -> Study:
    """Return the study of a result. A measure changes nothing in a trial, so it need not be given."""
    require(result.attrs.get("kind") == "sweep", "Only the trials of a sweep can be rebuilt.")
    require(
        "eigenvalues" not in outdated_variables(result),
        "An earlier jaxsem drew this sweep's pairs, and a seed now gives others. Run the sweep again.",
    )
    options = recorded_options(result)
    require(
        not options["measure"] or "measure" in functions or varied_axes(result).keys() <= set(SCALARS),
        "The study varied a parameter that may belong to your own measure. Pass it as measure=.",
    )
    return recorded_study(options | {"measure": as_record(functions.get("measure"))}, functions)


def _coordinates(study: Study, given: Record) -> Coordinates:
    """Return the point that has the given values, which may be text, on the axes that have several."""
    at = {}
    for axis, values in study._design.grid.items():
        matches = list(values)
        if given.get(axis) is not None:
            spellings = {canonical(value) for value in listed(axis, given[axis], scalar)}
            spellings |= {value.strip().lower() for value in spellings if isinstance(value, str)}
            matches = [value for value in values if {canonical(value), str(value)} & spellings]
        require(len(matches) == 1, f"Give {axis}= one of {list(values)}.")
        at[axis] = matches[0]
    return at


def _compiled(point: Point[AnalogyTrial]) -> Run:
    plan = point.trial.plan
    cost = point.program.cost
    # Unlike a sweep, this returns the matrices even where closed forms do without them.
    matrices = 0 if plan.solver == BANDED else 2 * plan.shapes.kept**2 * np.dtype(plan.dtype).itemsize
    require_memory(
        cost.bytes + matrices, "One trial with its matrices", "Use fewer attributes.", device_memory()
    )
    seed, arrays = point.inputs
    trial = eqx.combine(arrays, point.program.static)
    # JAX would remember the trace of a lasting function, and miss that a user's code has changed.
    solve = eqx.filter_jit(lambda trial, key, noise_seed: trial.solve(key, noise_seed, "short")[:2])

    @cache
    def run(realization: int, noise_seed: int) -> Trial:
        with jax.enable_x64(cost.x64):
            solved, checks = solve(trial, realization_key(seed, realization), np.int32(noise_seed))
        for name, cause in cost.checks.items():
            require(checks[name], f"In this trial, {cause}")
        return solved

    return run


def _check(result: xr.Dataset, point: Point[AnalogyTrial], numbers: list[int], run: Run) -> None:
    """Refuse a result that was not made by the trial at this point."""
    name = point_id(point.at)
    fresh = {
        option: fingerprint
        for option, fingerprint in fingerprints_of([point]).get(name, {}).items()
        if option != "measure"
    }
    changed = changed_functions(fingerprints_in(result).get(name, {}), fresh)
    require(not changed, f"The study used another function as {' and '.join(changed or ())}. Pass that one.")
    stored = StoredResult(result).select(point.at)
    if stored is not None and {"eigenvalues", "accuracy"} & set(stored):
        _check_trial(stored, point.trial.plan.dims, numbers, run)
    elif changed is None:
        raise JaxsemError(
            "The dataset holds no single trial, so your own functions cannot be checked against it. "
            "Pass the Study in its place."
        )


def _check_trial(result: xr.Dataset, dims: tuple[int, ...], numbers: list[int], run: Run) -> None:
    """Compare all that a slice still holds of the spectrum and the accuracy of one trial."""
    held = []
    for axis, number in zip(TRIAL_AXES, numbers, strict=True):
        labels = np.ravel(result.coords.get(axis, number)).tolist()
        # A trial beyond those stored is checked through one that is stored.
        held.append(number if number in labels else labels[0])
        if axis in result.dims:
            result = result.isel({axis: labels.index(held[-1])})
    trial = run(*held)
    rebuilt = {
        "eigenvalues": xr.DataArray(np.asarray(trial.spectrum.values), {"rank": np.arange(1, dims[-1] + 1)}),
        "accuracy": xr.DataArray(np.asarray(trial.scores.accuracy), {"dim": list(dims)}),
    }
    for name in rebuilt.keys() & set(result) - outdated_variables(result):
        axis = str(rebuilt[name].dims[0])
        if axis not in result.coords:
            continue
        values = result[name] if axis in result.dims else result[name].expand_dims(axis)
        stored, fresh = xr.align(values.dropna(axis), rebuilt[name])
        if stored.size:
            difference = first_difference({name: stored.values[None]}, {name: fresh.values[None]}, SLACK)
            require(stored.ndim == 1 and not difference, NOT_ITS_OWN)
