"""Defines the distribution from which each realization draws its model."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core.arrays import Numbers, Readable, full_precision, is_traced
from ..core.choices import Target
from ..core.options import UnusedOptions
from ..core.parsing import Parser, listed, not_negative, number, one_of, positive, several, whole
from ..errors import require
from ..models import MODELS
from ..models.attribute import AttributeModel, ModelKind, check_size
from ..models.base import Model, true_core
from ..models.factors import FactorModel, shapes_of
from ..models.priors import BUILT_IN, FixedPrior, Prior, UniformPrior, as_prior
from ..models.vocabulary import MergedModel, ZipfModel, innermost
from .sobol import SobolPrior

Precision: TypeAlias = type[np.floating]
FACTORS = "factors"
USUAL_REACH = 0.25
USUAL_ATTRIBUTES = 8
# So many words show which of a model's features are not constant.
PROBED_WORDS = 4096
# A realization's key is split in two for its model, and noise seeds fold in the numbers from 2 to 2³¹ + 1.
ZIPF_STREAM = np.uint32(2**32 - 1)
MERGE_STREAM = np.uint32(2**32 - 2)


def traceable(parse: Parser[object]) -> Parser[object]:
    """Return a parser that lets traced values pass, since `jit`, `vmap` and `grad` hide them."""
    return lambda name, value: value if is_traced(value) else parse(name, value)


def single(parse: Parser[object]) -> Parser[object]:
    """Return a parser of one value, for an option of which a sweep takes several."""

    def parse_one(name: str, value: object) -> object:
        require(
            not is_traced(value),
            f"{name} sets a shape or a branch, so it cannot be traced.",
        )
        values = listed(name, value, parse)
        require(len(values) == 1, f"Give one value of {name}. Only sweep takes several.")
        return values[0]

    return parse_one


def is_set(value: object) -> bool:
    """Return whether a number may be other than 0."""
    return eqx.is_array(value) or bool(value)


def is_user_code(value: object) -> bool:
    """Return whether an option holds a user's function or module."""
    return callable(value) and type(value) not in (*BUILT_IN, SobolPrior)


def _model(name: str, value: object) -> object:
    if hasattr(value, "log_ratio"):
        is_class = isinstance(value, type)
        kind = getattr(value, "__name__", type(value).__name__)
        require(
            callable(value) and not (is_class and value.__module__.startswith("jaxsem.")),
            f"{name} is a name, or a function that makes the model of each realization. Pass "
            f"model=lambda key, strengths: {f'{kind}(strengths)' if is_class else 'your_model'}.",
        )
    return value if callable(value) else one_of(name, value, (*MODELS, FACTORS))


def _prior(name: str, value: object) -> Prior:
    if not is_traced(value):
        return as_prior(name, value)
    return value if callable(value) else FixedPrior(tuple(jnp.ravel(jnp.asarray(value))))  # type: ignore[arg-type]


def _factors(name: str, value: object) -> tuple[str, ...]:
    return tuple(shape.name for shape in shapes_of(name, value))


def _share(name: str, value: object) -> float:
    require(0 <= (share := number(name, value)) <= 1, f"{name} must be from 0 to 1; got {value}.")
    return share


def _attribute_modes(model: Model) -> int:
    """Count the modes that the attributes of a user's model give its PMI."""
    words = jnp.asarray(np.random.default_rng(0).choice(model.size, min(model.size, PROBED_WORDS), False))
    if true_core(model) is not None:
        return int((np.ptp(np.asarray(model.features(words)), axis=0) > 0).sum())
    levels = len(model.levels) if isinstance(model, AttributeModel) else 2
    return model.attributes(words).shape[-1] * (levels - 1)


attribute_count = partial(whole, minimum=2)
# A model's own option takes one number, or else one for each attribute.
_FORMS = (
    Annotated[float | None, traceable(not_negative)],
    Annotated[tuple[float, ...] | None, traceable(several(number, distinct=False))],
)


class ModelParameters(Readable):
    """Has a field for each named model, with the option that it takes beside its strengths."""

    __annotations__ = {
        kind.parameter: Annotated[_FORMS[kind.per_attribute], f"{kind.help} Default: {kind.default:g}."]
        for kind in MODELS.values()
    }
    vars().update(dict.fromkeys(__annotations__))


