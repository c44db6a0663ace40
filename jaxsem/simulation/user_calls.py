"""Builds calls that show all that a user's prior, model and perturbation add to a trial."""

from collections.abc import Iterable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from ..errors import refuse_unused
from ..models.base import closed_forms, definer
from ..models.priors import UniformPrior
from ..montecarlo.jaxprs import uses_last_input
from ..montecarlo.programs import abstract_key
from ..montecarlo.user_code import Traces, UserCall
from .ensemble import Ensemble, Precision, is_user_code
from .sample import Perturbations
from .shapes import ModelShapes

# The methods through which a model's class can change a trial, with the arguments that mean all words.
MODEL_METHODS: dict[str, tuple[None, ...]] = {
    **dict.fromkeys(["log_weights", "attributes", "features", "questions"], (None,)),
    **dict.fromkeys(["all_questions", "family_attributes", "pmi_core", "factors"], ()),
}


def _is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("jaxsem.")


def _behaviour(build: PyTree, key: Array, strengths: Array) -> dict[str, PyTree]:
    """Return a model's arrays, and the results of what its class adds to jaxsem's own."""
    model = Ensemble(model=build).build(key, strengths)
    ancestor = next(base for base in type(model).__mro__ if _is_built_in(base))
    outputs: dict[str, PyTree] = {ancestor.__name__: eqx.filter(model, eqx.is_array_like)}
    if ancestor is not type(model):
        outputs["log_ratio"] = model.log_ratio(None, None)
    for name, arguments in MODEL_METHODS.items():
        if not _is_built_in(definer(model, name)):
            keywords = {"sample": None, "key": key} if name == "questions" else {}
            outputs[name] = getattr(model, name)(*arguments, **keywords)
    if not _is_built_in(definer(model, "spectrum")):
        outputs["spectrum"] = [model.spectrum(target, k=model.size) for target in closed_forms(model)]
    return {name: list(map(jnp.asarray, jax.tree.leaves(value))) for name, value in outputs.items()}


def user_calls_of(
    ensemble: Ensemble, perturbations: Perturbations, shapes: ModelShapes, dtype: Precision
) -> dict[str, UserCall]:
    """Return a call of each function of the user's that draws the inputs of a trial, keyed by its option."""
    key = abstract_key()
    calls = {}
    if is_user_code(ensemble.strengths):
        calls["strengths"] = UserCall(ensemble.strengths, (key, ensemble.d))
    if is_user_code(ensemble.model):
        strengths = jax.ShapeDtypeStruct((ensemble.d,), dtype)
        calls["model"] = UserCall(_behaviour, (ensemble.model, key, strengths))
    if perturbations.perturb is not None:
        log_ratio = jax.ShapeDtypeStruct((shapes.kept, shapes.kept), dtype)
        attributes = eqx.filter_eval_shape(
            lambda model: model.attributes(jnp.arange(shapes.kept)), shapes.abstract_model
        )
        calls["perturb"] = UserCall(perturbations.perturb, (key, log_ratio, attributes))
    return calls


def refuse_unused_strengths(ensembles: Iterable[Ensemble], programs: Iterable[Traces]) -> None:
    """Refuse a prior whose strengths a user's model ignores in all the programs of a study."""
    is_given = any(
        type(ensemble.strengths) is not UniformPrior or ensemble.strengths != UniformPrior()
        for ensemble in ensembles
    )
    models = [traces["model"].jaxpr.jaxpr for traces in programs if "model" in traces]
    if models and is_given and not any(map(uses_last_input, models)):
        refuse_unused("strengths", "on your model function, which does not use them")
