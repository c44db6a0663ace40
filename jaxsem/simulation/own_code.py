"""A user's own functions in a study: checking them before they are compiled, and telling them apart."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from ..core.arrays import full_precision, matmul
from ..core.choices import Target
from ..core.options import Record
from ..errors import refuse_idle, require, warn
from ..models.attribute import check_strengths
from ..models.base import Model, closed_forms, definer
from ..models.modes import log_kronecker
from ..models.vocabulary import innermost
from ..montecarlo.fingerprint import Call, fingerprints
from .ensemble import Ensemble
from .options import Measurement, Study
from .plan import StaticPlan, TracedValues
from .sample import draw_questions, draw_words
from .trial import measured_by, record_trial, run_trial, wants_key

CHECKED_DRAWS, CHECKED_WORDS = 20, 32
# The methods through which a model's class can change a trial, with the arguments that mean all words.
MODEL_METHODS: dict[str, tuple[None, ...]] = {
    **dict.fromkeys(["log_weights", "attributes", "features", "questions"], (None,)),
    **dict.fromkeys(["all_questions", "family_attributes", "pmi_core", "factors"], ()),
}


def check_first_draws(ensemble: Ensemble, study: Study) -> Model:
    """Values cannot be checked once compiled, so look at a few now. Returns the first model."""
    models = [ensemble.draw(study.seed, number) for number in range(min(study.realizations, CHECKED_DRAWS))]
    for model in models if isinstance(ensemble.model, str) else ():
        check_strengths(vars(innermost(model))["strengths"])
    return models[0]


@full_precision()
def true_closed_forms(model: Model) -> tuple[Target, ...]:
    """Those of the model's closed forms that agree with its log M, on a sample of words."""
    words = jnp.asarray(np.random.default_rng(0).permutation(model.size)[:CHECKED_WORDS])
    log_ratio, true = np.asarray(model.log_ratio(words, words)), []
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


def check_questions(plan: StaticPlan, model: Model) -> None:
    key = jax.random.key(0)
    asked = draw_questions(plan, model, draw_words(plan, key), key)
    require(
        asked.prompts.min() >= 0 and max(asked.prompts.max(), asked.answers.max()) < plan.kept,
        f"Your model's questions must index its {plan.kept:,} kept words. Override all_questions, which "
        "need not know which are kept.",
    )
    require(
        0 <= asked.family.min() <= asked.family.max() < len(asked.total),
        "Each family needs an entry in `total`.",
    )
    if plan.questions_sample and (asked.weight > 0).sum() > plan.questions_sample:
        refuse_idle("questions_sample", "on this model, whose questions method ignores `sample`")


def _model_inputs(ensemble: Ensemble) -> tuple[PyTree, ...]:
    return _abstract_key(), jax.ShapeDtypeStruct((ensemble.attributes,), ensemble.dtype)


def _abstract_key() -> PyTree:
    return jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32"))


def _is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("jaxsem.")


def _behaviour(ensemble: Ensemble, key: Array, strengths: Array) -> dict[str, PyTree]:
    """A model's arrays, and the results of what its class adds to jaxsem's own."""
    model = ensemble.build(key, strengths)
    ancestor = next(base for base in type(model).__mro__ if _is_built_in(base))
    found: dict[str, PyTree] = {ancestor.__name__: eqx.filter(model, eqx.is_array_like)}
    if ancestor is not type(model):
        found["log_ratio"] = model.log_ratio(None, None)
    for name, arguments in MODEL_METHODS.items():
        if not _is_built_in(definer(model, name)):
            keywords = {"sample": None, "key": key} if name == "questions" else {}
            found[name] = getattr(model, name)(*arguments, **keywords)
    if not _is_built_in(definer(model, "spectrum")):
        found["spectrum"] = [model.spectrum(target, k=model.size) for target in closed_forms(model)]
    return {name: jax.tree.leaves(value) for name, value in found.items()}


def can_be_traced(plan: StaticPlan, traced: TracedValues) -> bool:
    """Whether the user's functions work without knowing the values of the `keywords`."""
    try:
        with jax.enable_x64(plan.needs_x64), warnings.catch_warnings():
            # Equinox only warns of a traced value in a static field.
            warnings.filterwarnings("error", ".*static")
            jax.eval_shape(partial(record_trial, plan, "cpu"), traced, np.int32(0), np.int32(0))
    except Exception:  # A branch, a shape or a slice each fail in their own way. A true fault comes up again.
        return False
    return True


def ignores_strengths(ensemble: Ensemble) -> bool:
    program = jax.make_jaxpr(partial(_behaviour, ensemble))(*_model_inputs(ensemble)).jaxpr
    used = [*program.outvars, *(value for equation in program.eqns for value in equation.invars)]
    return not any(value is program.invars[-1] for value in used)


def _calls(plan: StaticPlan, traced: TracedValues, name: str) -> Call:
    ensemble = plan.ensemble
    if name == "strengths":
        return lambda key: ensemble.prior(key, ensemble.attributes), (_abstract_key(),)
    if name == "model":
        return partial(_behaviour, ensemble), _model_inputs(ensemble)
    if name == "perturb":
        attributes = jax.eval_shape(lambda: ensemble.draw(0, 0).attributes(jnp.arange(plan.kept)))
        matrix = jax.ShapeDtypeStruct((plan.kept, plan.kept), plan.dtype)
        return _fresh(plan.perturb), (_abstract_key(), matrix, attributes)
    outline = eqx.filter_eval_shape(partial(run_trial, plan, "cpu"), traced, np.int32(0), np.int32(0))
    arrays, rest = eqx.partition(outline, lambda leaf: isinstance(leaf, jax.ShapeDtypeStruct))
    measure = cast(Measurement, plan.measure)
    keys = [_abstract_key()] if wants_key(measure) else []
    return lambda arrays, *key: dict(measured_by(measure, eqx.combine(arrays, rest), *key)), (arrays, *keys)


def _fresh(function: Callable[..., PyTree] | None) -> Callable[..., PyTree]:
    """JAX remembers its trace of a function, and would miss that an array which it reads has changed."""
    assert function is not None
    return lambda *arguments: function(*arguments)


def fingerprint(names: Iterable[str], programs: Iterable[tuple[StaticPlan, TracedValues]]) -> Record:
    """What a result records of the user's functions in these options. Nothing, if there are none."""
    calls: dict[str, list[Call]] = defaultdict(list)
    programs = list(programs)
    with jax.enable_x64(programs[0][0].needs_x64):
        for name in names:
            calls[name] += [_calls(plan, traced, name) for plan, traced in programs]
        return {"own_code": fingerprints(calls)} if calls else {}
