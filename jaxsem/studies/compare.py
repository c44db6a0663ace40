"""Do embeddings learned by gradient descent match the closed form?"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Annotated, Literal, cast

import equinox as eqx
import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike

from ..core.choices import TEXT_EPSILON, ProtocolName, Target
from ..core.options import Call, Idle, Record, as_record, built, options_of
from ..core.parsing import Count, Dims, Fraction, NotNegative, Positive, Seed, as_keyword, dimensions_up_to
from ..core.types import Questions, Spectrum
from ..errors import require
from ..linalg.eigen import eigenpairs
from ..linalg.targets import build_target
from ..montecarlo.programs import Point, Traits, one_of_each
from ..montecarlo.table import Table
from ..scoring.word_questions import read_questions
from ..simulation.ensemble import Ensemble, Precision, as_arrays
from ..simulation.outline import Outline
from ..simulation.own_code import fingerprint, own_calls, with_traced_parameters
from ..simulation.sample import CHECKS, SYMMETRIC, Perturbations, Perturbed, draw_sample, parameters_of
from ..simulation.solving import OneTarget, Scoring, has_exact_ties
from ..simulation.vary import PRIOR_PARTS, TRIAL_SCALARS, OptionGrid, Vary
from ..text.counts import Counts
from ..text.rules import Rules
from ..training.objectives import L2, Objective
from ..training.trainer import INIT_SCALE, WHOLE_TABLE_WORDS, default_rate, recorded_steps
from .command import command, describe
from .fits import Fit, Pace, disagreement
from .inputs import USUAL_DIM, Asked, Protocol, asked_of, seen_counts
from .methods import TRAINING_VERSION, Descent, Schedule
from .monte_carlo import Running, run_study
from .study import NoiseSeeds, Study
from .sweep import REMEDY

# All points share the axes of steps and of dimensions, whose default follows the number of attributes.
SCALARS = (
    *("method", "smoothing", *(name for name in options_of(Descent) if name != "steps")),
    *(name for name in TRIAL_SCALARS if name != "attributes"),
)
MODEL_OPTIONS = (*options_of(Ensemble), *options_of(Perturbations), "noise_seeds")
INNER_AXES: dict[str, tuple[str, ...]] = {
    "subspace_angles": ("rank",),
    "singular_values_course": ("step", "rank"),
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}
# However small the model, a step takes as long as this many operations.
STEP_WORK = 2e6
# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16
CorpusOrModel = Annotated[
    object, "A counts file or a corpus. Without it, a model is studied. In Python, it may be `Counts`."
]
OpenProtocol = Annotated[
    ProtocolName | None, Protocol.__metadata__[0] + " Default: nearest for a model, cosadd for text."  # type: ignore[attr-defined]
]


def check_subject(source: object, call: Call) -> None:
    """Of a command that studies either a corpus or a model. The options of the other are refused."""
    require(
        not hasattr(source, "all_questions"),
        "A model is not given as the source. Pass model=lambda key, strengths: your_model.",
    )
    call.values["protocol"] = call.values["protocol"] or ("nearest" if source is None else "cosadd")
    if source is None:
        call.refuse(options_of(Rules), "applies to text. Give a corpus.")
        call.set_idle({"questions": "on a model, which has its own"})
        return
    for name in [*call.given, *map(as_keyword, cast(Record, call.values.get("vary") or {}))]:
        require(name not in (*MODEL_OPTIONS, *PRIOR_PARTS), f"{name} applies to a model, not to text.")
    call.options = {name: option for name, option in call.options.items() if name not in MODEL_OPTIONS}


class Drawn(eqx.Module):
    """Gives a fit the draws of a model."""

    ensemble: Ensemble
    damage: Perturbations
    outline: Outline = eqx.field(static=True)
    dtype: Precision
    target: Target
    epsilon: float
    has_exact_ties: bool
    varied: tuple[str, ...]

    def __call__(self, fit: Fit, pace: Pace, key: Array, noise_seed: ArrayLike) -> dict[str, Array]:
        sample = draw_sample(self.ensemble, self.damage, self.dtype, key, noise_seed)
        source = Perturbed(sample.log_ratio, sample.log_weights)
        spectrum = eigenpairs(build_target(source, self.target, self.epsilon), solver="eigh")
        record = fit(source, spectrum, sample.questions, sample.key, pace, self.has_exact_ties)
        return record | parameters_of(sample.model, self.varied) | {SYMMETRIC: sample.is_symmetric}


class FitTrial(eqx.Module):
    """A fit to a `subject` of up to `size` words."""

    subject: Callable[[Fit, Pace, Array, ArrayLike], dict[str, Array]]
    fit: Fit
    pace: Pace
    size: int
    x64: bool

    def __call__(self, key: Array, noise_seed: ArrayLike, is_brief: bool) -> dict[str, Array]:
        return self.subject(self.fit, self.pace, key, noise_seed)

    def traits(self) -> Traits:
        size, dim = self.size, self.fit.dim
        return Traits(
            8 * (12 * size**2 + 60 * size * dim),
            self.fit.steps * (STEP_WORK + 20.0 * size**2 * dim),
            self.x64,
            REMEDY,
            on_host=not isinstance(self.subject, Drawn),
            checks=CHECKS,
            disagreement=disagreement,
            revised=("spectral_accuracy",),
        )


def _drawn(grid: OptionGrid, ensembles: list[Ensemble], dtype: Precision) -> list[Drawn]:
    subjects, varied = [], tuple(name for name in grid.varied if name in (*TRIAL_SCALARS, *grid.takers))
    for (_, values), ensemble, outline in zip(grid.points, ensembles, grid.outlines(dtype), strict=True):
        require(
            outline.kept <= WHOLE_TABLE_WORDS,
            f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {outline.kept:,}. "
            "Lower --attributes or --keep.",
        )
        damage, target = (
            built(Perturbations, values),
            cast(tuple[Target, float], (values["target"], values["epsilon"])),
        )
        is_exact = has_exact_ties(ensemble, damage, outline)
        subjects.append(
            Drawn(
                ensemble.traced(dtype, grid.varies_prior),
                damage.traced(dtype),
                outline,
                dtype,
                *target,
                is_exact,
                varied,
            )
        )
    return subjects


def _counted(
    grid: OptionGrid, counts: Counts, questions: Questions, most_dims: int, x64: bool
) -> list[Callable[[Fit, Pace, Array, ArrayLike], dict[str, Array]]]:
    @cache
    def spectrum(target: Target, epsilon: float) -> Spectrum:
        pairs = min(most_dims + BAND_MARGIN, counts.size)
        return eigenpairs(build_target(counts, target, epsilon), pairs, tolerance=1e-8 if x64 else 1e-4)

    def subject(values: Record, fit: Fit, pace: Pace, key: Array, _: ArrayLike) -> dict[str, Array]:
        seed, realization = jax.random.key_data(key).tolist()
        start = jax.random.fold_in(jax.random.key(seed), realization)
        return fit(counts, spectrum(values["target"], values["epsilon"]), questions, start, pace)

    return [partial(subject, values) for _, values in grid.points]


@command
def compare(
    source: CorpusOrModel = None,
    questions: Asked = "google",
    *,
    method: tuple[Literal["l2", "sgns", "glove"], ...] = ("l2",),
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

    A model's options take one value each. `vary` makes an axis of one of them, or of an option of the
    training. Learning rates and initial scales share one compiled program.

    Args:
        method: The objectives to train: any of l2, sgns and glove.
        dims: The dimensions K of the vectors to train. Default: one for each attribute, L − 1 for a factor of
            L levels, or 100 for text.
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
        own keyword of that name.

    Examples:
        >>> import jaxsem
        >>> result = jaxsem.compare(strengths=[0.9, 0.5], optimizer="sgd", realizations=2)
        >>> result.matches.values.ravel().tolist()
        [1.0, 1.0]
    """
    check_subject(source, call)
    is_text = source is not None
    x64, realizations = not is_text if float64 is None else float64, realizations or (1 if is_text else 50)
    # In float32, a loss resolves no smaller error.
    tolerance, dtype = tolerance or (1e-4 if x64 else 1e-2), np.float64 if x64 else np.float32
    call.values |= {"float64": x64, "realizations": realizations, "tolerance": tolerance}
    call.values["epsilon"] = TEXT_EPSILON * is_text if epsilon is None else epsilon
    grid = OptionGrid(call, SCALARS, ["method"])
    grid.set_idle([_idle(values, is_text, running) for _, values in grid.points])
    running.saving.check()

    if is_text:
        worded, dims, ensembles = read_questions(questions), dims or (USUAL_DIM,), []
        counts = seen_counts(source, rules, call, running.saving.progress, dims[-1])
        (worded, found), size, attributes = asked_of(counts, worded), counts.size, 0
        dims = dimensions_up_to(dims, size)
        subjects = _counted(grid, counts, worded.encode(counts.words), dims[-1], x64)
    else:
        drawn = _drawn(grid, ensembles := grid.checked_ensembles(), dtype)
        subjects, found, sizes = list(drawn), Record(), [each.outline.kept for each in drawn]
        size, attributes = max(sizes), max(each.outline.attributes for each in drawn)
        dims = dimensions_up_to(dims or (ensembles[0].usual_dim,), min(sizes))

    objectives = [_objective(values, is_text) for _, values in grid.points]
    schedules = [
        built(Descent, values).schedule(objective, size)
        for (_, values), objective in zip(grid.points, objectives, strict=True)
    ]
    points, steps = [], max(each["steps"] for each in schedules)
    needs_x64 = x64 or bool(perturbations.pairs) or "pairs" in grid.varied
    for (at, values), subject, objective, chosen in zip(
        grid.points, subjects, objectives, schedules, strict=True
    ):
        pace = as_arrays(Pace(chosen["learning_rate"], chosen["init_scale"]), dtype)
        for dim in dims:
            fit = Fit(
                objective, dim, cast(ProtocolName, values["protocol"]), tolerance, chosen["optimizer"], steps
            )
            points.append(
                Point(at | {"dim": dim}, FitTrial(subject, fit, pace, size, needs_x64), TRAINING_VERSION)
            )
    with jax.enable_x64(needs_x64):
        points = with_traced_parameters(points, grid.takers, dtype)
        models = (
            [] if is_text else [cast(Drawn, cast(FitTrial, each).subject) for each in one_of_each(points)]
        )
        found |= fingerprint(own_calls(each.ensemble, each.damage, each.outline, dtype) for each in models)

    used, implied = _training_record([str(at["method"]) for at, _ in grid.points], schedules, size)
    found = grid.record(grid.settle(ensembles)) | found | used | {"dims": dims, "steps": steps}
    found["target"] = None if "target" in grid.varied else target
    # Version 1 recorded all options of a sweep.
    retired = {"training_version", *options_of(Study)} - call.options.keys()
    table = Table(grid.axes | {"dim": dims}, realizations, noise_seeds, dtype, parameter_axes=grid.model_axes)
    marks = recorded_steps(steps)
    if is_text:  # Its fits are not traced beforehand, so the largest of their shapes would not be known.
        table.reserve("subspace_angles", (dims[-1],))
        table.reserve("singular_values_course", (len(marks), dims[-1]))

    def as_dataset() -> xr.Dataset:
        return table.dataset(INNER_AXES, attributes).assign_coords(step=marks)

    return run_study(describe(call, found, retired, implied=implied), points, table, as_dataset, running)


