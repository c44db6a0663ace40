"""A user's own functions in a study: telling them apart, and tracing their parameters where they allow it."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from ..core.options import Record
from ..errors import refuse_idle
from ..models.base import closed_forms, definer
from ..models.priors import UniformPrior
from ..montecarlo.fingerprint import Traceable, fingerprints
from ..montecarlo.programs import Point, abstract_key
from .ensemble import Ensemble, Precision, is_own
from .outline import Outline
from .sample import Perturbations

# The methods through which a model's class can change a trial, with the arguments that mean all words.
MODEL_METHODS: dict[str, tuple[None, ...]] = {
    **dict.fromkeys(["log_weights", "attributes", "features", "questions"], (None,)),
    **dict.fromkeys(["all_questions", "family_attributes", "pmi_core", "factors"], ()),
}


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


def with_traced_parameters(points: list[Point], names: Iterable[str], dtype: Precision) -> list[Point]:
    """The varied parameters of a user's functions become arrays, if those work without knowing them."""

    def traced(point: Point, name: str) -> Point:
        def convert(path: jax.tree_util.KeyPath, leaf: object) -> object:
            is_named = path[-1] == jax.tree_util.DictKey(name)
            return np.array(leaf, dtype if type(leaf) is float else np.int32) if is_named else leaf

        return replace(point, trial=jax.tree.map_with_path(convert, point.trial))

    def can_be_traced(name: str) -> bool:
        values = (point.at[name] for point in points)
        if not all(type(value) is float or (type(value) is int and abs(value) < 2**31) for value in values):
            return False
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings(
                    "error", ".*static"
                )  # Equinox only warns of a tracer in such a field.
                trial = traced(points[0], name).trial
                eqx.filter_eval_shape(type(trial).__call__, trial, abstract_key(), np.int32(0), True)
        except (
            Exception
        ):  # A branch, a shape or a slice each fail in their own way. A true fault comes up again.
            return False
        return True

    for name in list(filter(can_be_traced, names)):
        points = [traced(point, name) for point in points]
    return points
