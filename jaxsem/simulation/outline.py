"""What can be known of a study's models, and of a user's own functions, before a trial is compiled."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from ..core.arrays import concrete, full_precision, matmul
from ..core.options import Record
from ..core.parsing import Target
from ..errors import refuse_idle, require, warn
from ..models.attribute import check_strengths
from ..models.base import Model, closed_forms, definer
from ..models.modes import Factors, log_kronecker
from ..models.perturb import kept_count
from ..models.priors import UniformPrior
from ..models.vocabulary import innermost
from ..montecarlo.identity import Traceable, fingerprints
from ..montecarlo.programs import Point, abstract_key, one_of_each
from .ensemble import Ensemble, Precision, is_own
from .sample import Perturbations

CHECKED_WORDS = 32
# The methods through which a model's class can change a trial, with the arguments that mean all words.
MODEL_METHODS: dict[str, tuple[None, ...]] = {
    **dict.fromkeys(["log_weights", "attributes", "features", "questions"], (None,)),
    **dict.fromkeys(["all_questions", "family_attributes", "pmi_core", "factors"], ()),
}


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
    return {name: list(map(jnp.asarray, jax.tree.leaves(value))) for name, value in found.items()}


def own_calls(
    ensemble: Ensemble, damage: Perturbations, outline: Outline, dtype: Precision
) -> dict[str, Traceable]:
    """Each function of the user's that draws a trial's inputs, with the shapes that it is given."""
    key, calls = abstract_key(), dict[str, Traceable]()
    if is_own(ensemble.strengths):
        calls["strengths"] = ensemble.strengths, (key, ensemble.d)
    if is_own(ensemble.model):
        calls["model"] = _behaviour, (ensemble, key, jax.ShapeDtypeStruct((ensemble.d,), dtype))
    if damage.perturb is not None:
        attributes = jax.eval_shape(
            lambda key: ensemble.draw(key, dtype).attributes(jnp.arange(outline.kept)), key
        )
        calls["perturb"] = damage.perturb, (key, jax.ShapeDtypeStruct((outline.kept,) * 2, dtype), attributes)
    return calls


def fingerprint(programs: Iterable[Mapping[str, Traceable]]) -> Record:
    """What a result records of the `own_calls` of its programs. Nothing, if there are none."""
    calls = defaultdict(list)
    for own in programs:
        for name, call in own.items():
            calls[name].append(call)
    return {"own_code": fingerprints(calls)} if calls else {}


def refuse_unused_strengths(ensembles: Sequence[Ensemble], dtype: Precision) -> None:
    def ignores_strengths(ensemble: Ensemble) -> bool:
        inputs = abstract_key(), jax.ShapeDtypeStruct((ensemble.d,), dtype)
        program = jax.make_jaxpr(lambda *given: _behaviour(ensemble, *given))(*inputs).jaxpr
        used = [*program.outvars, *(value for equation in program.eqns for value in equation.invars)]
        return not any(value is program.invars[-1] for value in used)

    is_given = any(is_own(each.strengths) or each.strengths != UniformPrior() for each in ensembles)
    if is_own(ensembles[0].model) and is_given and all(map(ignores_strengths, ensembles)):
        refuse_idle("strengths", "on your model function, which does not use them")


def with_traced_parameters(points: list[Point], names: Collection[str], dtype: Precision) -> list[Point]:
    """The varied parameters of a user's functions become arrays, if those work without knowing them."""

    def traced(point: Point, name: str) -> Point:
        def convert(path: jax.tree_util.KeyPath, leaf: object) -> object:
            is_named = path[-1] == jax.tree_util.DictKey(name)
            return np.array(leaf, dtype if type(leaf) is float else np.int32) if is_named else leaf

        return replace(point, trial=jax.tree.map_with_path(convert, point.trial))

    firsts = [point for point in points if all(point.at[name] == points[0].at[name] for name in names)]

    def can_be_traced(name: str) -> bool:
        values = (point.at[name] for point in points)
        if not all(type(value) is float or (type(value) is int and abs(value) < 2**31) for value in values):
            return False
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings(
                    "error", ".*static"
                )  # Equinox only warns of a tracer in such a field.
                for trial in one_of_each([traced(point, name) for point in firsts]):
                    eqx.filter_eval_shape(type(trial).__call__, trial, abstract_key(), np.int32(0), True)
        except (
            Exception
        ):  # A branch, a shape or a slice each fail in their own way. A true fault comes up again.
            return False
        return True

    for name in list(filter(can_be_traced, names)):
        points = [traced(point, name) for point in points]
    return points
