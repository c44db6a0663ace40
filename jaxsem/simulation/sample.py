"""A trial's random inputs: its model, its words, its perturbed log M and its questions."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ..core.arrays import full_precision
from ..core.cooccurrence import Words, word_indices
from ..core.types import Questions
from ..errors import require
from ..models import perturb
from ..models.attribute import AttributeModel, representative_questions
from ..models.base import Model, log_pair_weights
from ..models.vocabulary import innermost
from ..montecarlo.table import PARAMETER
from .ensemble import realization_key
from .plan import PRUNED_BY_STRENGTH, UNSOLVED, Sample, StaticPlan, TracedValues

SYMMETRIC = "check:symmetric"
SOLVED = "check:solved"
CHECKS = {
    SYMMETRIC: "your model or perturbation gave a log M that is not symmetric.",
    SOLVED: UNSOLVED,
}


@dataclass(frozen=True)
class Perturbed:
    """A sample as co-occurrences: P(i,j) is proportional to w(i) w(j) M(i,j), with the perturbed M."""

    log_ratios: Array
    log_weights: Array

    @property
    def size(self) -> int:
        return len(self.log_ratios)

    @property
    def marginals(self) -> Array:
        return self.joint().sum(1)

    def joint(self, rows: Words = None, columns: Words = None) -> Array:
        logits = self.log_ratios + self.log_weights[:, None] + self.log_weights[None]
        return self._block(jax.nn.softmax(logits, axis=None), rows, columns)

    def log_ratio(self, rows: Words = None, columns: Words = None) -> Array:
        return self._block(self.log_ratios, rows, columns)

    def _block(self, matrix: Array, rows: Words, columns: Words) -> Array:
        matrix = matrix if rows is None else matrix[word_indices(rows, self.size)]
        return matrix if columns is None else matrix[:, word_indices(columns, self.size)]


def draw_words(plan: StaticPlan, key: Array) -> Array | None:
    return None if plan.kept == plan.size else perturb.keep_words(key, plan.size, plan.keep)


def draw_questions(plan: StaticPlan, model: Model, words: Array | None, key: Array) -> Questions:
    if plan.uses_symmetry:
        return representative_questions(plan.ensemble.attributes)
    return model.questions(words, sample=plan.questions_sample, key=key)


def trial_keys(seed: ArrayLike, realization: ArrayLike, noise_seed: ArrayLike) -> Array:
    """For the words, the questions, the pairs, the noise, a user's perturbation, and what comes after."""
    # Splitting a key is folding 0, 1, … into it, so the offset keeps these apart from the model's keys.
    return jax.random.split(jax.random.fold_in(realization_key(seed, realization), noise_seed + 2), 6)


@full_precision()
def draw_sample(
    plan: StaticPlan, traced: TracedValues, realization: ArrayLike, noise_seed: ArrayLike
) -> Sample:
    plan = plan.given(traced)
    model = plan.ensemble.draw(traced.seed, realization)
    word_key, question_key, pair_key, noise_key, own_key, key = trial_keys(
        traced.seed, realization, noise_seed
    )
    words = draw_words(plan, word_key)
    log_ratio, log_weights = model.log_ratio(words, words), model.log_weights(words)
    if plan.has_pairs:
        counts = jnp.asarray(
            perturb.draw_pairs(pair_key, jnp.exp(log_pair_weights(model, words, words)), traced.pairs)
        )
        log_ratio = perturb.estimate_log_ratio(counts)
        log_weights = jnp.log((counts + 0.5).mean(1) / traced.pairs)
    log_ratio = log_ratio.astype(plan.dtype)
    if plan.has_noise and not plan.solver.draws_noise:
        log_ratio = perturb.add_noise(noise_key, log_ratio, traced.noise)
    if plan.has_pruning:
        log_ratio = perturb.prune_pairs(
            log_ratio, model.attributes(words), _pruned_attribute(model, traced.pruned)
        )
    if plan.perturb:
        shape, log_ratio = log_ratio.shape, plan.perturb(own_key, log_ratio, model.attributes(words))
        require(jnp.shape(log_ratio) == shape, f"perturb must return a matrix of shape {shape}.")
    questions = draw_questions(plan, model, words, question_key)
    return Sample(
        model, words, log_ratio.astype(plan.dtype), log_weights.astype(plan.dtype), questions, noise_key, key
    )


def _pruned_attribute(model: Model, pruned: ArrayLike) -> Array:
    if not hasattr(model, "strengths"):
        return jnp.asarray(pruned)
    strengths, pruned = cast(AttributeModel, model).strengths, jnp.asarray(pruned)
    by_strength = 1 + jnp.where(
        pruned == PRUNED_BY_STRENGTH["strongest"], strengths.argmax(), strengths.argmin()
    )
    return jnp.where(pruned > 0, pruned, by_strength.astype(pruned.dtype))


def is_symmetric(plan: StaticPlan, log_ratio: Array | None) -> Array:
    """Checked for users' code only, since `eigh` would quietly read just one triangle."""
    if (
        log_ratio is None
        or not plan.solver.needs_matrix
        or not (plan.perturb or callable(plan.ensemble.model))
    ):
        return jnp.array(True)
    return ~(jnp.abs(log_ratio - log_ratio.T) > 1e-4 * (1 + jnp.abs(log_ratio))).any()


def parameters_of(model: Model, axes: Collection[str] = ()) -> dict[str, Array]:
    """The model's arrays. Ranks and senses are as long as the vocabulary, so are left to `rebuild_trial`."""
    leaves = jax.tree.leaves_with_path(eqx.filter(innermost(model), eqx.is_array))
    named = {jax.tree_util.keystr(path, simple=True, separator="_"): leaf for path, leaf in leaves}
    return {PARAMETER + "model_" * (name in axes) + name: leaf for name, leaf in named.items()}
