"""Monte Carlo studies of models."""

import json
from dataclasses import replace
from functools import lru_cache, partial

import jax
import numpy as np
import xarray as xr

from ...core.options import Record
from ...io.results import stamp
from ...montecarlo.devices import CompiledTrial, use_all_cores
from ...montecarlo.runner import GridPoint, Runner
from ...montecarlo.table import DERIVED, Table
from ...reports.summary import summarize, with_vocabulary
from ...reports.turning import TALLY, TALLY_AXES
from ...simulation.plan import StaticPlan
from ...simulation.planning import plan_study, remedy_for
from ...simulation.sample import CHECKS, SOLVED
from ...simulation.trial import SCORES, differing_parameter, disagreement, record_trial
from ...simulation.vary import AXES
from ...system import hosts
from ..command import takes
from ..results import check_writable, describe, destination
from .options import SweepOptions

INNER_AXES: dict[str, tuple[str, ...]] = {
    "accuracy": ("dim",),
    "attribute_accuracy": ("dim", "attribute"),
    "eigenvalues": ("rank",),
    DERIVED + TALLY: TALLY_AXES,
    f"{DERIVED}attribute_{TALLY}": ("attribute", *TALLY_AXES),
}
LEVELS = ("emergence_level", "breakdown_level")
# A further target can give epsilon an effect.
GROWING = (*AXES, "vary", "epsilon")


def _program(plan: StaticPlan, backend: str, has_own_code: bool) -> CompiledTrial:
    # Drawn pairs may differ between processors, so they can only prove what nothing else can.
    is_steady = has_own_code or not plan.has_pairs
    return CompiledTrial(
        partial(record_trial, plan, backend),
        plan.bytes_per_trial(backend),
        plan.work(),
        plan.needs_x64,
        checks=CHECKS | {SOLVED: plan.solver.failure},
        remedy=remedy_for(plan),
        disagreement=disagreement if is_steady else differing_parameter,
        revised=SCORES,
        brief_function=partial(record_trial, replace(plan, is_brief=True), backend),
        derive=plan.turning_points,
    )


# A user's code is not cached: it may read values that have changed since.
_cached_program = lru_cache(32)(_program)


def _revision(plan: StaticPlan, at: Record, summary_only: bool) -> int:
    """0 for the trials that every release has scored alike."""
    is_noisy = at["noise"] or at["pairs"]
    return int(summary_only or not is_noisy or plan.dtype is np.float64 or plan.protocol != "nearest")


def marks_of(summary: xr.Dataset) -> np.ndarray:
    """A number for each grid point. They tie a summary, which holds no trial, to its options."""
    weighted = (summary["eigenvalues_mean"] * summary["rank"]).sum("rank") + summary["accuracy_mean"].sum(
        "dim"
    )
    return weighted.values.ravel()


def marked(summary: xr.Dataset) -> xr.Dataset:
    return summary.assign_attrs(marks=json.dumps(marks_of(summary).tolist()))


@takes(SweepOptions)
def sweep(options: SweepOptions) -> xr.Dataset:
    """Measure analogy accuracy against dimension in a model, by Monte Carlo, on all devices.

    With `out`, trials are saved as they finish. The same call then resumes the study, and a call with more
    `realizations`, or more values on an axis, computes only what is new.

    Returns:
        A dataset with the `accuracy`, `attribute_accuracy`, `eigenvalues` and `answered` of each trial, and
        the parameters of each realization. In a multi-host job, only process 0 gets them.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.sweep(attributes=3, target="pmi", noise=0, dims="1..3", realizations=2)
        >>> result.accuracy.mean(["realization", "noise_seed"]).values.ravel().tolist()
        [0.25, 0.5, 1.0]
    """
    use_all_cores()
    options.refuse_idle_axes()
    if not options.dry_run:
        check_writable(options)
    planned, build = plan_study(options), _program if options.own_code else _cached_program
    plans = {id(point.plan): point.plan for point in planned.points}
    backend, has_own_code = jax.default_backend(), bool(options.own_code)
    programs = {identity: build(plan, backend, has_own_code) for identity, plan in plans.items()}
    points = [
        GridPoint(at, programs[id(plan)], traced, _revision(plan, at, options.summary_only))
        for at, plan, traced in planned.points
    ]
    dtype = planned.points[0].plan.dtype
    table = Table(
        options.shown_axes,
        options.realizations,
        options.noise_seeds,
        dtype,
        options.summary_only,
        options.model_axes,
        options.shard,
    )
    runner = Runner(points, table, options.memory, options.chunk_size, "Use --summary-only, or fewer --dims.")
    # Where the trials are kept, the levels can change without them.
    levels = () if options.summary_only else LEVELS
    study = describe("sweep", options, planned.findings(), retired=levels, growing=GROWING)
    if options.dry_run:
        return stamp(xr.Dataset(runner.estimate()), "estimate", study.options)

    with destination(options, study, runner.reproduces) as place:
        runner.run(place.store, options.progress, keeps_proofs=has_own_code and options.summary_only)
        if hosts.rank():
            return place.save(xr.Dataset())
        dims = max((plan.dims for plan in plans.values()), key=len)
        result = planned.dataset(table, INNER_AXES).assign_coords(dim=list(dims))
        sizes = np.reshape([point.plan.size for point in planned.points], list(map(len, table.axes.values())))
        result = with_vocabulary(result, xr.DataArray(sizes, dims=list(table.axes)), options.attributes)
        result.attrs |= options.recorded_layout
        # A shard keeps the tallies from which the medians of all shards follow.
        if options.summary_only and not options.shard:
            result = marked(summarize(stamp(result, "sweep", study.options)))
        return place.save(result)
