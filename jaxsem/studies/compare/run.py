"""Do embeddings learned by gradient descent match the closed form?"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, ArrayLike, PyTree

from ...analogy.question_files import read_questions
from ...core.errors import require
from ...core.options import Record, as_record
from ...core.parsing import dimensions_up_to
from ...core.spectrum import Spectrum
from ...engine.devices import CompiledTrial, use_all_cores
from ...engine.runner import GridPoint, Runner
from ...engine.table import Table
from ...linalg.eigen import eigenpairs
from ...linalg.targets import build_target
from ...system import hosts
from ...training.objectives import L2, SGNS, GloVe, Objective
from ...training.trainer import INIT_SCALE, WHOLE_TABLE_WORDS, default_optimizer, default_rate, recorded_steps
from ..command import takes
from ..inputs import as_counts
from ..methods import COUNTING, TEXT_SUBSAMPLE, Schedule, schedule
from ..results import check_writable, describe, destination, text_inputs
from ..simulation.options import SWEEP_ONLY
from ..simulation.plan import TracedValues
from ..simulation.planning import REMEDY, labelled, plan_study
from ..simulation.sample import SYMMETRIC, Perturbed, draw_sample, is_symmetric, parameters_of
from .fit_trial import FIT_CHECKS, Fit, disagreement
from .options import CompareOptions

INNER_AXES: dict[str, tuple[str, ...]] = {
    "subspace_angles": ("rank",),
    "singular_values_course": ("step", "rank"),
    **{f"{name}_course": ("step",) for name in ("loss", "gram_error", "accuracy")},
}
# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16
# However small the model, a step takes as long as this many operations.
STEP_WORK = 2e6


@dataclass(frozen=True)
class _Subject:
    """What is embedded. `trial` gives a `Fit` its inputs, and `found` is recorded beside the options."""

    found: Record
    size: int
    dims: tuple[int, ...]
    trial: Callable[[Fit, PyTree, ArrayLike, ArrayLike], dict[str, Array]]
    x64: bool
    traced: TracedValues | None = None
    attributes: int = 0


@takes(CompareOptions)
def compare(options: CompareOptions) -> xr.Dataset:
    """Train embeddings from random starts, and measure how near they come to the known optimum.

    `matches` is 1 for a trial within `tolerance`, 0 for one outside it, and NaN where no optimum is known.
    For "l2" it judges `gram_error`, against the nearest spectral optimum. For "sgns" and "glove" it judges
    `product_error`, against shifted PMI and log counts, if the dimension can hold them.

    A model's options take one value each. Select a method with `result.sel({"method": "l2"})`, since xarray
    has its own keyword of that name.
    """
    use_all_cores()
    check_writable(options)
    subject = _model(options) if options.source is None else _text(options)
    size, dims = subject.size, subject.dims
    objectives = {str(method): _objective(method, options) for method in options.method}
    schedules = {method: schedule(options, objective, size) for method, objective in objectives.items()}
    # The methods share one axis of steps.
    steps = max(each["steps"] for each in schedules.values())

    points = []
    for method, dim in itertools.product(objectives, dims):
        fit = Fit(
            objectives[method], dim, options.protocol, options.tolerance, schedules[method] | {"steps": steps}
        )
        program = CompiledTrial(
            partial(subject.trial, fit),
            8 * (12 * size**2 + 60 * size * dim),
            steps * (STEP_WORK + 20.0 * size**2 * dim),
            subject.x64,
            on_host=options.source is not None,
            checks=FIT_CHECKS,
            remedy=REMEDY,
            disagreement=disagreement,
        )
        points.append(GridPoint({"method": method, "dim": dim}, program, subject.traced))
    dtype = np.float64 if options.float64 else np.float32
    table = Table({"method": options.method, "dim": dims}, options.realizations, options.noise_seeds, dtype)
    runner = Runner(points, table, options.memory, options.chunk_size, "Use fewer --realizations or --dims.")
    used, implied = _training_record(schedules, objectives, size)
    study = describe(
        "compare", options, subject.found | used | {"dims": dims, "steps": steps}, implied, SWEEP_ONLY
    )

    with destination(options, study, runner.reproduces) as place:
        marks = recorded_steps(steps)
        table.reserve("subspace_angles", (dims[-1],))
        table.reserve("singular_values_course", (len(marks), dims[-1]))
        runner.run(place.store, options.progress)
        if hosts.rank():
            return place.save(xr.Dataset())
        return place.save(labelled(table, INNER_AXES, subject.attributes).assign_coords(step=marks))


def _objective(method: str, options: CompareOptions) -> Objective:
    if method == "l2":
        return L2(options.target[0], options.epsilon if options.target[0] == "pmi" else None)
    subsample = None if options.source is None else TEXT_SUBSAMPLE
    return SGNS(subsample=subsample, biases=options.bias) if method == "sgns" else GloVe(biases=options.bias)


def _training_record(
    schedules: dict[str, Schedule], objectives: dict[str, Objective], size: int
) -> tuple[Record, Record]:
    """How the fits are trained, and what version 1 of a result meant where it recorded nothing."""

    def by_method(values: Iterable[object]) -> object:
        recorded = list(map(as_record, values))
        return dict(zip(schedules, recorded, strict=True)) if len(set(recorded)) > 1 else recorded[0]

    each = schedules.values()
    used = {
        name: by_method(dict(one)[name] for one in each)
        for name in ("optimizer", "learning_rate", "init_scale")
    }
    return used, {
        "optimizer": by_method(default_optimizer(objective, size) for objective in objectives.values()),
        "learning_rate": by_method(
            one["learning_rate"] and default_rate(str(one["optimizer"])) for one in each
        ),
        "init_scale": INIT_SCALE,
    }


def _model(options: CompareOptions) -> _Subject:
    planned = plan_study(options.as_study())
    _, plan, traced = planned.points[0]
    require(
        plan.kept <= WHOLE_TABLE_WORDS,
        f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {plan.kept:,}. "
        "Lower --attributes or --keep.",
    )

    def trial(
        fit: Fit, traced: TracedValues, realization: ArrayLike, noise_seed: ArrayLike
    ) -> dict[str, Array]:
        sample = draw_sample(plan, traced, realization, noise_seed)
        source = Perturbed(sample.log_ratio, sample.log_weights)
        spectrum = eigenpairs(build_target(source, options.target[0], options.epsilon), solver="eigh")
        record = fit(source, spectrum, sample.questions, sample.key) | parameters_of(sample.model)
        return record | {SYMMETRIC: is_symmetric(plan, sample.log_ratio)}

    attributes = planned.outlines[0].attributes
    return _Subject(planned.findings(), plan.kept, plan.dims, trial, plan.needs_x64, traced, attributes)


def _text(options: CompareOptions) -> _Subject:
    worded = read_questions(options.questions)
    # All methods get the same counts: those that suit the first.
    counts = as_counts(
        options.source, options, options.progress, options.dims[-1], **COUNTING[options.method[0]]
    )
    dims, questions = dimensions_up_to(options.dims, counts.size), worded.encode(counts.words)

    @cache
    def spectrum() -> Spectrum:
        operator = build_target(counts, options.target[0], options.epsilon)
        return eigenpairs(
            operator, min(dims[-1] + BAND_MARGIN, counts.size), tolerance=1e-8 if options.float64 else 1e-4
        )

    def trial(fit: Fit, _traced: None, realization: ArrayLike, _noise_seed: ArrayLike) -> dict[str, Array]:
        return fit(
            counts, spectrum(), questions, jax.random.fold_in(jax.random.key(options.seed), realization)
        )

    return _Subject(text_inputs(counts, worded), counts.size, dims, trial, options.float64)
