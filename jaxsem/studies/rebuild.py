"""Running one trial of a sweep again."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import cast

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from ..core.options import Record
from ..errors import require, whole
from ..io.results import recorded_options
from ..io.upgrades import has_todays_rules, may_rest_on_false_ties
from ..montecarlo.identity import changed_functions
from ..montecarlo.programs import Point, realization_key, use_all_cores
from ..simulation.solving import BANDED
from ..simulation.trial import Trial, run_trial
from ..summaries.recorded import TRIAL_AXES, varied_axes
from ..system.hosts import Arrays
from ..system.machine import device_memory, require_memory
from ..system.runtime import fixed_generator, require_working_jax
from .study import SCALARS, Study, options_in
from .sweep import SweepTrial, axes_of, disagreement, marks_of, own_code_of, points_of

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

    Given a result, it checks that the trial is the one that the result holds.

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
    result = study if isinstance(study, xr.Dataset) else None
    options = (options_in(study) if result is None else _options_of(result, functions)) | functions
    named = (
        {}
        if result is None
        else {str(axis): each.item() for axis, each in result.coords.items() if each.size == 1}
    )
    study = Study(**options)
    points, axes = points_of(study), axes_of(study.to_dict())[0]
    require(chosen.keys() <= set(axes), f"The axes of this study are {list(axes)}.")
    at = {}
    for axis, values in axes.items():
        given = (named | chosen).get(axis)
        wanted = values if given is None else study._grid.axis_values(axis, given)
        require(len(wanted) == 1 and wanted[0] in values, f"Give {axis}= one of {values}.")
        at[axis] = wanted[0]
    place = [each.at for each in points].index(at)
    indices = [
        whole(axis, named.get(axis, 0) if index is None else index, 0, 2**31 - 3)
        for axis, index in zip(TRIAL_AXES, (realization, noise_seed), strict=True)
    ]
    run = _compiled(cast(SweepTrial, points[place].trial), study.seed)
    if result is not None:
        _check(result, study, points, place, indices, run)
    trial = run(*indices)
    # Where the sweep chose float64 itself, the caller may be unable to compute with it.
    return jax.tree.map(_in_callers_precision, trial) if study.float64 is None else trial


def _in_callers_precision(leaf: object) -> object:
    if isinstance(leaf, jax.Array) and leaf.dtype == np.float64:
        return jax.numpy.asarray(np.asarray(leaf))
    return leaf


def _options_of(result: xr.Dataset, functions: Record) -> Record:
    require(result.attrs.get("kind") == "sweep", "Only the trials of a sweep can be rebuilt.")
    options = {
        name: value for name, value in recorded_options(result).items() if name not in ("own_code", "shard")
    }
    own = {name for name, value in options.items() if str(value).startswith("<")}
    # A measurement changes nothing in a trial.
    for name in sorted((own ^ functions.keys()) - {"measure"}):
        require(name not in own, f"The study used your own {name}. Pass it as {name}=.")
        require(
            name in own, f"The study used no {name} function, so that would be another trial. Drop {name}=."
        )
    require(
        "measure" not in own - functions.keys() or varied_axes(result).keys() <= set(SCALARS),
        "The study varied a parameter that may belong to your own measure. Pass it as measure=.",
    )
    return options | {"measure": None}


def _compiled(trial: SweepTrial, seed: int) -> Run:
    plan, traits = trial.plan, trial.traits()
    # Unlike a sweep, this returns the matrices even where closed forms do without them.
    matrices = 2 * plan.outline.kept**2 * np.dtype(plan.dtype).itemsize * (plan.solver != BANDED)
    require_memory(
        traits.bytes + matrices, "One trial with its matrices", "Use fewer attributes.", device_memory()
    )
    program = eqx.filter_jit(lambda *arguments: run_trial(*arguments)[:2])

    @cache
    def run(realization: int, noise_seed: int) -> Trial:
        with jax.enable_x64(traits.x64):
            key = realization_key(seed, realization)
            found, checks = program(trial.trial, plan, trial.target, key, np.int32(noise_seed), True)
        for name, cause in traits.checks.items():
            require(checks[name], f"In this trial, {cause}")
        return found

    return run


def _check(
    result: xr.Dataset, study: Study, points: list[Point], place: int, indices: list[int], run: Run
) -> None:
    # A measurement changes nothing in a trial.
    bare = [replace(each, trial=replace(cast(SweepTrial, each.trial), measure=None)) for each in points]
    changed = changed_functions(recorded_options(result).get("own_code"), own_code_of(bare).get("own_code"))
    require(not changed, f"The study used another function as {' and '.join(changed or ())}. Pass that one.")
    result, dims = _at_point(result, points[place].at), cast(SweepTrial, points[place].trial).plan.dims
    has_curves = result.sizes.get("rank", 0) >= dims[-1] and result.sizes.get("dim", 0) >= len(dims)
    if "marks" in result.attrs and {"eigenvalues_mean", "accuracy_mean"} <= set(result) and has_curves:
        require(
            np.allclose(marks_of(result), json.loads(result.attrs["marks"])[place], rtol=1e-9), NOT_ITS_OWN
        )
    if {"eigenvalues", "accuracy"} & set(result):
        _check_trial(result, dims, indices, run)
    else:
        require(
            changed is not None,
            "The dataset holds no single trial, so your own functions cannot be checked against it. "
            "Pass the Study in its place.",
        )


def _at_point(result: xr.Dataset, at: Record) -> xr.Dataset:
    """Empty for a slice that lacks the point, so that all of it goes unchecked."""
    for axis in set(result.dims) & at.keys():
        labels = result[axis].values.tolist()
        value = str(at[str(axis)]) if isinstance(labels[0], str) else at[str(axis)]
        require(labels.count(value) <= 1, NOT_ITS_OWN)
        if value not in labels:
            return xr.Dataset()
        result = result.isel({axis: labels.index(value)})
    return result


def _check_trial(result: xr.Dataset, dims: tuple[int, ...], indices: list[int], run: Run) -> None:
    # A trial beyond those stored is checked through one that is stored.
    held = []
    for axis, index in zip(TRIAL_AXES, indices, strict=True):
        labels = np.ravel(result.coords.get(axis, index)).tolist()
        require(labels.count(index) <= 1, NOT_ITS_OWN)
        held.append(index if index in labels else labels[0])
        result = result.isel({axis: labels.index(held[-1])}) if axis in result.dims else result
    trial = run(*held)
    fresh = {"eigenvalues": np.asarray(trial.spectrum.values), "accuracy": np.asarray(trial.scores.accuracy)}
    stored: Arrays = {}
    has_todays_scores = has_todays_rules(result) and not may_rest_on_false_ties(result)
    for name, axis, labels in (
        ("eigenvalues", "rank", list(range(1, dims[-1] + 1))),
        ("accuracy", "dim", list(dims)),
    ):
        stored[name] = np.full(len(labels), np.nan)
        if name in result and axis in result.coords and (name != "accuracy" or has_todays_scores):
            values = result[name] if axis in result.dims else result[name].expand_dims(axis)
            stored[name] = values.reindex({axis: labels}).values
    require(not disagreement(stored, fresh), NOT_ITS_OWN)
