"""Runs jaxsem's own trial, which draws a model, perturbs it, embeds it, and scores its analogies."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from ..core.arrays import Readable, full_precision, matmul, quotient
from ..core.choices import RunLength, Target
from ..core.options import built, options_of, parse_options, show_options
from ..core.parsing import positive
from ..core.types import Embedding, Questions, Scores, Spectrum, sort_key
from ..errors import JaxsemError, require
from ..linalg.targets import from_log_ratio
from ..models.base import Model, attributes_of_families
from ..montecarlo.outputs import output_array
from ..montecarlo.programs import abstract_key
from ..montecarlo.user_code import UserCall, UserFunction
from ..scoring.scorer import score_on
from . import noiseless
from .ensemble import Ensemble, Precision, refuse_two_models, traceable
from .sample import SOLVED, SYMMETRIC, Perturbations, Sample, draw_sample, parameters_of, static_floats_of
from .shapes import ModelShapes, ShapeFinder
from .solving import BANDED, Plan, Scoring, plan_of
from .user_calls import user_calls_of

Measure = Callable[..., Mapping[str, ArrayLike]]


class Trial(Readable):
    """Holds all of one trial. `rebuild_trial` and `AnalogyTrial.run` return it, and a `measure` gets it.

    Attributes:
        model: The model of this realization.
        words: The words that were kept, as indices into the model.
        log_ratio: log M of those words, after all perturbations.
        target: The matrix that was embedded. The solver "banded" forms no matrix, and leaves both this and
            `log_ratio` None.
        spectrum: The target's leading eigenpairs.
        embedding: The word vectors that they give.
        questions: The questions that were asked.
        scores: How many of them were answered rightly. It is NaN at a K where round-off would decide that.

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


