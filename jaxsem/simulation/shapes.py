"""Finds what can be known of the models of a study before a trial is compiled."""

from dataclasses import dataclass, field, replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ..core.arrays import full_precision, is_traced, matmul
from ..core.choices import Target
from ..core.types import Questions
from ..errors import refuse_unused, require, warn
from ..models.attribute import check_strengths, representative_questions
from ..models.base import Model, closed_forms
from ..models.modes import Factors, log_kronecker
from ..models.perturb import kept_count
from ..models.vocabulary import innermost
from ..montecarlo.programs import abstract_key, realization_key
from ..montecarlo.user_code import Static
from .ensemble import Ensemble, Precision, is_set, is_user_code
from .sample import Perturbations

CHECKED_WORDS = 32
CHECKED_DRAWS = 20


@dataclass(frozen=True)
class ModelShapes:
    """Holds the sizes that all the models of an ensemble share.

    Attributes:
        size: how many words a model has.
        kept: how many of those a trial has.
        rank: the size of the core of their PMI, or 0 if it has none.
        closed_forms: the targets whose spectra need no matrix.
        abstract_model: a model with a shape and a dtype in place of each array.
    """

    size: int
    kept: int
    attributes: int
    rank: int
    closed_forms: tuple[Target, ...]
    abstract_model: Model = field(compare=False, repr=False)

    def abstract_questions(self, perturbations: Perturbations, by_symmetry: bool) -> Questions:
        """Return the questions of a trial, with a shape and a dtype in place of each array."""

        def ask(model: Model, key: Array) -> Questions:
            if by_symmetry:
                return representative_questions(self.attributes)
            words = perturbations.draw_words(model, key)
            return model.questions(words, sample=perturbations.questions_sample, key=key)

        return eqx.filter_eval_shape(ask, self.abstract_model, abstract_key())


class ShapeFinder:
    """Finds the shapes of a study's models, once for all the points whose models differ only in floats.

    Values cannot be checked once they are compiled, so a user's own functions are also run, on the keys of
    the first realizations.
    """

    def __init__(self, seed: int = 0, realizations: int = 1) -> None:
        self.seed = seed
        self.checked_draws = min(realizations, CHECKED_DRAWS)
        self.shapes: dict[tuple[object, ...], ModelShapes] = {}
        self.closed_forms: dict[tuple[object, ...], tuple[Target, ...]] = {}

    def find(
        self, ensemble: Ensemble, perturbations: Perturbations, dtype: Precision, wants_forms: bool
    ) -> ModelShapes:
        """Return the shapes. A user's model keeps its closed forms only with `wants_forms`."""
        leaves, structure = jax.tree.flatten(ensemble)
        values = [
            leaf if isinstance(leaf, str | int | float | Static) else id(leaf)
            for leaf in leaves
            if ensemble.has_user_code or type(leaf) is not float
        ]
        sizes = (
            ensemble.merge,
            perturbations.keep,
            perturbations.questions_sample,
            perturbations.prune_attribute,
        )
        kind = (structure, *values, *sizes, is_set(ensemble.zipf), wants_forms)
        if (kind, dtype) not in self.shapes:
            shapes = _traced_shapes(ensemble, perturbations, dtype)
            if kind not in self.closed_forms:  # One precision shows what holds in both.
                self.closed_forms[kind] = self._checked_forms(
                    ensemble, perturbations, shapes, dtype, wants_forms
                )
            self.shapes[kind, dtype] = replace(shapes, closed_forms=self.closed_forms[kind])
        return self.shapes[kind, dtype]

    @full_precision()
    def _checked_forms(
        self,
        ensemble: Ensemble,
        perturbations: Perturbations,
        shapes: ModelShapes,
        dtype: Precision,
        wants_forms: bool,
    ) -> tuple[Target, ...]:
        """Check what the user's functions give, and return the closed forms that hold."""
        if not ensemble.has_user_code:
            return shapes.closed_forms
        models = [
            ensemble.draw(realization_key(self.seed, number), dtype) for number in range(self.checked_draws)
        ]
        if not is_user_code(ensemble.model):
            for model in models:
                check_strengths(vars(innermost(model))["strengths"])
            return shapes.closed_forms
        targets = shapes.closed_forms if wants_forms else ()

        def probe(model: Model) -> tuple[Questions, dict[Target, Array]]:
            key = jax.random.key(0)
            words = perturbations.draw_words(model, key)
            asked = model.questions(words, sample=perturbations.questions_sample, key=key)
            return asked, _agreement_of_closed_forms(model, targets)

        # One program compiles far sooner than its operations would one by one.
        asked, agreement = eqx.filter_jit(probe)(models[0])
        _check_questions(asked, perturbations.questions_sample, shapes.kept)
        return _true_closed_forms(models[0], agreement)


def _traced_shapes(ensemble: Ensemble, perturbations: Perturbations, dtype: Precision) -> ModelShapes:
    def draw(key: Array) -> tuple[Model, Array, dict[Target, Factors]]:
        model = ensemble.draw(key, dtype)
        return model, model.attributes(jnp.arange(1)), closed_forms(model)

    model, attributes, forms = eqx.filter_eval_shape(draw, abstract_key())
    count = attributes.shape[-1]
    if (pruned := perturbations.prune_attribute) is not None:
        is_known = hasattr(model, "strengths") if isinstance(pruned, str) else pruned <= count
        require(is_known and count, f"Cannot prune attribute {pruned} of {count}.")
    rank = forms["pmi"].shape[0] if "pmi" in forms else 0
    return ModelShapes(
        model.size, kept_count(model.size, perturbations.keep), count, rank, tuple(forms), model
    )


def _agreement_of_closed_forms(model: Model, targets: tuple[Target, ...]) -> dict[Target, Array]:
    """Return for each of these targets whether its closed form gives the log M of a sample of words."""
    if not targets:
        return {}
    words = jnp.asarray(np.random.default_rng(0).permutation(model.size)[:CHECKED_WORDS])
    log_ratio = model.log_ratio(words, words)
    tolerance = 1e-4 * jnp.maximum(jnp.abs(log_ratio).max(), 1)
    agreement = {}
    for target, part in closed_forms(model).items():
        if target == "pmi":
            features = model.features(words)
            claimed = matmul(matmul(features, jnp.asarray(part)), features.T)
        else:
            claimed = log_kronecker(part, words, words)
        agreement[target] = jnp.allclose(claimed.astype(log_ratio.dtype), log_ratio, rtol=0, atol=tolerance)
    return agreement


def _true_closed_forms(model: Model, agreement: dict[Target, Array]) -> tuple[Target, ...]:
    """Return the closed forms that are known to agree with log M, and warn of those that do not."""
    if is_traced(agreement):
        return ()
    for target in (target for target, agrees in agreement.items() if not agrees):
        method = "pmi_core" if target == "pmi" else "factors"
        warn(f"{type(model).__name__}.{method} does not give its log M, so the matrix is solved.")
    return tuple(target for target, agrees in agreement.items() if agrees)


def _check_questions(questions: Questions, sample: int | None, kept: int) -> None:
    if is_traced(questions):
        return
    asked = jax.device_get(questions)
    require(
        asked.prompts.min() >= 0 and max(asked.prompts.max(), asked.answers.max()) < kept,
        f"Your model's questions must index its {kept:,} kept words. Override all_questions, which need not "
        "know which are kept.",
    )
    require(
        0 <= asked.family.min() <= asked.family.max() < len(asked.total),
        "Each family needs an entry in `total`.",
    )
    if sample and (asked.weight > 0).sum() > sample:
        refuse_unused("questions_sample", "on this model, whose questions method ignores `sample`")
