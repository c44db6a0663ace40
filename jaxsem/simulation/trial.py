"""One trial of a sweep, from its seeds to its scores."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from ..core.arrays import Readable, full_precision, matmul
from ..core.types import Embedding, Questions, Scores, Spectrum, sort_key
from ..errors import JaxsemError, require
from ..linalg.targets import from_log_ratio
from ..models.base import Model, attributes_of_families
from ..montecarlo.identity import first_difference
from ..scoring.scorer import score_on
from ..system.hosts import Arrays
from . import noiseless
from .options import Measurement
from .plan import StaticPlan, TracedValues
from .sample import SOLVED, SYMMETRIC, draw_sample, is_symmetric, parameters_of, trial_keys

# Questions on a knife's edge may fall either way on another device.
ACCURACY_SLACK = 0.05
SCORES = ("accuracy", "attribute_accuracy")


class Trial(Readable):
    """Everything about one trial of a sweep. `rebuild_trial` returns it, and your `measure` is given it.

    Attributes:
        model: The model of this realization.
        words: The words that were kept, as indices into the model.
        log_ratio: log M of those words, after all perturbations.
        target: The matrix that was embedded. The solver "banded" forms no matrix, and leaves both this and
            `log_ratio` None.
        spectrum: The target's leading eigenpairs.
        embedding: The word vectors that they give.
        questions: The questions that were asked.
        scores: How many of them were answered rightly. Without noise, it is NaN at a K where round-off would
            decide that.

    Examples:
        >>> import jaxsem
        >>> study = jaxsem.Study(strengths=[0.9, 0.6, 0.3], target="pmi", noise=0, dims=3)
        >>> jaxsem.rebuild_trial(study).embedding.vectors.shape
        (8, 3)
    """

    model: Model
    words: Int[Array, " word"]
    log_ratio: Float[Array, "word word"] | None
    target: Float[Array, "word word"] | None
    spectrum: Spectrum
    embedding: Embedding
    questions: Questions
    scores: Scores


@full_precision()
def run_trial(
    plan: StaticPlan, backend: str, traced: TracedValues, realization: ArrayLike, noise_seed: ArrayLike
) -> Trial:
    """Under `jit`, matrices that nothing uses are never formed, as on the closed-form path."""
    sample, k = draw_sample(plan, traced, realization, noise_seed), plan.dims[-1]
    epsilon = traced.epsilon if plan.has_epsilon else 0.0
    branches = [partial(from_log_ratio, name, epsilon=epsilon) for name in plan.targets]
    target = jax.lax.switch(traced.target, branches, sample.log_ratio)
    # Only the next eigenvalue shows whether the last dimension cuts a band.
    has_next = k < plan.solver.most_pairs(plan.kept) and plan.may_be_noiseless
    found = plan.solver.spectrum(plan, traced, sample, target, k + has_next)
    spectrum = Spectrum(found.values[:k], found.vectors[:, :k], found.residuals[:k], found.valid, found.order)
    embedding = spectrum.embedding()
    scores = _scores(plan, backend, traced, found.values, embedding.vectors, sample.questions)
    words = jnp.arange(plan.size) if sample.words is None else sample.words
    log_ratio, embedded = (None, None) if plan.solver.draws_noise else (sample.log_ratio, target)
    return Trial(sample.model, words, log_ratio, embedded, spectrum, embedding, sample.questions, scores)


def _scores(
    plan: StaticPlan, backend: str, traced: TracedValues, values: Array, vectors: Array, questions: Questions
) -> Scores:
    if plan.solver.is_iterative:  # Its error would break the ties of float64.
        vectors = vectors.astype(jnp.float32)
    scores = score_on(backend, vectors, questions, plan.dims, plan.protocol, False, is_brief=plan.is_brief)
    if not plan.may_be_noiseless:
        return scores
    # The closed form of M multiplies the eigenvalues of its factors. Those of a binary one cannot be equal.
    of_products = 0 if plan.solver.needs_matrix else 1 if plan.ensemble.model == "binary" else 0.5
    own_shares = jnp.array([of_products * (name == "ratio") for name in plan.targets], values.dtype)
    is_open = noiseless.cuts_band(sort_key(values, plan.order), own_shares[traced.target])[: plan.dims[-1]]
    if plan.protocol == "nearest" and not plan.has_exact_ties:
        is_open |= noiseless.has_false_ties(vectors, questions)
    is_open = is_open[np.array(plan.dims) - 1] & (jnp.asarray(traced.noise) == 0)
    return replace(scores, correct=jnp.where(is_open[:, None], jnp.nan, scores.correct))


def wants_key(measure: Measurement) -> bool:
    """A measure asks for one with a second parameter, named key, that has no default."""
    parameters = list(inspect.signature(measure).parameters.values())[1:]
    return any(each.name == "key" and each.default is each.empty for each in parameters)


@full_precision()
def measured_by(measure: Measurement, trial: Trial, key: Array | None = None) -> Mapping[str, ArrayLike]:
    try:
        return measure(trial, key=key) if wants_key(measure) else measure(trial)
    except (AttributeError, TypeError, ValueError) as error:
        if trial.target is None and "None" in str(error):
            raise JaxsemError(
                "The solver banded draws no matrix, so measure cannot use trial.target or trial.log_ratio. "
                f"It failed with: {error}"
            ) from error
        raise


def record_trial(
    plan: StaticPlan, backend: str, traced: TracedValues, realization: ArrayLike, noise_seed: ArrayLike
) -> dict[str, Array]:
    """What a sweep keeps of a trial."""
    trial = run_trial(plan, backend, traced, realization, noise_seed)
    scores = trial.scores
    record = {
        "accuracy": scores.accuracy,
        "eigenvalues": trial.spectrum.values,
        "answered": scores.answered.sum(),
    }
    if (involved := attributes_of_families(trial.model)) is not None:
        attributes = np.arange(trial.model.attributes(jnp.arange(1)).shape[-1])
        require(len(involved) == len(scores.answered), "family_attributes must have a row for each family.")
        members = (jnp.asarray(involved)[..., None] == attributes[None, None]).any(1).astype(jnp.float32)
        record["attribute_accuracy"] = matmul(scores.correct, members) / matmul(
            scores.answered[None], members
        )
    measure = plan.given(traced).measure
    measured = (
        measured_by(measure, trial, trial_keys(traced.seed, realization, noise_seed)[-1]) if measure else {}
    )
    require(isinstance(measured, Mapping), "measure must return a dict of arrays.")
    for name, value in measured.items():
        is_free = name not in (*record, *plan.varied)
        require(str(name).isidentifier() and is_free, f"measure cannot use the name {name!r}.")
        require(not jnp.iscomplexobj(value), f"measure must return real numbers; {name} is complex.")
        record[name] = jnp.asarray(value)
    checks = {SYMMETRIC: is_symmetric(plan, trial.log_ratio), SOLVED: trial.spectrum.valid}
    return record | parameters_of(trial.model, plan.varied) | checks


def differing_parameter(stored: Arrays, fresh: Arrays) -> str | None:
    return first_difference(stored, fresh, fresh.keys() - {*SCORES, "eigenvalues"})


def disagreement(stored: Arrays, fresh: Arrays) -> str | None:
    """What shows that two records are not of one trial, if anything does."""
    return first_difference(stored, fresh, fresh.keys() - SCORES) or first_difference(
        stored, fresh, ["accuracy"], ACCURACY_SLACK
    )
