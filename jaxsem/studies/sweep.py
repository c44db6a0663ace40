"""Runs Monte Carlo studies of jaxsem's own trial."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import xarray as xr

from ..core.parsing import PathLike, dimensions_up_to
from ..errors import JaxsemError, warn
from ..io.upgrades import sweep_revision
from ..linalg.eigen import ALWAYS_DENSE
from ..models.priors import NormalPrior, UniformPrior
from ..montecarlo.devices import FEW_TRIALS, use_all_cores
from ..montecarlo.grid import Coordinates, combinations
from ..montecarlo.identity import fingerprints_of
from ..montecarlo.points import Point, make_points
from ..montecarlo.programs import CostEstimate
from ..montecarlo.stopping import StoppingRule
from ..montecarlo.table import DERIVED, TrialTable
from ..montecarlo.user_code import Traces
from ..scoring.kernels import is_sweep
from ..simulation.axes import AXES
from ..simulation.dataset import model_dataset
from ..simulation.emergence import HISTOGRAM, HISTOGRAM_AXES, TurningPoints
from ..simulation.ensemble import Precision, is_set
from ..simulation.sample import CHECKS, SOLVED
from ..simulation.shapes import ShapeFinder
from ..simulation.sobol import SobolPrior
from ..simulation.solving import BANDED, BANDED_FAILURE, BANDED_REMEDY
from ..simulation.trial import AnalogyTrial, assembled
from ..simulation.user_calls import refuse_unused_strengths
from ..summaries.recorded import with_vocabulary
from ..system.machine import device_memory
from .axes import refuse_unused_options
from .command import command
from .run import RunOptions, ShardOptions, run_study
from .study import Study, options_in, trial_at, with_stored_options
from .study_key import LEVELS, StudyKey, shown_grid

INNER_AXES: dict[str, tuple[str, ...]] = {
    "accuracy": ("dim",),
    "attribute_accuracy": ("dim", "attribute"),
    "eigenvalues": ("rank",),
    DERIVED + HISTOGRAM: HISTOGRAM_AXES,
    f"{DERIVED}attribute_{HISTOGRAM}": ("attribute", *HISTOGRAM_AXES),
}
SCORES = ("accuracy", "attribute_accuracy")
# Questions on a knife's edge may fall either way on another device, and one attribute has few of them.
SLACK = {"accuracy": 0.05, "attribute_accuracy": 1.0, "eigenvalues": 1e-4}
# Another processor may draw other pairs.
SLACK_OF_PAIRS = dict.fromkeys([*SCORES, "eigenvalues"], np.inf)
# By the option float64.
PRECISIONS: dict[bool | None, Precision | None] = {True: np.float64, False: np.float32, None: None}
REMEDY = "Use fewer --attributes or --dims, a smaller --keep, or --questions-sample."
# The scorer that compiles soonest takes trials, and runs on a device, with fewer distances than these.
TINY_TRIAL_DISTANCES = 2**24
TINY_RUN_DISTANCES = 2**32
SweepPoints = list[Point[AnalogyTrial]]


def points_of(study: Study) -> SweepPoints:
    """Return the points of a sweep, in the order of its result's axes."""
    finder = ShapeFinder(study.seed, study.realizations)
    grid = study._design.grid

    def points_in(precision: Precision | None) -> SweepPoints:
        make_trial = partial(_planned_trial, study, finder, precision)
        return make_points(
            grid, study.seed, make_trial, partial(_estimate_cost, study), partial(_revision, study)
        )

    precision = PRECISIONS[study.float64]
    if precision is None and study.own_code:
        # A user's function may draw other numbers in another precision, and all points share their draws.
        needed = {_planned_trial(study, finder, None, at).plan.dtype for at in combinations(grid)}
        precision = np.float64 if np.float64 in needed else np.float32
    points = points_in(precision)
    if study.float64 is None and precision is np.float64 and any(point.program.is_opaque for point in points):
        # JAX runs a callback outside our setting of the precision, where it cannot return float64.
        points = points_in(np.float32)

    asked = study._trials[0].scoring.dims
    dimensions_up_to(asked, max(point.trial.plan.shapes.kept for point in points))
    refuse_unused_strengths(
        (point.trial.ensemble for point in points), (point.program.traces for point in points)
    )
    return points


def _planned_trial(
    study: Study, finder: ShapeFinder, precision: Precision | None, at: Coordinates
) -> AnalogyTrial:
    """Return the trial at a point, in this precision, or with None in the one that it needs."""
    trial = trial_at(study._design, at)
    with jax.enable_x64(precision is np.float64):
        shapes = trial.shapes(finder, precision or np.float32)
    ensemble = trial.ensemble
    if study.sampler == "sobol" and isinstance(ensemble.strengths, UniformPrior | NormalPrior):
        ensemble = replace(ensemble, strengths=SobolPrior(ensemble.strengths, not ensemble.factors))
    scoring = trial.scoring
    if scoring.dims != "all":
        # A smaller model is scored at the dimensions that it has.
        within = tuple(dim for dim in scoring.dims if dim <= shapes.kept)
        scoring = replace(scoring, dims=within or scoring.dims[:1])
    added_axes = tuple(sorted(at.keys() - AXES))
    trial = assembled(ensemble, trial.perturbations, scoring, trial.measure)
    return trial.planned(shapes, precision, study.target, added_axes)


