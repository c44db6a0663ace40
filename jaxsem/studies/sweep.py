"""Monte Carlo studies of jaxsem's own trial."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from ..core.arrays import full_precision
from ..core.options import Call, Record, built
from ..core.parsing import Dims, PathLike, dimensions_up_to
from ..errors import JaxsemError, require, warn
from ..io.results import stamp
from ..linalg.eigen import ALWAYS_DENSE
from ..montecarlo.identity import OPAQUE, Traceable, first_difference
from ..montecarlo.programs import Point, Traits, abstract_key, one_of_each, use_all_cores
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import DERIVED, Table
from ..simulation.axes import AXES, OPTIONAL_AXES
from ..simulation.dataset import model_dataset
from ..simulation.emergence import TALLY, TALLY_AXES, TurningPoints
from ..simulation.ensemble import Precision, as_arrays, is_set
from ..simulation.outline import fingerprint, own_calls, with_traced_parameters
from ..simulation.sample import CHECKS, SOLVED, draw_sample, parameters_of
from ..simulation.sobol import Stratified
from ..simulation.solving import BANDED, BANDED_FAILURE, BANDED_REMEDY, Plan, Scoring, plan_of
from ..simulation.trial import AnalogyTrial, Trial, outputs_of, run_trial
from ..simulation.vary import Setting
from ..summaries.recorded import with_vocabulary
from ..summaries.summary import summarize
from ..system.hosts import Arrays
from ..system.machine import device_memory
from .command import Repeating, Running, command, describe, run_study
from .monte_carlo import output_array
from .study import Measure, Study, options_in, with_stored_options

INNER_AXES: dict[str, tuple[str, ...]] = {
    "accuracy": ("dim",),
    "attribute_accuracy": ("dim", "attribute"),
    "eigenvalues": ("rank",),
    DERIVED + TALLY: TALLY_AXES,
    f"{DERIVED}attribute_{TALLY}": ("attribute", *TALLY_AXES),
}
SCORES, LEVELS = ("accuracy", "attribute_accuracy"), ("emergence_level", "breakdown_level")
# A further target can give epsilon an effect.
GROWING = (*AXES, "vary", "epsilon")
# Questions on a knife's edge may fall either way on another device.
ACCURACY_SLACK = 0.05
# By the option float64.
PRECISIONS: dict[bool | None, Precision | None] = {True: np.float64, False: np.float32, None: None}
REMEDY = "Use fewer --attributes or --dims, a smaller --keep, or --questions-sample."


def disagreement(stored: Arrays, fresh: Arrays) -> str | None:
    """What shows that two records are not of one trial, if anything does."""
    exact = first_difference(stored, fresh, fresh.keys() - SCORES)
    return exact or first_difference(stored, fresh, ["accuracy"], ACCURACY_SLACK)


def _differing_parameter(stored: Arrays, fresh: Arrays) -> str | None:
    return first_difference(stored, fresh, fresh.keys() - {*SCORES, "eigenvalues"})


class SweepTrial(eqx.Module):
    """An `AnalogyTrial` with its plan, and what a sweep keeps of it.

    Attributes:
        target: an index into the plan's targets.
        varied: the axes that `vary` adds, whose names no variable may have.
    """

    trial: AnalogyTrial
    plan: Plan
    target: ArrayLike
    measure: Measure
    wants_key: bool
    has_own_code: bool
    varied: tuple[str, ...]
    turning_points: TurningPoints

    def __call__(self, key: Array, noise_seed: ArrayLike, is_brief: bool) -> dict[str, Array]:
        found, checks, own_key = run_trial(self.trial, self.plan, self.target, key, noise_seed, is_brief)
        record = outputs_of(found)
        for name, value in self._measured(found, own_key).items():
            is_free = str(name).isidentifier() and name not in (*record, *self.varied)
            require(is_free, f"measure cannot use the name {name!r}.")
            record[name] = output_array(name, value)
            require(jnp.isrealobj(record[name]), f"measure must return real numbers; {name} is complex.")
        return record | parameters_of(found.model, self.varied) | checks

    @full_precision()
    def _measured(self, found: Trial, key: Array) -> dict[str, ArrayLike]:
        try:
            measured = self.measure(found, **{"key": key} if self.wants_key else {}) if self.measure else {}
        except (AttributeError, TypeError, ValueError) as error:
            if found.target is None and "None" in str(error):
                raise JaxsemError(
                    "The solver banded draws no matrix, so measure cannot use trial.target or "
                    f"trial.log_ratio. It failed with: {error}"
                ) from error
            raise
        require(isinstance(measured, Mapping), "measure must return a dict of arrays.")
        return dict(measured)

    def traits(self) -> Traits:
        plan, damage = self.plan, self.trial.perturbations
        has_pairs = damage.pairs is not None
        draw = partial(draw_sample, self.trial.ensemble, replace(damage, noise=0.0), plan.dtype)
        with jax.enable_x64(x64 := has_pairs or plan.dtype is np.float64):
            asked = eqx.filter_eval_shape(draw, abstract_key(), 0, plan.by_symmetry).questions
        return Traits(
            *plan.cost(len(asked.prompts), len(asked.total), has_pairs),
            x64,
            f"{REMEDY} {BANDED_REMEDY}" if plan.needs_matrix and is_set(damage.noise) else REMEDY,
            is_reusable=not self.has_own_code,
            checks=CHECKS | ({SOLVED: BANDED_FAILURE} if plan.solver == BANDED else {}),
            # Drawn pairs may differ between processors, so they can only prove what nothing else can.
            disagreement=disagreement if self.has_own_code or not has_pairs else _differing_parameter,
            revised=SCORES,
            derive=self.turning_points,
        )

    def own_calls(self) -> dict[str, Traceable]:
        trial, plan = self.trial, self.plan
        calls = own_calls(trial.ensemble, trial.perturbations, plan.outline, plan.dtype)
        if self.measure:
            found = eqx.filter_eval_shape(run_trial, trial, plan, self.target, abstract_key(), 0, True)[0]
            calls["measure"] = SweepTrial._measured, (replace(self, trial=None), found, abstract_key())  # type: ignore[arg-type]
        return calls


def _wants_key(measure: Measure) -> bool:
    """A measure asks for one with a further parameter, named key, that has no default."""
    parameters = list(inspect.signature(measure).parameters.values())[1:] if measure else []
    return any(each.name == "key" and each.default is each.empty for each in parameters)


def _uses_x64(points: list[Point]) -> bool:
    trials = (cast(SweepTrial, point.trial) for point in points)
    return any(each.plan.dtype is np.float64 or each.trial.perturbations.pairs is not None for each in trials)


def _revision(study: Study, setting: Setting, plan: Plan, protocol: str) -> int:
    """Return the number of the rules under which a point's trials were last given other numbers."""
    resolution = plan.resolution
    has_chosen_float64 = plan.dtype is np.float64 and study.float64 is None
    may_have_been_iterative = plan.is_iterative or (plan.needs_matrix and plan.outline.kept > ALWAYS_DENSE)
    is_rescored = (
        resolution.drops_tolerance(setting.damage)
        or np.any(resolution.is_too_faint(setting.damage, plan.scoring_dtype))
        or (plan.dtype is np.float64 and may_have_been_iterative)
    )
    # The turning points of a curve with gaps, and the means of a measure over its noise seeds.
    has_gaps = plan.may_be_noiseless or len(plan.dims) < plan.outline.kept
    is_retallied = study.summary_only and (has_gaps or (study.measure and study.noise_seeds > 1))
    if has_chosen_float64:
        return 3
    if is_rescored or is_retallied:
        return 2
    return int(bool(study.summary_only or study.float64 or plan.may_be_noiseless or protocol != "nearest"))


