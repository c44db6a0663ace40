"""Tests whether embeddings learned by gradient descent match the closed form."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import jax
import numpy as np
import xarray as xr

from ..core.choices import TEXT_EPSILON
from ..core.options import Record, UnusedOptions, as_record, built, options_of
from ..core.parsing import Count, Dims, Fraction, NotNegative, Positive, Seed, dimensions_up_to, whole
from ..errors import require
from ..montecarlo.devices import use_all_cores
from ..montecarlo.grid import Coordinates, combinations, point_id
from ..montecarlo.identity import fingerprints_of
from ..montecarlo.points import make_points
from ..montecarlo.table import TrialTable
from ..scoring.word_questions import read_questions
from ..simulation.axes import TRIAL_SCALARS
from ..simulation.dataset import model_dataset
from ..simulation.ensemble import Ensemble, Precision
from ..simulation.sample import Perturbations
from ..simulation.shapes import ShapeFinder
from ..simulation.solving import OneTarget, Scoring, has_exact_ties
from ..simulation.user_calls import refuse_unused_strengths
from ..text.rules import CountingOptions
from ..training.batches import require_batch_fits
from ..training.objective import Objective
from ..training.objectives import L2
from ..training.trainer import RECORDS, WHOLE_TABLE_WORDS, recorded_steps
from .axes import Design, Vary, check_models, design_of, refuse_unused_options, settled_options
from .call import Call
from .command import command
from .fits import Fit, FitTrial, Hyperparameters, ModelSubject, Subject, counted, estimate_fit_cost
from .inputs import (
    USUAL_DIM,
    CorpusOrModel,
    OpenProtocol,
    QuestionsOption,
    asked_of,
    check_subject,
    seen_counts,
)
from .methods import TRAINING_VERSION, WITH_CONTEXTS, Budget, Schedule, TrainingOptions, budgets_of
from .run import RunOptions, run_study
from .study import NoiseSeeds
from .study_key import describe

# All points share the axes of steps and of dimensions, whose default follows the number of attributes.
SCALARS = (
    *("method", "smoothing", *(name for name in options_of(TrainingOptions) if name != "steps")),
    *(name for name in TRIAL_SCALARS if name != "attributes"),
)
# Under plain descent, a mode is learned within a tenth of its step. These records resolve that.
SGD_RECORDS = 240
# Without these, fits with separate context vectors often end in a local minimum.
SPARE_DIMS = 2
INNER_AXES: dict[str, tuple[str, ...]] = {
    "subspace_angles": ("rank",),
    "attribute_accuracy_course": ("step", "attribute"),
    **dict.fromkeys(["learned_step", "predicted_step"], ("rank",)),
    **{f"{name}_course": ("step", "rank") for name in ("singular_values", "modes", "predicted_modes")},
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}


@dataclass(frozen=True)
class FitOptions:
    """Holds the options at one point of a comparison, but for the dimension."""

    method: str
    smoothing: float
    training_options: TrainingOptions
    scoring: Scoring
    ensemble: Ensemble
    perturbations: Perturbations

    def objective(self, is_text: bool) -> Objective:
        if self.method != "l2":
            return self.training_options.objective(self.method, self.smoothing, is_text)
        scoring = self.scoring
        return L2(scoring.target, scoring.epsilon if scoring.target == "pmi" else None)

    def unused_options(self, is_text: bool) -> UnusedOptions:
        unused = self.training_options.unused_options(self.method) | self.scoring.unused_options()
        unused |= self.ensemble.unused_options() | self.perturbations.unused_options()
        if self.method != "sgns":
            unused["smoothing"] = "here: it applies to sgns"
        if is_text:
            return unused | dict.fromkeys(["memory", "chunk_size"], "on text, whose fits run one at a time")
        return unused | (self.perturbations.unused_frequencies(self.ensemble) if self.method == "l2" else {})


@command
def compare(
    source: CorpusOrModel = None,
    questions: QuestionsOption = "google",
    *,
    method: tuple[Literal["l2", "sgns", "softmax", "qwem", "glove"], ...] = ("l2",),
    dims: Dims | None = None,
    target: OneTarget = "pmi",
    epsilon: NotNegative | None = None,
    protocol: OpenProtocol = None,
    smoothing: Fraction = 1.0,
    tolerance: Positive | None = None,
    vary: Vary = None,
    realizations: Count | None = None,
    noise_seeds: NoiseSeeds = 1,
    seed: Seed = 0,
    float64: bool | None = None,
    training_options: TrainingOptions,
    ensemble: Ensemble,
    perturbations: Perturbations,
    counting: CountingOptions,
    run_options: RunOptions,
    call: Call,
) -> xr.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum.

    The method "l2" is judged by `gram_error`, against the spectral embedding. "sgns", "softmax" and "glove"
    are judged by `product_error`, against the shifted PMI, log P(j | i) and the log counts, if the dimension
    is large enough to hold those. Their separate word and context vectors are balanced before they are
    scored, as `train` does it. "qwem" is judged by `product_error` too, if the top eigenvectors of M* hold a
    minimum of its loss.

    Unless you give `steps`, a fit that needs more than the usual number goes on until it matches: "sgns",
    "softmax" and "glove" on a model for up to 20,000 steps, and "l2" on more than 2,048 words for up to
    2,000.

    A model's options take one value each. `vary` makes an axis of one of them, or of an option of the
    training. Learning rates and initial scales share one compiled program.

    Args:
        method: The objectives to train.
        dims: The dimensions K of the vectors to train. Default: 100 for text. For a model, L − 1 per
            attribute of L levels, one more for the targets ratio and ppmi, and two more with sgns, softmax or
            glove.
        epsilon: The ε in pmi, log(M + ε). Default: 0 for a model, 0.01 for text.
        smoothing: sgns draws negative samples by word frequency to this power.
        tolerance: A fit matches its optimum if its relative error is below this. Default: 1e-4, or 1e-2 in
            float32.
        realizations: How many times to draw the model. For text, how many random starts to try. Default: 50,
            or 1 for text.
        float64: Compute in double precision. Default: float64 for a model, float32 for text.

    Returns:
        A dataset over `method`, `dim` and the trials. `matches` is 1 for a fit whose error is within
        `tolerance`, 0 for any other, and NaN where no optimum is known. A fit that diverges has `valid` and
        `matches` 0, and NaN errors. Select a method with `result.sel({"method": "l2"})`, since xarray has its
        own keyword of that name. `learned_step` says when each mode reached half of its eigenvalue. For "l2"
        under "sgd", `predicted_step` has the theory's step where that holds.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.compare(strengths=[0.9, 0.5], optimizer="sgd", realizations=2)
        >>> result.matches.values.ravel().tolist()
        [1.0, 1.0]
    """
    use_all_cores()
    check_subject(source, call)
    is_text = source is not None
    float64 = not is_text if float64 is None else float64
    dtype = np.float64 if float64 else np.float32
    realizations = realizations or (1 if is_text else 50)
    # In float32, a loss resolves no smaller error.
    tolerance = tolerance or (1e-4 if float64 else 1e-2)
    if epsilon is None:
        epsilon = TEXT_EPSILON if is_text else 0.0
    design = design_of(call, SCALARS, ["method"])
    defaults = {"float64": float64, "realizations": realizations, "tolerance": tolerance, "epsilon": epsilon}
    design = design._replace(fixed=design.fixed | defaults)
    settings = _checked_settings(call, design, is_text, is_saved=run_options.output.out is not None)
    run_options.output.check()

    recorded: Record = {}
    drawn: list[ModelSubject] = []
    subjects: Sequence[Subject]
    if is_text:
        dims = dims or (USUAL_DIM,)
        _check_batches(settings, is_text, 1 if dims == "all" else dims[-1], dtype)
        worded = read_questions(questions)
        counts = seen_counts(source, counting, call, run_options.output.progress, dims[-1])
        worded, recorded = asked_of(counts, worded)
        size = counts.size
        dims = dimensions_up_to(dims, size)
        subjects = [counted(counts, worded.encode(counts.words), dims[-1], float64)] * len(settings)
    else:
        finder = ShapeFinder(seed, realizations)
        subjects = drawn = [_drawn(setting, design, finder, dtype) for setting in settings]
        sizes = [subject.shapes.kept for subject in drawn]
        size = max(sizes)
        dims = dimensions_up_to(dims or (min(_usual_dim(settings), *sizes),), min(sizes))
        _check_batches(settings, is_text, dims[-1], dtype)

    objectives = [setting.objective(is_text) for setting in settings]
    schedules = [
        setting.training_options.schedule(objective, size)
        for setting, objective in zip(settings, objectives, strict=True)
    ]
    budgets = budgets_of(objectives, schedules, size, is_text, training_options.steps)
    steps = max(budget.most for budget in budgets)
    has_plain_sgd = any(schedule["optimizer"] == "sgd" and not schedule["batch"] for schedule in schedules)
    record_steps = tuple(recorded_steps(steps, SGD_RECORDS if has_plain_sgd else RECORDS).tolist())
    x64 = float64 or any(setting.perturbations.pairs for setting in settings)
    places = {point_id(at): place for place, at in enumerate(combinations(design.grid))}

    def make_trial(at: Coordinates) -> FitTrial:
        place = places[point_id({axis: at[axis] for axis in design.grid})]
        scoring = settings[place].scoring
        schedule = schedules[place]
        fit = Fit(
            objective=objectives[place],
            target=scoring.target,
            epsilon=scoring.epsilon,
            dim=whole("dim", at["dim"]),
            protocol=scoring.protocol,
            tolerance=tolerance,
            optimizer=schedule["optimizer"],
            record_steps=record_steps,
            batch=schedule["batch"],
            budget=budgets[place],
        )
        return FitTrial(
            subjects[place],
            fit,
            Hyperparameters(schedule["learning_rate"], schedule["init_scale"]),
            size,
            x64,
        )

    grid = {**design.grid, "dim": dims}
    points = make_points(grid, seed, make_trial, estimate_fit_cost, lambda _: TRAINING_VERSION)
    ensembles = [setting.ensemble for setting in settings]
    refuse_unused_strengths(ensembles, (point.program.traces for point in points))

    settled = settled_options(call, design, ensembles) | {"target": target, "dims": dims, "steps": steps}
    recorded |= call.record(settled) | _training_record(settings, schedules, budgets)
    # The version is each point's revision, so its trials are computed again without any objection.
    key = describe(call, recorded, ["training_version"], fingerprints_of(points))
    table = TrialTable(grid, realizations, noise_seeds, dtype, parameter_axes=design.model_axes)
    if is_text:  # Its fits are not traced beforehand, so the largest of their shapes would not be known.
        lengths = {"step": len(record_steps), "rank": dims[-1]}
        for name, axes in INNER_AXES.items():
            if "rank" in axes:
                table.reserve(name, tuple(lengths[axis] for axis in axes))
    attributes = max((subject.shapes.attributes for subject in drawn), default=0)
    return run_study(key, points, table, partial(_as_dataset, attributes, record_steps), run_options)