def _idle(values: Record, is_text: bool, running: Running) -> Idle:
    """At one point of the grid."""
    method, descent = str(values["method"]), built(Descent, values)
    require(
        running.saving.out is None or isinstance(descent.optimizer, str | None),
        "An Optax optimiser cannot be recorded, so its study cannot be saved. Name one, or drop out=.",
    )
    require(descent.optimizer != "cg" or method == "l2", "cg is for the method l2. Use lbfgs for the others.")
    idle = descent.idle(method) | built(Scoring, {"target": values["target"]}).idle()
    idle |= {} if method == "sgns" else {"smoothing": "here: it applies to sgns"}
    if is_text:
        return idle | dict.fromkeys(["memory", "chunk_size"], "on text, whose fits run one at a time")
    return idle | (
        built(Perturbations, values).idle_frequencies(built(Ensemble, values)) if method == "l2" else {}
    )


def _objective(values: Record, is_text: bool) -> Objective:
    method, target, epsilon = cast(
        tuple[str, Target, float], (values["method"], values["target"], values["epsilon"])
    )
    if method == "l2":
        return L2(target, epsilon if target == "pmi" else None)
    return built(Descent, values).objective(method, cast(float, values["smoothing"]), is_text)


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
    return used | {"training_version": TRAINING_VERSION}, {
        "optimizer": by_method(
            "lbfgs" if each == "l2" or size <= WHOLE_TABLE_WORDS else "adam" for each in methods
        ),
        "learning_rate": by_method(
            each["learning_rate"] and default_rate(str(each["optimizer"])) for each in schedules
        ),
        "init_scale": INIT_SCALE,
    }