class Ensemble(Readable):
    """Says which model is drawn.

    Args:
        model: The model's name, such as binary, ternary or correlated. If you give factors, it is factors. In
            Python, it may be a function (key, strengths) → `Model`.
        attributes: The number of attributes, d. A binary model has 2^d words. Default: as many as the fixed
            strengths, else 8, or 5 for ternary.
        strengths: How strongly each attribute draws like words together. Give fixed values, or draw them from
            uniform:LOW,HIGH or normal:MEAN,SD. In Python, it may be a function (key, d) → strengths.
        factors: Build the model from attributes of these shapes: binary, category:L, cycle:L, line:L or
            tree:BxD. L is the number of levels, and a tree has B^D.
        reach: The share of a cycle or line over which similarity falls by the factor e. Default: 0.25.
        zipf: The exponent A of frequencies that fall as rank^(−A), with random ranks.
        merge: Join this fraction of the words in random pairs, into words with two senses.
    """

    model: Annotated[str | Callable[[Array, Array], Model], _model] = "binary"
    attributes: Annotated[int | None, single(attribute_count)] = None
    strengths: Annotated[Prior, _prior] = UniformPrior()
    parameters: ModelParameters = ModelParameters()
    factors: Annotated[tuple[str, ...] | None, _factors] = None
    reach: Annotated[float | None, traceable(positive)] = None
    zipf: Annotated[float, traceable(not_negative)] = 0.0
    merge: Annotated[float, single(_share)] = 0.0

    @property
    def kind(self) -> ModelKind | None:
        return MODELS.get(self.model) if isinstance(self.model, str) and not self.factors else None

    @property
    def has_user_code(self) -> bool:
        return is_user_code(self.model) or is_user_code(self.strengths)

    @property
    def _fixed_strengths(self) -> int:
        return len(self.strengths.values) if type(self.strengths) is FixedPrior else 0

    @property
    def d(self) -> int:
        """Return the number of attributes."""
        if self.attributes or self.factors:
            return self.attributes or len(self.factors or ())
        usual = self.kind.default_attributes if self.kind else USUAL_ATTRIBUTES
        return self._fixed_strengths if self._fixed_strengths > 1 else usual

    @property
    def parameter(self) -> Numbers:
        """Return what the model takes beside its strengths."""
        if not (kind := self.kind):
            return USUAL_REACH if self.reach is None else self.reach
        value = getattr(self.parameters, kind.parameter)
        return ((kind.default,) if kind.per_attribute else kind.default) if value is None else value

    @property
    def _known_parameter(self) -> np.ndarray | None:
        return None if is_traced(self.parameter) else np.asarray(self.parameter)

    def usual_dim(self, target: Target = "pmi") -> int:
        """Return the dimension that holds all attributes: L − 1 for each attribute of L levels."""
        if self.factors:
            modes = sum(shape.levels - 1 for shape in shapes_of("factors", self.factors))
        elif self.kind:
            modes = self.d * (len(self.kind.model.levels) - 1)
        else:
            modes = _attribute_modes(innermost(self.draw(jax.random.key(0), np.float32))) or self.d
        # The top eigenvector of a matrix without negative cells has one sign, so it is no attribute.
        return modes + 1 if target in ("ratio", "ppmi") else modes

    @property
    def has_exact_ties(self) -> bool:
        """Return whether words that share their first K coordinates without noise do so exactly."""
        if self.merge:
            return False
        if self.factors:
            # The constant mode mixes with the modes of a line, and so mixes those of two lines together.
            return sum(name.startswith("line") for name in self.factors) < 2
        value = self._known_parameter
        return self.kind is not None and value is not None and self.kind.has_exact_ties(value)

    def check(self) -> None:
        require(
            self.factors or self.model != FACTORS, "Say which factors, such as --factors binary,cycle:12."
        )
        require(
            not self.factors or self.d == len(self.factors),
            "Each factor is one attribute, so factors set their number. Drop --attributes.",
        )
        counts = {"strengths": self._fixed_strengths}
        if self.kind:
            check_size(len(self.kind.model.levels), self.d)
            if (value := self._known_parameter) is not None:
                self.kind.check(value.astype(np.float32))
                counts[self.kind.parameter] = value.size
        for name, count in counts.items():
            require(
                count in (0, 1, self.d),
                f"Got {count} values of {name} for {self.d} attributes. Give one, or one each.",
            )

    def unused_options(self) -> UnusedOptions:
        others = {name: kind for name, kind in MODELS.items() if kind is not self.kind}
        unused = {kind.parameter: f"here: it belongs to --model {name}" for name, kind in others.items()}
        if not any(name.startswith(("cycle", "line")) for name in self.factors or ()):
            unused["reach"] = "here: it belongs to --factors with a cycle or a line"
        return unused

    def settled(self) -> dict[str, int | str | Numbers]:
        """Return the defaults that depend on other options, by name."""
        defaults: dict[str, int | str | Numbers] = {"attributes": self.d}
        name = self.kind.parameter if self.kind else "reach"
        if name not in self.unused_options():
            defaults[name] = self.parameter
        if self.factors:
            defaults["model"] = FACTORS
        return defaults

    @full_precision()
    def draw(self, key: Array, dtype: Precision) -> Model:
        strength_key, other_key = jax.random.split(key)
        strength_key = key if isinstance(self.strengths, SobolPrior) else strength_key
        strengths = jnp.asarray(self.strengths(strength_key, self.d), dtype)
        require(
            strengths.shape == (self.d,), f"The prior must return {self.d} strengths; got {strengths.shape}."
        )
        model = self.build(other_key, strengths)
        if is_set(self.zipf):
            model = ZipfModel(model, jnp.asarray(self.zipf, dtype), key=jax.random.fold_in(key, ZIPF_STREAM))
        if self.merge:
            model = MergedModel(model, self.merge, key=jax.random.fold_in(key, MERGE_STREAM))
        return model

    def build(self, key: Array, strengths: Array) -> Model:
        """Build the model, in the precision of the strengths."""
        dtype = strengths.dtype
        if callable(self.model):
            model = self.model(key, strengths)
            require(isinstance(model, Model), "The function in `model` must return a jaxsem.Model.")
            return jax.tree.map(
                lambda leaf: leaf.astype(dtype) if eqx.is_inexact_array(leaf) else leaf, model
            )
        parameter = jnp.asarray(self.parameter, dtype)
        if kind := self.kind:
            return kind.model(strengths, kind.draw(key, self.d, parameter))
        return FactorModel(self.factors or (), strengths, parameter)


def refuse_two_models(ensemble: Ensemble, is_model_given: bool) -> None:
    require(
        not (ensemble.factors and is_model_given) or ensemble.model == FACTORS,
        "factors make a model of their own. Drop --model.",
    )