def _checked_settings(call: Call, design: Design, is_text: bool, is_saved: bool) -> list[FitOptions]:
    """Return the options at each point of the design, unless some are unsound or have no effect."""
    settings = [built(FitOptions, design.options_at(at)) for at in combinations(design.grid)]
    for setting in settings:
        optimizer = setting.training_options.optimizer
        require(
            not is_saved or isinstance(optimizer, str | None),
            "An Optax optimiser cannot be recorded, so its study cannot be saved. Name one, or drop out=.",
        )
        require(
            optimizer != "cg" or setting.method == "l2", "cg is for the method l2. Use lbfgs for the others."
        )
    refuse_unused_options(call, design, [setting.unused_options(is_text) for setting in settings])
    check_models(call, design, [setting.ensemble for setting in settings])
    return settings


def _drawn(setting: FitOptions, design: Design, finder: ShapeFinder, dtype: Precision) -> ModelSubject:
    ensemble = setting.ensemble
    perturbations = setting.perturbations
    with jax.enable_x64(dtype is np.float64):
        shapes = finder.find(ensemble, perturbations, dtype, wants_forms=False)
    require(
        shapes.kept <= WHOLE_TABLE_WORDS,
        f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {shapes.kept:,}. "
        "Lower --attributes or --keep.",
    )
    perturbations.check_target(setting.scoring.target, setting.scoring.epsilon)
    # Random errors in log M part the words that would tie, however slightly.
    is_noisy = bool(perturbations.noise or perturbations.pairs)
    is_exact = has_exact_ties(ensemble, perturbations, shapes) and not is_noisy
    axes = tuple(axis for axis in design.varied if axis in TRIAL_SCALARS or design.is_parameter(axis))
    return ModelSubject(ensemble, perturbations.with_traceable_counts(), shapes, dtype, is_exact, axes)