def points_of(study: Study) -> list[Point]:
    """Return the points in the order of the result's axes."""
    points = _points_in(study, PRECISIONS[study.float64])
    dtypes = {cast(SweepTrial, point.trial).plan.dtype for point in points}
    dtype: Precision = np.float64 if np.float64 in dtypes else np.float32
    if study.own_code and study.float64 is None and dtype is np.float64:
        # JAX runs a callback outside our setting of the precision, where it cannot return float64.
        if OPAQUE in cast(Record, own_code_of(points)["own_code"]).values():
            dtype = np.float32
        # A user's function may draw other numbers in another precision, and all points share their draws.
        points = _points_in(study, dtype)
    with jax.enable_x64(_uses_x64(points)):
        return with_traced_parameters(points, study._grid.takers, dtype)


def _points_in(study: Study, precision: Precision | None) -> list[Point]:
    """Return the points in this precision, or with None each in the one that it needs."""
    grid = study._grid
    outlines, asked = grid.outlines(precision or np.float32), cast(Dims, grid.values["dims"])
    dimensions_up_to(asked, max(outline.kept for outline in outlines))
    shared = _wants_key(study.measure), bool(study.own_code), tuple(sorted(grid.axes.keys() - AXES))
    points, usual = [], AnalogyTrial()
    for setting, outline in zip(grid.settings, outlines, strict=True):
        # A smaller model is scored at the dimensions that it has.
        dims = asked if asked == "all" else tuple(k for k in asked if k <= outline.kept) or asked[:1]
        scoring = built(Scoring, setting.values | {"dims": dims})
        plan = plan_of(setting.ensemble, setting.damage, scoring, outline, precision, study.target)
        target = np.int32(plan.targets.index(scoring.target))
        # The plan has the targets and the dimensions, so points that differ in their target share a program.
        epsilon = as_arrays(scoring.epsilon or 0, plan.dtype)
        scoring = replace(scoring, target="pmi", dims="all", epsilon=epsilon)
        ensemble, damage = grid.traced(setting, plan.dtype)
        if study.sampler == "sobol":
            ensemble = replace(ensemble, strengths=Stratified(ensemble.strengths, not ensemble.factors))  # type: ignore[arg-type]
        parts = ensemble, damage, scoring
        trial = eqx.tree_at(attrgetter("ensemble", "perturbations", "scoring"), usual, parts)
        levels = study.emergence_level, study.breakdown_level
        turns = TurningPoints(outline.kept, scoring.protocol, plan.dims, *levels)
        measure = cast(Measure, setting.values["measure"])
        at = setting.at | {"attributes": setting.ensemble.d}
        revision = _revision(study, setting, plan, scoring.protocol)
        points.append(Point(at, SweepTrial(trial, plan, target, measure, *shared, turns), revision))
    return points


