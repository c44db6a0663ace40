"""What can be known of an ensemble's models before a trial is compiled, and checks of a user's own."""

from collections.abc import Iterable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import concrete, full_precision, matmul
from ..core.choices import Target
from ..errors import refuse_idle, require, warn
from ..models.attribute import check_strengths
from ..models.base import Model, closed_forms
from ..models.modes import Factors, log_kronecker
from ..models.perturb import kept_count
from ..models.vocabulary import innermost
from .ensemble import Ensemble, Precision, is_own
from .sample import Perturbations

CHECKED_WORDS = 32


class Outline(NamedTuple):
    """Of the models' `size` words, a trial has `kept`. `rank` is the size of their PMI's core, or 0."""

    size: int
    kept: int
    attributes: int
    rank: int
    closed_forms: tuple[Target, ...]


def outline_of(
    ensemble: Ensemble, damage: Perturbations, dtype: Precision, keys: Iterable[Array], wants_forms: bool
) -> Outline:
    """Values cannot be checked once compiled, so a user's own functions are run now, on these keys."""

    def shapes() -> tuple[Model, Array, dict[Target, Factors]]:
        model = ensemble.draw(jax.random.key(0), dtype)
        return model, model.attributes(jnp.arange(1)), closed_forms(model)

    model, attributes, forms = eqx.filter_eval_shape(shapes)
    count, rank = attributes.shape[-1], forms["pmi"].shape[0] if "pmi" in forms else 0
    if (pruned := damage.prune_attribute) is not None:
        is_known = hasattr(model, "strengths") if isinstance(pruned, str) else pruned <= count
        require(is_known and count, f"Cannot prune attribute {pruned} of {count}.")
    outline = Outline(model.size, kept_count(model.size, damage.keep), count, rank, tuple(forms))
    if not (is_own(ensemble.model) or is_own(ensemble.strengths)):
        return outline
    with jax.ensure_compile_time_eval(), full_precision():
        models = [ensemble.draw(key, dtype) for key in keys]
        if is_own(ensemble.model):
            _check_questions(models[0], damage, outline.kept)
            return outline._replace(closed_forms=_true_closed_forms(models[0]) if wants_forms else ())
        for each in models:
            check_strengths(vars(innermost(each))["strengths"])
    return outline


def _true_closed_forms(model: Model) -> tuple[Target, ...]:
    """Those of the model's closed forms that agree with its log M, on a sample of words."""
    words = jnp.asarray(np.random.default_rng(0).permutation(model.size)[:CHECKED_WORDS])
    if (log_ratio := concrete(model.log_ratio(words, words))) is None:
        return ()
    true = []
    for target, part in closed_forms(model).items():
        if target == "pmi":
            features = model.features(words)
            claimed = matmul(matmul(features, jnp.asarray(part)), features.T)
        else:
            claimed = log_kronecker(part, words, words)
        if np.allclose(claimed, log_ratio, rtol=0, atol=1e-4 * max(np.abs(log_ratio).max(), 1)):
            true.append(target)
        else:
            method = "pmi_core" if target == "pmi" else "factors"
            warn(f"{type(model).__name__}.{method} does not give its log M, so the matrix is solved.")
    return tuple(true)


def _check_questions(model: Model, damage: Perturbations, kept: int) -> None:
    key, sample = jax.random.key(0), damage.questions_sample
    asked = model.questions(damage.draw_words(model, key), sample=sample, key=key)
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
        refuse_idle("questions_sample", "on this model, whose questions method ignores `sample`")
