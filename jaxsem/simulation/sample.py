"""Draws a trial's random inputs: its model, its words, its perturbed log M and its questions."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Annotated, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.arrays import Readable, full_precision
from ..core.choices import MAX_PAIRS, TEXT_EPSILON, Target
from ..core.cooccurrence import Words, word_indices
from ..core.options import UnusedOptions
from ..core.parsing import Count, fraction, not_negative, one_of, whole
from ..core.types import Questions
from ..errors import require
from ..models import perturb
from ..models.attribute import representative_questions
from ..models.base import Model, log_pair_weights
from ..models.vocabulary import innermost
from ..montecarlo.table import PARAMETER
from .ensemble import Ensemble, Precision, is_set, single, traceable

SYMMETRIC = "check:symmetric"
SOLVED = "check:solved"
CHECKS = {
    SYMMETRIC: "your model or perturbation gave a log M that is not symmetric.",
    SOLVED: "the eigensolver failed or did not converge. A target that holds NaN or overflows does that: "
    "lower the noise, or try --float64 or --solver eigh.",
}
Pruned = int | Literal["strongest", "weakest"]
pair_count = partial(whole, maximum=MAX_PAIRS)


def pruned_attribute(name: str, value: object) -> int | str:
    is_word = isinstance(value, str) and value.isalpha()
    return one_of(name, value, ("strongest", "weakest")) if is_word else whole(name, value)


class Perturbations(Readable):
    """Says how a model is perturbed.

    Args:
        noise: The standard deviation σ of symmetric noise added to log M.
        keep: Keep this fraction of the words, at random.
        pairs: Estimate M from this many drawn word pairs, such as 1e6.
        pseudocount: Add this to each cell of the drawn counts. It sets how much rare words suffer. Counts of
            text get none, which is 0 here, with an epsilon of 0.01.
        prune_attribute: Set M = 1 for word pairs that differ only in this attribute: its number from 1,
            strongest or weakest.
        questions_sample: Ask at most this many random questions per trial.
        perturb: A function (key, log M, attributes) → log M, applied after the other perturbations.
    """

    noise: Annotated[float, traceable(single(not_negative))] = 0.0
    keep: Annotated[float, single(fraction)] = 1.0
    pairs: Annotated[float | None, traceable(single(pair_count))] = None
    pseudocount: Annotated[float, traceable(single(not_negative))] = 0.5
    prune_attribute: Annotated[Pruned | None, single(pruned_attribute)] = None
    questions_sample: Count | None = None
    perturb: Callable[[Array, Array, Array], Array] | None = None

    @property
    def changes_cells(self) -> bool:
        """Return whether a perturbation other than noise changes the matrix."""
        return any(option is not None for option in (self.pairs, self.prune_attribute, self.perturb))

    def unused_options(self) -> UnusedOptions:
        return {} if is_set(self.pairs) else {"pseudocount": "without pairs: it is added to drawn counts"}

    def check_target(self, target: Target, epsilon: ArrayLike) -> None:
        """Refuse a target that is infinite where a pair was never drawn."""
        has_empty_cells = is_set(self.pairs) and not is_set(self.pseudocount)
        require(
            not has_empty_cells or target != "pmi" or is_set(epsilon),
            "With a pseudocount of 0, the PMI of a pair that was never drawn is infinite. Give an epsilon, "
            f"such as the {TEXT_EPSILON} that text gets, or another target, or a pseudocount above 0.",
        )

    def unused_frequencies(self, ensemble: Ensemble) -> UnusedOptions:
        """Return the options of word frequencies that have no effect on what depends on M alone."""
        reason = "without pairs or merge, since M does not depend on how frequent words are"
        return {} if self.pairs or ensemble.merge else {"zipf": reason}

    def with_traceable_counts(self) -> "Perturbations":
        """Return it with the pairs as a float and the pruned attribute as an array, which can be traced."""
        pairs = float(self.pairs) if isinstance(self.pairs, int) else self.pairs
        traceable = replace(self, pairs=pairs)
        if isinstance(self.prune_attribute, int):
            return eqx.tree_at(attrgetter("prune_attribute"), traceable, np.int32(self.prune_attribute))
        return traceable

    def draw_words(self, model: Model, key: Array) -> Array | None:
        keeps_all = perturb.kept_count(model.size, self.keep) == model.size
        return None if keeps_all else perturb.keep_words(key, model.size, self.keep)


def static_floats_of(ensemble: Ensemble, perturbations: Perturbations) -> set[str]:
    """Return the names of the floats that set a shape, or that leave a step out by being 0."""
    switches = {"zipf": ensemble.zipf, "noise": perturbations.noise}
    return {"keep", "merge", *(name for name, value in switches.items() if not is_set(value))}


class Sample(NamedTuple):
    """Holds a trial's draws. `words` is None if all are kept, and `next_key` is for what comes after."""

    model: Model
    words: Array | None
    log_ratio: Array
    log_weights: Array
    questions: Questions
    is_symmetric: Array
    noise_key: Array
    next_key: Array


