"""What can be known of a study's models before any is drawn."""

from dataclasses import dataclass, replace

import equinox as eqx
import jax
import jax.numpy as jnp

from ..core.choices import Target
from ..errors import require
from ..models.base import Model, closed_forms
from ..models.modes import Factors
from . import own_code
from .ensemble import Ensemble
from .options import BANDED, Study


@dataclass(frozen=True)
class Outline:
    """What all models of an ensemble share.

    Attributes:
        rank: the size of their PMI's core, or 0 if they have none.
        example: one of them, if a user's own function made it.
    """

    ensemble: Ensemble
    size: int
    attributes: int
    closed_forms: tuple[Target, ...]
    rank: int
    has_exact_ties: bool
    example: Model | None = None


def _has_own_draws(study: Study) -> bool:
    return bool({"model", "strengths"} & set(study.own_code))


def _outline(study: Study, d: int) -> Outline:
    ensemble = Ensemble.of(study, d)

    def shapes() -> tuple[Model, jax.Array, dict[Target, Factors]]:
        model = ensemble.draw(0, 0)
        return model, model.attributes(jnp.arange(1)), closed_forms(model)

    model, attributes, forms = eqx.filter_eval_shape(shapes)
    count, rank = attributes.shape[-1], forms["pmi"].shape[0] if "pmi" in forms else 0
    for pruned in study.prune_attribute or ():
        is_known = hasattr(model, "strengths") if isinstance(pruned, str) else pruned <= count
        require(is_known and count, f"Cannot prune attribute {pruned} of {count}.")
    outline = Outline(ensemble, model.size, count, tuple(forms), rank, ensemble.has_exact_ties)
    first = own_code.check_first_draws(ensemble, study) if _has_own_draws(study) else None
    if first is None or isinstance(study.model, str):
        return outline
    usable = own_code.true_closed_forms(first) if study.solver in ("auto", BANDED) else ()
    return replace(outline, closed_forms=usable, example=first)


def shared_outline(studies: list[Study], d: int) -> Outline:
    """For studies that differ only in traced values. It takes a shortcut only if that holds in them all."""
    # The one with most uneven words comes first, so that the program has their weights.
    studies = sorted(studies, key=lambda study: -study.zipf)
    outlines = [_outline(study, d) for study in (studies if _has_own_draws(studies[0]) else studies[:1])]
    return replace(
        outlines[0],
        closed_forms=tuple(
            target
            for target in outlines[0].closed_forms
            if all(target in each.closed_forms for each in outlines)
        ),
        has_exact_ties=all(Ensemble.of(study, d).has_exact_ties for study in studies),
    )
