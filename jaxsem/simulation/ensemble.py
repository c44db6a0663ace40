"""The distribution of a study's models."""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..core.arrays import Numbers
from ..errors import require
from ..models import MODELS
from ..models.base import Model
from ..models.factors import FactorModel
from ..models.priors import Prior
from ..models.vocabulary import MergedModel, ZipfModel
from .options import FACTORS, ModelFunction, Study

# A realization's key is split in two for its model, and noise seeds fold in the numbers from 2 to 2³¹ + 1.
ZIPF_STREAM, MERGE_STREAM = np.uint32(2**32 - 1), np.uint32(2**32 - 2)


def realization_key(seed: ArrayLike, realization: ArrayLike) -> Array:
    # Any two words make a Threefry key. Each hash that is spared is a loop less to compile.
    words = jnp.stack([jnp.asarray(word, jnp.uint32) for word in (seed, realization)])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def parameter_name(model: object) -> str | None:
    """The option that a model with a name takes beside its strengths."""
    names = {FACTORS: "reach"} | {name: kind.parameter for name, kind in MODELS.items()}
    return names.get(model) if isinstance(model, str) else None


@dataclass(frozen=True)
class Ensemble:
    """`parameter` is the value of the option that `parameter_name` names. `zipf` is None for even words."""

    model: str | ModelFunction
    prior: Prior
    parameter: Numbers | None
    attributes: int
    dtype: type[np.floating]
    factors: tuple[str, ...] | None
    zipf: ArrayLike | None
    merge: float

    @classmethod
    def of(cls, study: Study, attributes: int) -> "Ensemble":
        parameter = getattr(study, parameter_name(study.model) or "", None)
        dtype = np.float64 if study.float64 else np.float32
        return cls(
            study.model,
            study.strengths,
            parameter,
            attributes,
            dtype,
            study.factors,
            study.zipf or None,
            study.merge,
        )

    def draw(self, seed: ArrayLike, realization: ArrayLike) -> Model:
        d, key = self.attributes, realization_key(seed, realization)
        strength_key, other_key = jax.random.split(key)
        strengths = jnp.asarray(self.prior(strength_key, d), self.dtype)
        require(strengths.shape == (d,), f"The prior must return {d} strengths; got {strengths.shape}.")
        model = self.build(other_key, strengths)
        if self.zipf is not None:
            model = ZipfModel(
                model, jnp.asarray(self.zipf, self.dtype), key=jax.random.fold_in(key, ZIPF_STREAM)
            )
        return (
            MergedModel(model, self.merge, key=jax.random.fold_in(key, MERGE_STREAM)) if self.merge else model
        )

    def build(self, key: Array, strengths: Array) -> Model:
        if isinstance(self.model, str):
            parameter = jnp.asarray(self.parameter, self.dtype)
            if self.factors:
                return FactorModel(self.factors, strengths, parameter)
            kind = MODELS[self.model]
            return kind.model(strengths, kind.draw(key, self.attributes, parameter))
        model = self.model(key, strengths)
        require(
            isinstance(model, Model), "The function in `model` must return a jaxsem.Model or AttributeModel."
        )
        return jax.tree.map(
            lambda leaf: leaf.astype(self.dtype) if eqx.is_inexact_array(leaf) else leaf, model
        )

    @property
    def has_exact_ties(self) -> bool:
        """Whether words that share their first K coordinates without noise do so exactly."""
        if self.merge:
            return False
        if self.factors:
            # The constant mode mixes with the modes of a line, and so mixes those of two lines together.
            return sum(name.startswith("line") for name in self.factors) < 2
        kind = MODELS.get(self.model) if isinstance(self.model, str) else None
        return kind is not None and kind.has_exact_ties(np.asarray(self.parameter))
