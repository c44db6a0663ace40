"""Do embeddings learned by gradient descent match the closed form?"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, cast

import jax
import numpy as np
import xarray as xr

from ..core.options import Call, Idle, Record, as_record, built, options_of
from ..core.parsing import TEXT_EPSILON, Count, Dims, Fraction, NotNegative, Positive, Seed, dimensions_up_to
from ..errors import require
from ..montecarlo.programs import Point, one_of_each, use_all_cores
from ..montecarlo.table import Table
from ..scoring.word_questions import read_questions
from ..simulation.axes import TRIAL_SCALARS
from ..simulation.dataset import model_dataset
from ..simulation.ensemble import Ensemble, Precision, as_arrays
from ..simulation.outline import fingerprint, own_calls, with_traced_parameters
from ..simulation.sample import Perturbations
from ..simulation.solving import OneTarget, Scoring, has_exact_ties
from ..simulation.vary import OptionGrid, Setting, Vary
from ..text.rules import Rules
from ..training.batches import require_batch_fits
from ..training.objectives import L2, Objective
from ..training.trainer import INIT_SCALE, RECORDS, WHOLE_TABLE_WORDS, default_rate, recorded_steps
from .command import Running, command, describe, run_study
from .fits import Drawn, Fit, FitTrial, Pace, Subject, counted
from .inputs import USUAL_DIM, Asked, CorpusOrModel, OpenProtocol, asked_of, check_subject, seen_counts
from .methods import TRAINING_VERSION, Descent, Schedule, budgets_of
from .study import NoiseSeeds, Study

# All points share the axes of steps and of dimensions, whose default follows the number of attributes.
SCALARS = (
    *("method", "smoothing", *(name for name in options_of(Descent) if name != "steps")),
    *(name for name in TRIAL_SCALARS if name != "attributes"),
)
# Under plain descent, a mode is learned within a tenth of its step. These records resolve that.
SGD_RECORDS = 240
# Without these, sgns and glove often end in a local minimum.
SPARE_DIMS = 2
INNER_AXES: dict[str, tuple[str, ...]] = {
    "subspace_angles": ("rank",),
    "attribute_accuracy_course": ("step", "attribute"),
    **dict.fromkeys(["learned_step", "predicted_step"], ("rank",)),
    **{f"{name}_course": ("step", "rank") for name in ("singular_values", "modes", "predicted_modes")},
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}


@command
def compare(
    source: CorpusOrModel = None,
    questions: Asked = "google",
    *,
    method: tuple[Literal["l2", "sgns", "qwem", "glove"], ...] = ("l2",),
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
    descent: Descent,
    ensemble: Ensemble,
    perturbations: Perturbations,
    rules: Rules,
    running: Running,
    call: Call,
) -> xr.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum.

    The method "l2" is judged by `gram_error`, against the spectral embedding. "sgns" and "glove" are judged
    by `product_error`, against the shifted PMI and the log counts, if the dimension is large enough to hold
    those. Their separate word and context vectors are balanced before they are scored, as `train` does it.
    "qwem" is judged by `product_error` too, if the top eigenvectors of M* hold a minimum of its loss.

    Unless you give `steps`, a fit that needs more than the usual number goes on until it matches: "sgns" and
    "glove" on a model for up to 20,000 steps, and "l2" on more than 2,048 words for up to 2,000.

    A model's options take one value each. `vary` makes an axis of one of them, or of an option of the
    training. Learning rates and initial scales share one compiled program.

    Args:
        method: The objectives to train: any of l2, sgns, qwem and glove.
        dims: The dimensions K of the vectors to train. Default: 100 for text. For a model, L − 1 for each
            attribute of L levels, one more for the targets ratio and ppmi, and two more with sgns or glove.
        epsilon: The ε in the target pmi, which is log(M + ε). Default: 0 for a model, 0.01 for text.
        smoothing: sgns draws negative samples in proportion to a word's frequency to this power.
        tolerance: A fit matches its optimum if its relative error is below this. Default: 1e-4, or 1e-2 in
            float32.
        realizations: How many times to draw the model. For text, how many random starts to try. Default: 50,
            or 1 for text.
        float64: Whether to compute in double precision. Default: float64 for a model, float32 for text.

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
    x64, realizations = not is_text if float64 is None else float64, realizations or (1 if is_text else 50)
    # In float32, a loss resolves no smaller error.
    tolerance, dtype = tolerance or (1e-4 if x64 else 1e-2), np.float64 if x64 else np.float32
    call.values |= {"float64": x64, "realizations": realizations, "tolerance": tolerance}
    call.values["epsilon"] = TEXT_EPSILON * is_text if epsilon is None else epsilon
    grid = OptionGrid(call, SCALARS, ["method"])
    grid.set_idle([_idle(each, is_text, running) for each in grid.settings])
    running.saving.check()
    objectives = [_objective(each.values, is_text) for each in grid.settings]
    descents = [built(Descent, each.values) for each in grid.settings]

    if is_text:
        dims = dims or (USUAL_DIM,)
        _check_batches(descents, objectives, 1 if dims == "all" else dims[-1], dtype)
        worded = read_questions(questions)
        counts = seen_counts(source, rules, call, running.saving.progress, dims[-1])
        (worded, found), drawn, sizes = asked_of(counts, worded), [], [counts.size]
    else:
        drawn = _drawn(grid, dtype)
        found = {}
        sizes = [each.outline.kept for each in drawn]
        dims = dims or (min(_usual_dim(grid.settings), *sizes),)
        _check_batches(descents, objectives, dimensions_up_to(dims, min(sizes))[-1], dtype)
    dims, size = dimensions_up_to(dims, min(sizes)), max(sizes)
    subjects: list[Subject] = (
        [counted(counts, worded.encode(counts.words), dims[-1], x64)] * len(grid.settings)
        if is_text
        else [*drawn]
    )

    schedules = [each.schedule(objective, size) for each, objective in zip(descents, objectives, strict=True)]
    budgets = budgets_of(objectives, schedules, size, is_text, descent.steps)
    steps = max(budget.most for budget in budgets)
    if any(budget.stop_from is not None for budget in budgets):
        fixed = [budget.most for budget in budgets if budget.stop_from is None]
        found |= {"runs_to_tolerance": True, "steps_of_other_fits": max(fixed, default=None)}
    points = []
    is_plain = any(each["optimizer"] == "sgd" and not each["batch"] for each in schedules)
    marks = tuple(recorded_steps(steps, SGD_RECORDS if is_plain else RECORDS).tolist())
    needs_x64 = x64 or any(each.damage.pairs for each in grid.settings)
    is_reusable = not (is_text or grid.functions) and isinstance(descent.optimizer, str | None)
    for setting, subject, objective, chosen, budget in zip(
        grid.settings, subjects, objectives, schedules, budgets, strict=True
    ):
        scoring = built(Scoring, setting.values)
        pace = as_arrays(Pace(chosen["learning_rate"], chosen["init_scale"]), dtype)
        target_of, optimizer, batch = (scoring.target, scoring.epsilon), chosen["optimizer"], chosen["batch"]
        for dim in dims:
            fit = Fit(
                objective, *target_of, dim, scoring.protocol, tolerance, optimizer, marks, batch, budget
            )
            trial = FitTrial(subject, fit, pace, size, needs_x64, is_reusable)
            points.append(Point(setting.at | {"dim": dim}, trial, TRAINING_VERSION))
    with jax.enable_x64(needs_x64):
        points = with_traced_parameters(points, grid.takers, dtype)
        models = [cast(Drawn, cast(FitTrial, each).subject) for each in one_of_each(points) if drawn]
        found |= fingerprint(own_calls(each.ensemble, each.damage, each.outline, dtype) for each in models)

    used, implied = _training_record([str(each.at["method"]) for each in grid.settings], schedules, size)
    found |= call.record(grid.whole() | {"target": target, "dims": dims, "steps": steps}) | used
    # Version 1 recorded all options of a sweep.
    retired = {"training_version", *options_of(Study)} - call.options.keys()
    table = Table(grid.axes | {"dim": dims}, realizations, noise_seeds, dtype, parameter_axes=grid.model_axes)
    attributes = max((each.outline.attributes for each in drawn), default=0)
    if is_text:  # Its fits are not traced beforehand, so the largest of their shapes would not be known.
        for name in (name for name, axes in INNER_AXES.items() if "rank" in axes):
            table.reserve(name, (len(marks), dims[-1])[-len(INNER_AXES[name]) :])

    def as_dataset() -> xr.Dataset:
        return model_dataset(table, INNER_AXES, attributes).assign_coords(step=list(marks))

    return run_study(describe(call, found, retired, implied=implied), points, table, as_dataset, running)


def _drawn(grid: OptionGrid, dtype: Precision) -> list[Drawn]:
    subjects, varied = [], tuple(name for name in grid.varied if name in (*TRIAL_SCALARS, *grid.takers))
    for setting, outline in zip(grid.settings, grid.outlines(dtype), strict=True):
        require(
            outline.kept <= WHOLE_TABLE_WORDS,
            f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {outline.kept:,}. "
            "Lower --attributes or --keep.",
        )
        scoring = built(Scoring, setting.values)
        setting.damage.check_target(scoring.target, scoring.epsilon)
        is_exact = has_exact_ties(setting.ensemble, setting.damage, outline) and not _is_noisy(setting)
        subjects.append(Drawn(*grid.traced(setting, dtype), outline, dtype, is_exact, varied))
    return subjects


def _is_noisy(setting: Setting) -> bool:
    """Return whether random errors in log M part the words that would tie, however slightly."""
    return bool(setting.damage.noise or setting.damage.pairs)


def _usual_dim(settings: list[Setting]) -> int:
    """Return a dimension that holds the attributes at every point, and leaves the fits room to turn."""
    needed = max(each.ensemble.usual_dim(built(Scoring, each.values).target) for each in settings)
    may_be_trapped = any(each.at["method"] in ("sgns", "glove") for each in settings)
    return needed + SPARE_DIMS if may_be_trapped else needed


def _check_batches(descents: list[Descent], objectives: list[Objective], dim: int, dtype: Precision) -> None:
    """Refuse a batch that cannot fit now, rather than after the counting and the solving."""
    for descent, objective in zip(descents, objectives, strict=True):
        if descent.batch:
            require_batch_fits(objective, descent.batch, dim, dtype)


def _idle(setting: Setting, is_text: bool, running: Running) -> Idle:
    method, descent = str(setting.at["method"]), built(Descent, setting.values)
    require(
        running.saving.out is None or isinstance(descent.optimizer, str | None),
        "An Optax optimiser cannot be recorded, so its study cannot be saved. Name one, or drop out=.",
    )
    require(descent.optimizer != "cg" or method == "l2", "cg is for the method l2. Use lbfgs for the others.")
    idle = descent.idle(method) | built(Scoring, setting.values).idle()
    idle |= {} if method == "sgns" else {"smoothing": "here: it applies to sgns"}
    if is_text:
        return idle | dict.fromkeys(["memory", "chunk_size"], "on text, whose fits run one at a time")
    return idle | (setting.damage.idle_frequencies(setting.ensemble) if method == "l2" else {})


def _objective(values: Record, is_text: bool) -> Objective:
    if values["method"] != "l2":
        return built(Descent, values).objective(
            str(values["method"]), cast(float, values["smoothing"]), is_text
        )
    scoring = built(Scoring, values)
    return L2(scoring.target, scoring.epsilon if scoring.target == "pmi" else None)


def _training_record(methods: list[str], schedules: list[Schedule], size: int) -> tuple[Record, Record]:
    """How the fits at the points are trained, and what earlier releases did where they recorded nothing."""

    def by_method(values: Iterable[object]) -> object:
        """None stands for a value that changes along the varied axes."""
        found = defaultdict(set)
        for method, value in zip(methods, values, strict=True):
            found[method].add(as_record(value))
        each = {method: own.pop() if len(own) == 1 else None for method, own in found.items()}
        return each if len(set(each.values())) > 1 else next(iter(each.values()))

    names = "optimizer", "learning_rate", "init_scale"
    used = {name: by_method(cast(Record, each)[name] for each in schedules) for name in names}
    optimizers = ("lbfgs" if method == "l2" or size <= WHOLE_TABLE_WORDS else "adam" for method in methods)
    rates = (each["learning_rate"] and default_rate(str(each["optimizer"])) for each in schedules)
    implied = {
        "optimizer": by_method(optimizers),
        "learning_rate": by_method(rates),
        "init_scale": INIT_SCALE,
    }
    return used | {"training_version": TRAINING_VERSION}, implied