def _usual_dim(settings: list[FitOptions]) -> int:
    """Return a dimension that holds the attributes at every point, and leaves the fits room to turn."""
    needed = max(setting.ensemble.usual_dim(setting.scoring.target) for setting in settings)
    may_be_trapped = any(setting.method in WITH_CONTEXTS for setting in settings)
    return needed + SPARE_DIMS if may_be_trapped else needed


def _check_batches(settings: list[FitOptions], is_text: bool, dim: int, dtype: Precision) -> None:
    """Refuse a batch that cannot fit now, rather than after the counting and the solving."""
    for setting in settings:
        if setting.training_options.batch:
            require_batch_fits(setting.objective(is_text), setting.training_options.batch, dim, dtype)


def _training_record(settings: list[FitOptions], schedules: list[Schedule], budgets: list[Budget]) -> Record:
    """Return how the fits at the points are trained."""

    def by_method(values: Iterable[object]) -> object:
        """Return one value, or one for each method. None stands for one that changes along an axis."""
        distinct = defaultdict(set)
        for setting, value in zip(settings, values, strict=True):
            distinct[setting.method].add(as_record(value))
        of_methods = {method: own.pop() if len(own) == 1 else None for method, own in distinct.items()}
        return of_methods if len(set(of_methods.values())) > 1 else next(iter(of_methods.values()))

    record: Record = {
        "optimizer": by_method(schedule["optimizer"] for schedule in schedules),
        "learning_rate": by_method(schedule["learning_rate"] for schedule in schedules),
        "init_scale": by_method(schedule["init_scale"] for schedule in schedules),
        "training_version": TRAINING_VERSION,
    }
    if any(budget.stop_from is not None for budget in budgets):
        fixed = [budget.most for budget in budgets if budget.stop_from is None]
        record |= {"runs_to_tolerance": True, "steps_of_other_fits": max(fixed, default=None)}
    return record


def _as_dataset(attributes: int, record_steps: tuple[int, ...], table: TrialTable) -> xr.Dataset:
    return model_dataset(table, INNER_AXES, attributes).assign_coords(step=list(record_steps))