@show_options
class AnalogyTrial(Readable):
    """Runs the trial of `sweep`, as a function of a key. It works under `jit`, `vmap` and `grad`.

    Give it to `monte_carlo`, or call it within a trial of your own. A key there gives the same draws as the
    same realization of a sweep. It computes in float64 under `jax.enable_x64`, which `pairs` needs, and so
    does a trial with little or no noise: its accuracy is NaN at a K that float32 cannot decide. Given this
    trial itself, `monte_carlo` takes float64 where it is needed.

    Its fields hold the options as leaves for `eqx.tree_at`. `ensemble` has those of the model, such as
    `strengths`. `perturbations` has `noise` and the other changes to the model, and `scoring` has the rest.
    Values that are traced, such as the floats of a grid, cannot be checked.

    Args:
        measure: A function `Trial` → dict of arrays, which become variables of the result. If it also has a
            parameter named key, that gets a random key of its own.
        temperature: Makes the accuracies smooth, as it does for `score`, so that they have a gradient.

    Examples:
        >>> import jax, jaxsem
        >>> trial = jaxsem.AnalogyTrial(attributes=3, dims="1..3")
        >>> trial(jax.random.key(0))["accuracy"].tolist()
        [0.25, 0.5, 1.0]
        >>> jaxsem.monte_carlo(trial, {"noise": [0.1, 1.0]}, realizations=5).accuracy.shape
        (2, 5, 3)
    """

    ensemble: Ensemble
    perturbations: Perturbations
    scoring: Scoring
    measure: Measure | None = None
    temperature: Annotated[ArrayLike | None, traceable(positive)] = None
    # A user's trial has none until it is called, since a grid or the caller's precision may yet change it.
    _plan: Plan | None = eqx.field(default=None, repr=False)
    # A sweep's tables and turning points are defined on counts of right answers.
    unshared_options: ClassVar[tuple[str, ...]] = ("temperature",)

    def __init__(self, **options: object) -> None:
        values = parse_options(AnalogyTrial, options)
        self.ensemble = built(Ensemble, values)
        self.perturbations = built(Perturbations, values)
        self.scoring = built(Scoring, values)
        self.measure = measure if callable(measure := values["measure"]) else None
        self.temperature = (
            temperature if isinstance(temperature := values["temperature"], float | Array) else None
        )
        self._plan = None
        refuse_two_models(self.ensemble, options.get("model") is not None)
        for name, reason in (
            self.ensemble.unused_options()
            | self.perturbations.unused_options()
            | self.scoring.unused_options()
        ).items():
            options_of(AnalogyTrial)[name].require_default(values[name], reason)
        self.ensemble.check()
        self.scoring.check(self.ensemble, self.perturbations)

    def __call__(self, key: Array, **changes: object) -> dict[str, Array]:
        """Return the `accuracy`, `attribute_accuracy`, `eigenvalues` and `answered` that a sweep keeps.

        `changes` replace options for this call, so `monte_carlo` can make an axis of any. All outputs are NaN
        if the eigensolver failed, or if your own functions gave a log M that is not symmetric.
        """
        trial = self.changed(changes)._planned_for_caller()
        solution = trial.solve(key, 0)
        return {
            name: jnp.where(solution.is_sound, value, jnp.nan)
            for name, value in trial._outputs(solution).items()
        }

    def run(self, key: Array, noise_seed: ArrayLike = 0) -> Trial:
        """Return the whole `Trial`. Each `noise_seed` perturbs the key's model in another way."""
        solution = self.changed({})._planned_for_caller().solve(key, noise_seed)
        return replace(solution.trial, spectrum=replace(solution.trial.spectrum, valid=solution.is_sound))

    def changed(self, changes: Mapping[str, object]) -> "AnalogyTrial":
        """Return it with other options. All are checked anew, since `eqx.tree_at` checks nothing."""
        parts = (self.ensemble, self.ensemble.parameters, self.perturbations, self.scoring)
        held = {name: value for part in parts for name, value in vars(part).items() if name != "parameters"}
        if held["model"] == "binary":
            del held["model"]  # The default gives way to factors.
        with jax.ensure_compile_time_eval():
            return AnalogyTrial(
                **{**held, "measure": self.measure, "temperature": self.temperature, **changes}
            )

    def shapes(self, finder: ShapeFinder, dtype: Precision) -> ModelShapes:
        """Return the shapes of its models."""
        return finder.find(self.ensemble, self.perturbations, dtype, self.scoring.solver in ("auto", BANDED))

    def planned(
        self,
        shapes: ModelShapes,
        dtype: Precision | None,
        targets: tuple[Target, ...],
        axes: tuple[str, ...] = (),
    ) -> "AnalogyTrial":
        """Return it with its solver and precision chosen, and its values in forms that can be traced.

        The pairs become a float, the pruned attribute an array, and the target its index among those of the
        plan. So the points of a study that differ in these share a program.

        Args:
            dtype: None takes the precision that it needs.
            targets: all those of its study.
            axes: the axes of its study.
        """
        plan = plan_of(self.ensemble, self.perturbations, self.scoring, shapes, dtype, targets)
        target = np.int32(plan.targets.index(self.scoring.target))
        scoring = eqx.tree_at(lambda scoring: scoring.target, self.scoring, target)
        perturbations = self.perturbations.with_traceable_counts()
        return assembled(
            self.ensemble, perturbations, scoring, self.measure, self.temperature, replace(plan, axes=axes)
        )

    def _planned_for_caller(self) -> "AnalogyTrial":
        dtype = np.float64 if jnp.result_type(float) == np.float64 else np.float32
        # A user's functions are checked on concrete values, also where this call is being traced.
        with jax.ensure_compile_time_eval() if self.ensemble.has_user_code else nullcontext():
            shapes = self.shapes(ShapeFinder(), dtype)
        return self.planned(shapes, dtype, (self.scoring.target,))

    @property
    def plan(self) -> Plan:
        """Return what `planned` has chosen."""
        if self._plan is None:
            raise JaxsemError("A trial has a plan only within a study.")
        return self._plan

    @property
    def x64(self) -> bool:
        """Return whether it runs under `jax.enable_x64`."""
        return self.plan.dtype is np.float64 or self.perturbations.pairs is not None

    @property
    def static_floats(self) -> set[str]:
        """Return the names of the floats that set a shape, or that leave a step out by being 0."""
        names = static_floats_of(self.ensemble, self.perturbations)
        return names if self.scoring.epsilon else names | {"epsilon"}

    def user_calls(self) -> dict[str, UserCall]:
        """Return a call of each of the user's functions, keyed by its option."""
        calls = user_calls_of(self.ensemble, self.perturbations, self.plan.shapes, self.plan.dtype)
        if self.measure is not None:
            solution = eqx.filter_eval_shape(AnalogyTrial.solve, self, abstract_key(), 0, "tiny")
            calls["measure"] = UserCall(_measured, (self.measure, solution.trial, solution.next_key))
        return calls

    def record(self, key: Array, noise_seed: ArrayLike, run_length: RunLength) -> dict[str, ArrayLike]:
        """Return all that a study keeps of the trial: its outputs, its model's parameters and its checks."""
        solution = self.solve(key, noise_seed, run_length)
        return {
            **self._outputs(solution),
            **parameters_of(solution.trial.model, self.plan.axes),
            **solution.checks,
        }

    def _outputs(self, solution: "Solution") -> dict[str, ArrayLike]:
        outputs: dict[str, ArrayLike] = {**outputs_of(solution.trial)}
        if self.measure is not None:
            for name, value in _measured(self.measure, solution.trial, solution.next_key).items():
                is_free = str(name).isidentifier() and name not in (*outputs, *self.plan.axes)
                require(is_free, f"measure cannot use the name {name!r}.")
                outputs[name] = value
        return outputs

    @full_precision()
    def solve(self, key: Array, noise_seed: ArrayLike, run_length: RunLength = "long") -> "Solution":
        """Draw, embed and score by the plan."""
        plan = self.plan
        epsilon = self.scoring.epsilon
        target = jnp.asarray(self.scoring.target)
        # The target only decides the slope of drawn pairs, and a trial that is differentiated has just one.
        sample = draw_sample(
            self.ensemble,
            self.perturbations,
            plan.dtype,
            key,
            noise_seed,
            plan.by_symmetry,
            plan.targets[0],
            epsilon,
        )
        branches = [partial(from_log_ratio, name, epsilon=epsilon) for name in plan.targets]
        matrix = jax.lax.switch(target, branches, sample.log_ratio)

        k = plan.dims[-1]
        # Only the next eigenvalue shows whether the last dimension cuts a band.
        has_next = k < plan.most_pairs and plan.may_be_noiseless
        solved = plan.spectrum(sample, matrix, target, self.perturbations.noise, k + has_next)
        spectrum = Spectrum(
            solved.values[:k], solved.vectors[:, :k], solved.residuals[:k], solved.valid, solved.order
        )
        embedding = spectrum.embedding()
        scores = self._scores(sample, solved, embedding, run_length)

        has_matrix = plan.solver != BANDED
        trial = Trial(
            model=sample.model,
            words=jnp.arange(plan.shapes.size) if sample.words is None else sample.words,
            log_ratio=sample.log_ratio if has_matrix else None,
            target=matrix if has_matrix else None,
            spectrum=spectrum,
            embedding=embedding,
            questions=sample.questions,
            scores=scores,
        )
        is_symmetric = sample.is_symmetric if plan.needs_matrix else jnp.array(True)
        return Solution(trial, {SYMMETRIC: is_symmetric, SOLVED: solved.valid}, sample.next_key)

    def _scores(
        self, sample: Sample, solved: Spectrum, embedding: Embedding, run_length: RunLength
    ) -> Scores:
        """Return the scores, with NaN at each K where round-off would decide them."""
        plan = self.plan
        protocol = self.scoring.protocol
        has_ties = self.temperature is None
        vectors = embedding.vectors.astype(plan.scoring_dtype if has_ties else plan.dtype)
        scores = score_on(
            jax.default_backend(),
            vectors,
            sample.questions,
            plan.dims,
            protocol,
            echoes=False,
            run_length=run_length,
            temperature=self.temperature,
            drops_tolerance=plan.resolution.drops_tolerance(self.perturbations),
        )
        is_unknown = plan.resolution.is_too_faint(self.perturbations, vectors.dtype) & has_ties
        if plan.may_be_noiseless:
            # The closed form of M multiplies the eigenvalues of its factors. A binary one's cannot be equal.
            is_binary = self.ensemble.model == "binary" and not self.ensemble.factors
            of_products = 0 if plan.needs_matrix else 1 if is_binary else 0.5
            own_shares = jnp.array([of_products * (name == "ratio") for name in plan.targets], vectors.dtype)
            weights = sort_key(solved.values, plan.order).astype(vectors.dtype)
            own_share = own_shares[jnp.asarray(self.scoring.target)]
            is_open = noiseless.cuts_band(weights, own_share)[: plan.dims[-1]]
            if has_ties and protocol == "nearest" and not plan.has_exact_ties:
                is_open |= noiseless.has_false_ties(jax.lax.stop_gradient(vectors), sample.questions)
            is_unknown |= is_open[np.array(plan.dims) - 1] & (jnp.asarray(self.perturbations.noise) == 0)
        return replace(scores, correct=jnp.where(is_unknown[:, None], jnp.nan, scores.correct))