def _within_memory(study: Study, budget: float | None) -> tuple[Study, list[Point]]:
    """The study and its points. Where the matrix would not fit, auto becomes banded if that applies."""
    points, available = points_of(study), 1e9 * budget if budget else device_memory()
    plans = {cast(SweepTrial, point.trial).plan for point in points}
    needed = max((plan.cost(0, 0, False)[0] for plan in plans if plan.needs_matrix), default=0)
    if study._grid.values["solver"] != "auto" or needed <= available:
        return study, points
    try:
        banded = Study(**options_in(study) | {"solver": BANDED})
        points = points_of(banded)
    except JaxsemError:  # The refusal of the matrix says what banded needs.
        return study, points
    warn(
        f"The matrix would need {needed / 1e9:,.1f} GB of memory, so the solver banded runs. Its trials "
        "have other draws, whose distribution differs only in the variance of the noise on the diagonal."
    )
    return banded, points


def own_code_of(points: list[Point]) -> Record:
    with jax.enable_x64(_uses_x64(points)):
        return fingerprint(cast(SweepTrial, trial).own_calls() for trial in one_of_each(points))


def axes_of(options: Mapping[str, object]) -> tuple[dict[str, list[object]], list[str]]:
    """From a sweep's recorded options, the values of all its axes, and those that its result shows."""
    lists = cast(dict[str, list[object]], options)
    varied = cast(dict[str, list[object]], options.get("vary") or {})
    axes = {axis: varied[axis] for axis in varied if axis not in AXES}
    axes |= {axis: lists[axis] or [None] for axis in AXES}
    return axes, [axis for axis in axes if axis not in OPTIONAL_AXES or len(axes[axis]) > 1 or axis in varied]