def _estimate_cost(study: Study, trial: AnalogyTrial, traces: Traces) -> CostEstimate:
    plan = trial.plan
    has_pairs = trial.perturbations.pairs is not None
    questions = plan.shapes.abstract_questions(trial.perturbations, plan.by_symmetry)
    size, work = plan.cost(len(questions.prompts), len(questions.total), has_pairs)
    could_be_banded = plan.needs_matrix and is_set(trial.perturbations.noise)
    return CostEstimate(
        bytes=size,
        work=work,
        x64=trial.x64,
        remedy=f"{REMEDY} {BANDED_REMEDY}" if could_be_banded else REMEDY,
        tiny_run=_tiny_run(trial, len(questions.prompts)),
        checks=(CHECKS | {SOLVED: BANDED_FAILURE}) if plan.solver == BANDED else CHECKS,
        derive=TurningPoints(
            plan.shapes.kept, trial.scoring.protocol, plan.dims, study.emergence_level, study.breakdown_level
        ),
        # With a user's function, nothing but the drawn pairs may show what it does.
        slack=SLACK_OF_PAIRS if has_pairs and not traces else SLACK,
        revised=SCORES,
    )


def _tiny_run(trial: AnalogyTrial, questions: int) -> float:
    """Return how many trials on a device repay an optimised program. Only the scorer of sweeps gains much."""
    plan = trial.plan
    if not is_sweep(plan.dims, trial.scoring.protocol):
        return FEW_TRIALS
    distances = questions * plan.shapes.kept * plan.dims[-1]
    return min(TINY_RUN_DISTANCES / distances, FEW_TRIALS) if distances < TINY_TRIAL_DISTANCES else 0


def _revision(study: Study, trial: AnalogyTrial) -> int:
    plan = trial.plan
    resolution = plan.resolution
    is_float64 = plan.dtype is np.float64
    has_faint_noise = bool(
        resolution.drops_tolerance(trial.perturbations)
        or np.any(resolution.is_too_faint(trial.perturbations, plan.scoring_dtype))
    )
    may_be_iterative = plan.is_iterative or (plan.needs_matrix and plan.shapes.kept > ALWAYS_DENSE)
    has_gaps = plan.may_be_noiseless or len(plan.dims) < plan.shapes.kept
    averages_measure = study.measure is not None and study.noise_seeds > 1
    return sweep_revision(
        has_pairs=trial.perturbations.pairs is not None,
        has_chosen_float64=is_float64 and study.float64 is None,
        needs_fine_scores=has_faint_noise or (is_float64 and may_be_iterative),
        summarizes_gaps=study.summary_only and (has_gaps or averages_measure),
        may_have_ties=plan.may_be_noiseless or bool(study.float64) or trial.scoring.protocol != "nearest",
        is_summary=study.summary_only,
    )


def _within_memory(study: Study, budget: float | None) -> tuple[Study, SweepPoints]:
    """Return the study and its points. Where the matrix would not fit, auto becomes banded if it can."""
    points = points_of(study)
    available = 1e9 * budget if budget else device_memory()
    plans = {point.trial.plan for point in points}
    needed = max((plan.cost(0, 0, False)[0] for plan in plans if plan.needs_matrix), default=0)
    if study.to_dict()["solver"] != "auto" or needed <= available:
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


def _refuse_unused_in_sweep(study: Study) -> None:
    """Refuse what may matter to a rebuilt trial, but changes nothing that this sweep keeps."""
    unused_at_points = []
    for trial in study._trials:
        frequencies = {} if study.measure else trial.perturbations.unused_frequencies(trial.ensemble)
        unused_at_points.append(trial.scoring.unused_options() | frequencies)
    refuse_unused_options(study._call, study._design, unused_at_points)


def _key(study: Study, points: SweepPoints, shard_options: ShardOptions) -> StudyKey:
    options = study._call.record(study._options()) | shard_options.record()
    levels = () if study.summary_only else LEVELS
    return StudyKey("sweep", options, {*study._call.unused, "until_error", *levels}, fingerprints_of(points))


def _as_dataset(study: Study, points: SweepPoints, table: TrialTable) -> xr.Dataset:
    plans = [point.trial.plan for point in points]
    result = model_dataset(table, INNER_AXES, max(plan.shapes.attributes for plan in plans))
    result = result.assign_coords(dim=sorted({dim for plan in set(plans) for dim in plan.dims}))
    sizes = np.reshape([plan.shapes.size for plan in plans], [len(values) for values in table.axes.values()])
    return with_vocabulary(
        result, xr.DataArray(sizes, dims=list(table.axes)), study._design.grid["attributes"]
    )


@partial(command, gather=with_stored_options)
def sweep(
    study: Study | PathLike | Mapping[str, object] | None = None,
    *,
    options: Study,
    run_options: RunOptions,
    shard_options: ShardOptions,
) -> xr.Dataset:
    """Measure analogy accuracy against dimension in a model, by Monte Carlo, on all devices.

    With `out`, trials are saved as they finish. The same call then resumes the study, and a call with more
    `realizations`, or more values on an axis, computes only what is new.

    Args:
        study: A TOML file of options. Options given directly override it. In Python, it may be a `Study`.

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
    options, points = _within_memory(options, run_options.memory)
    _refuse_unused_in_sweep(options)
    key = _key(options, points, shard_options)
    # The errors of a single realization are across its noise seeds, which are independent.
    has_replicates = options.sampler == "sobol" and options.realizations > 1
    table = TrialTable(
        axes=shown_grid("sweep", options.to_dict()),
        realizations=options.realizations,
        noise_seeds=options.noise_seeds,
        dtype=np.float64 if options.float64 else np.float32,
        summary_only=options.summary_only,
        parameter_axes=options._design.model_axes,
        shard=shard_options.shard,
        has_replicates=has_replicates,
    )
    stopping = None
    if options.until_error:
        stopping = StoppingRule({"accuracy": options.until_error}, options.realizations, has_replicates)
    return run_study(
        key,
        points,
        table,
        partial(_as_dataset, options, points),
        run_options,
        shard_options.dry_run,
        stopping,
    )
