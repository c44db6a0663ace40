"""What `compare` embeds: the draws of a model, or a corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeAlias

import jax
from jaxtyping import Array, ArrayLike, PyTree

from ...core.choices import Target
from ...core.options import Record
from ...core.parsing import dimensions_up_to
from ...core.types import Spectrum
from ...errors import require
from ...linalg.eigen import eigenpairs
from ...linalg.targets import build_target
from ...scoring.word_questions import read_questions
from ...simulation.plan import StaticPlan, TracedValues
from ...simulation.planning import plan_study
from ...simulation.sample import SYMMETRIC, Perturbed, draw_sample, is_symmetric, parameters_of
from ...simulation.vary import TRAINING_SCALARS
from ...training.trainer import WHOLE_TABLE_WORDS
from ..inputs import as_counts, cased_as
from ..results import text_inputs
from .fit_trial import Fit, Pace
from .options import CompareOptions

# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16
FitRunner: TypeAlias = Callable[[Fit, tuple[PyTree, Pace], ArrayLike, ArrayLike], dict[str, Array]]


@dataclass(frozen=True, eq=False)
class StaticInputs:
    """`trial` gives a `Fit` its inputs. Points that share these and a fit share a program."""

    trial: FitRunner
    x64: bool


@dataclass(frozen=True)
class Subject:
    """`found` is recorded beside the options. `at` gives the static and the traced inputs of a variant."""

    found: Record
    size: int
    dims: tuple[int, ...]
    at: Callable[[Record, CompareOptions], tuple[StaticInputs, TracedValues | None]]
    attributes: int = 0


def _model_trial(
    plan: StaticPlan,
    target: Target,
    epsilon: float,
    fit: Fit,
    traced: tuple[TracedValues, Pace],
    realization: ArrayLike,
    noise_seed: ArrayLike,
) -> dict[str, Array]:
    values, pace = traced
    sample = draw_sample(plan, values, realization, noise_seed)
    source = Perturbed(sample.log_ratio, sample.log_weights)
    spectrum = eigenpairs(build_target(source, target, epsilon), solver="eigh")
    record = fit(source, spectrum, sample.questions, sample.key, pace, plan.has_exact_ties)
    record |= parameters_of(sample.model, plan.varied)
    return record | {SYMMETRIC: is_symmetric(plan, sample.log_ratio)}


def model_subject(options: CompareOptions) -> Subject:
    varied = {name: values for name, values in (options.vary or {}).items() if name not in TRAINING_SCALARS}
    planned = plan_study(options.as_study(vary=varied))
    plans = {id(point.plan): point.plan for point in planned.points}
    sizes = [plan.kept for plan in plans.values()]
    require(
        max(sizes) <= WHOLE_TABLE_WORDS,
        f"compare takes models of up to {WHOLE_TABLE_WORDS:,} words; got {max(sizes):,}. "
        "Lower --attributes or --keep.",
    )
    points = {tuple(point.at[name] for name in varied): point for point in planned.points}

    @cache
    def static(plan: int, target: Target, epsilon: float) -> StaticInputs:
        return StaticInputs(partial(_model_trial, plans[plan], target, epsilon), plans[plan].needs_x64)

    def at(place: Record, variant: CompareOptions) -> tuple[StaticInputs, TracedValues]:
        _, plan, traced = points[tuple(place[name] for name in varied)]
        return static(id(plan), variant.target[0], variant.epsilon), traced

    attributes = max(outline.attributes for outline in planned.outlines)
    dims = dimensions_up_to(options.dims, min(sizes))
    return Subject(planned.findings(), max(sizes), dims, at, attributes)


def text_subject(options: CompareOptions) -> Subject:
    worded = read_questions(options.questions)
    counts = as_counts(options.source, options, options.progress, options.dims[-1])
    worded = cased_as(counts, worded)
    dims, questions = dimensions_up_to(options.dims, counts.size), worded.encode(counts.words)

    @cache
    def static(target: Target, epsilon: float) -> StaticInputs:
        @cache
        def spectrum() -> Spectrum:
            pairs, tolerance = min(dims[-1] + BAND_MARGIN, counts.size), 1e-8 if options.float64 else 1e-4
            return eigenpairs(build_target(counts, target, epsilon), pairs, tolerance=tolerance)

        def trial(
            fit: Fit, traced: tuple[None, Pace], realization: ArrayLike, _: ArrayLike
        ) -> dict[str, Array]:
            key = jax.random.fold_in(jax.random.key(options.seed), realization)
            return fit(counts, spectrum(), questions, key, traced[1])

        return StaticInputs(trial, options.float64)

    return Subject(
        text_inputs(counts, worded),
        counts.size,
        dims,
        lambda _, variant: (static(variant.target[0], variant.epsilon), None),
    )