def marks_of(summary: xr.Dataset) -> np.ndarray:
    """A number for each grid point. They tie a summary, which holds no trial, to its options."""
    weighted = (summary["eigenvalues_mean"] * summary["rank"]).sum("rank")
    return (weighted + summary["accuracy_mean"].sum("dim")).values.ravel()


def marked(summary: xr.Dataset) -> xr.Dataset:
    return summary.assign_attrs(marks=json.dumps(marks_of(summary).tolist()))


@partial(command, gather=with_stored_options)
def sweep(
    study: Study | PathLike | Mapping[str, object] | None = None,
    *,
    options: Study,
    running: Running,
    repeating: Repeating,
    call: Call,
) -> xr.Dataset:
    """Measure analogy accuracy against dimension in a model, by Monte Carlo, on all devices.

    With `out`, trials are saved as they finish. The same call then resumes the study, and a call with more
    `realizations`, or more values on an axis, computes only what is new.

    Args:
        study: A TOML file of options. An option that you also give directly overrides the file. In Python, it
            may be a `Study`.

    Returns:
        A dataset with the `accuracy`, `attribute_accuracy`, `eigenvalues` and `answered` of each trial, and
        the parameters of each realization. In a multi-host job, only process 0 gets them. With `until_error`,
        `stopped_at` gives each point's number of realizations, and its later ones are NaN. Under "sobol",
        `replicate` says which of the 16 independent scrambles a realization belongs to.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> result.accuracy.mean(["realization", "noise_seed"]).values.ravel().tolist()
        [0.25, 0.5, 1.0]
    """
    use_all_cores()
    options, points = _within_memory(options, running.memory)
    grid = options._grid
    grid.set_idle([built(Scoring, each.values).idle() for each in grid.settings])
    grid.set_idle(
        [{} if options.measure else each.damage.idle_frequencies(each.ensemble) for each in grid.settings]
    )
    call.idle = grid.call.idle
    plans = [cast(SweepTrial, point.trial).plan for point in points]
    found = call.record(grid.whole()) | own_code_of(points) | repeating.record()
    # Where the trials are kept, the levels can change without them.
    levels = () if options.summary_only else LEVELS
    described = describe(call, found, ["until_error", *levels], GROWING)
    if options.float64 is None:  # Earlier releases recorded their default as False.
        described = replace(described, superseded={"float64": False})
    axes, shown = axes_of(options.to_dict())
    counts, labels = (options.realizations, options.noise_seeds), {axis: axes[axis] for axis in shown}
    dtype = np.float64 if options.float64 else np.float32
    table = Table(labels, *counts, dtype, options.summary_only, grid.model_axes, repeating.shard)
    # The errors of a single realization are across its noise seeds, which are independent.
    table.has_replicates, goal = options.sampler == "sobol" and options.realizations > 1, None
    if error := options.until_error:
        goal = StoppingRule({"accuracy": error}, options.realizations, table.has_replicates)

    def as_dataset() -> xr.Dataset:
        result = model_dataset(table, INNER_AXES, max(plan.outline.attributes for plan in plans))
        result = result.assign_coords(dim=sorted({dim for plan in set(plans) for dim in plan.dims}))
        sizes = np.reshape([plan.outline.size for plan in plans], [len(axes[axis]) for axis in shown])
        result = with_vocabulary(result, xr.DataArray(sizes, dims=shown), axes["attributes"])
        # A shard keeps the tallies from which the medians of all shards follow.
        is_summarized = options.summary_only and not repeating.shard
        return marked(summarize(stamp(result, "sweep", described.options))) if is_summarized else result

    return run_study(described, points, table, as_dataset, running, repeating.dry_run, goal)