class Solution(NamedTuple):
    """Holds a trial, the checks that say whether it can be trusted, and a key for what comes after."""

    trial: Trial
    checks: dict[str, Array]
    next_key: Array

    @property
    def is_sound(self) -> Array:
        return self.checks[SOLVED] & self.checks[SYMMETRIC]


def assembled(
    ensemble: Ensemble,
    perturbations: Perturbations,
    scoring: Scoring,
    measure: Measure | None,
    temperature: ArrayLike | None = None,
    plan: Plan | None = None,
) -> AnalogyTrial:
    """Return the trial that has these parts, which are parsed already. Its constructor takes keywords."""
    trial = object.__new__(AnalogyTrial)
    vars(trial).update(
        ensemble=ensemble,
        perturbations=perturbations,
        scoring=scoring,
        measure=measure,
        temperature=temperature,
        _plan=plan,
    )
    return trial


def _wants_key(measure: Measure) -> bool:
    """Return whether a measure has a further parameter, named key, without a default."""
    function = measure.function if isinstance(measure, UserFunction) else measure
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return any(parameter.name == "key" and parameter.default is parameter.empty for parameter in parameters)


@full_precision()
def _measured(measure: Measure, trial: Trial, key: Array) -> dict[str, ArrayLike]:
    try:
        measured = measure(trial, key=key) if _wants_key(measure) else measure(trial)
    except (AttributeError, TypeError, ValueError) as error:
        if trial.target is None and "None" in str(error):
            raise JaxsemError(
                "The solver banded draws no matrix, so measure cannot use trial.target or "
                f"trial.log_ratio. It failed with: {error}"
            ) from error
        raise
    require(isinstance(measured, Mapping), "measure must return a dict of arrays.")
    return {name: output_array(name, value) for name, value in measured.items()}


def outputs_of(trial: Trial) -> dict[str, Array]:
    others = {"eigenvalues": trial.spectrum.values, "answered": trial.scores.answered.sum()}
    return accuracies_of(trial.scores, trial.model) | others


@full_precision()
def accuracies_of(scores: Scores, model: Model | None) -> dict[str, Array]:
    """Return the accuracy over all questions, and for each attribute if the model knows their questions."""
    outputs = {"accuracy": scores.accuracy}
    if model is not None and (involved := attributes_of_families(model)) is not None:
        attributes = np.arange(model.attributes(jnp.arange(1)).shape[-1])
        require(len(involved) == len(scores.answered), "family_attributes must have a row for each family.")
        members = (jnp.asarray(involved)[..., None] == attributes[None, None]).any(1)
        counts = (scores.correct, scores.answered[None].astype(scores.correct.dtype))
        correct, answered = (matmul(count, members.astype(count.dtype)) for count in counts)
        outputs["attribute_accuracy"] = quotient(correct, answered)
    return outputs