@dataclass(frozen=True)
class Perturbed:
    """Gives a sample as co-occurrences: P(i,j) is proportional to w(i) w(j) M(i,j), with the perturbed M."""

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


@full_precision()
def draw_sample(
    ensemble: Ensemble,
    perturbations: Perturbations,
    dtype: Precision,
    key: Array,
    noise_seed: ArrayLike = 0,
    by_symmetry: bool = False,
    target: Target = "pmi",
    epsilon: ArrayLike = 0.0,
) -> Sample:
    """Draw a model and perturb it.

    Args:
        by_symmetry: whether one question stands for each family.
        target: the one that will be embedded, with its `epsilon`. It decides the slope of drawn pairs.
    """
    model = ensemble.draw(key, dtype)
    # Splitting a key is folding 0, 1, … into it, so the offset keeps these apart from the model's keys.
    keys = jax.random.split(jax.random.fold_in(key, noise_seed + 2), 6)
    word_key, question_key, pair_key, noise_key, own_key, next_key = keys
    words = perturbations.draw_words(model, word_key)
    log_ratio = model.log_ratio(words, words)
    log_weights = model.log_weights(words)
    if perturbations.pairs is not None:
        joint = jnp.exp(log_pair_weights(model, words, words))
        log_ratio, log_weights = perturb.estimate_from_pairs(
            pair_key, joint, perturbations.pairs, perturbations.pseudocount, target, epsilon
        )
    log_ratio = log_ratio.astype(dtype)
    if is_set(perturbations.noise):
        log_ratio = perturb.add_noise(noise_key, log_ratio, perturbations.noise)
    if (pruned := perturbations.prune_attribute) is not None:
        log_ratio = perturb.prune_pairs(log_ratio, model.attributes(words), _numbered(pruned, model))
    if perturbations.perturb is not None:
        shape = log_ratio.shape
        log_ratio = perturbations.perturb(own_key, log_ratio, model.attributes(words))
        require(jnp.shape(log_ratio) == shape, f"perturb must return a matrix of shape {shape}.")
    if by_symmetry:
        questions = representative_questions(ensemble.d)
    else:
        questions = model.questions(words, sample=perturbations.questions_sample, key=question_key)
    log_ratio = log_ratio.astype(dtype)
    is_symmetric = jnp.array(True)
    if perturbations.perturb is not None or callable(ensemble.model):
        # eigh would quietly read just one triangle.
        is_symmetric = ~(jnp.abs(log_ratio - log_ratio.T) > 1e-4 * (1 + jnp.abs(log_ratio))).any()
    return Sample(
        model, words, log_ratio, log_weights.astype(dtype), questions, is_symmetric, noise_key, next_key
    )


def _numbered(pruned: Pruned, model: Model) -> Array:
    if not isinstance(pruned, str):
        return jnp.asarray(pruned)
    strengths = attrgetter("strengths")(model)
    return 1 + (strengths.argmax() if pruned == "strongest" else strengths.argmin())


def parameters_of(model: Model, axes: Collection[str] = ()) -> dict[str, Array]:
    """Return the model's arrays. Ranks and senses, which are long, are left to `rebuild_trial`."""
    leaves = jax.tree.leaves_with_path(eqx.filter(innermost(model), eqx.is_array))
    named = {jax.tree_util.keystr(path, simple=True, separator="_"): leaf for path, leaf in leaves}
    return {PARAMETER + "model_" * (name in axes) + name: leaf for name, leaf in named.items()}
