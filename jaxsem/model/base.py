"""The interface of attribute models."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import floats
from ..core.errors import require
from ..core.questions import Questions
from ..core.spectrum import Spectrum
from . import grid, modes

MAX_WORDS = 2**22


class AttributeModel(eqx.Module):
    """A vocabulary with one word for each combination of attribute values.

    Words are in Kronecker order: attribute 1 varies slowest, and +1 comes first. A model of your own
    needs a `strengths` field, with one entry an attribute, and `interaction`. Override `pmi_core` or
    `factors` to give it closed-form spectra.

    In all methods, `rows`, `columns` and `words` are arrays of word indices, and None means all words.
    """

    strengths: eqx.AbstractVar[Array]
    levels: ClassVar[tuple[int, ...]] = (1, -1)

    def __check_init__(self) -> None:
        shape = jnp.shape(self.strengths)
        require(len(shape) == 1 and shape[0] > 0, f"Give one strength for each attribute; got shape {shape}.")
        check_size(len(self.levels), shape[0])

    @abc.abstractmethod
    def interaction(self, left: Float[Array, "n d"], right: Float[Array, "m d"]) -> Float[Array, "n m"]:
        """log M between words with the attributes `left` and words with the attributes `right`."""

    def pmi_core(self) -> Float[Array, "feature feature"] | None:
        """C such that log M = F C Fᵀ with F = `features()`, or None if there is no such form."""
        return None

    def factors(self) -> Float[Array, "attribute level level"] | None:
        """The matrices whose Kronecker product is M, or None if there are none."""
        return None

    @property
    def n_attributes(self) -> int:
        return self.strengths.shape[-1]

    @property
    def size(self) -> int:
        return len(self.levels) ** self.n_attributes

    def attributes(self, words: Any = None) -> Float[Array, "word attribute"]:
        """Each word's attribute values."""
        words = jnp.arange(self.size) if words is None else jnp.asarray(words)
        digits = grid.digits(words, len(self.levels), self.n_attributes)
        return jnp.asarray(self.levels, floats(self.strengths).dtype)[digits]

    def index(self, attributes: Any) -> Int[np.ndarray, " word"]:
        """The indices of the words with these attribute values; the inverse of `attributes`."""
        matches = np.asarray(attributes)[..., None] == np.asarray(self.levels)
        require(
            matches.ndim > 1 and matches.shape[-2] == self.n_attributes and matches.any(-1).all(),
            f"Each word needs {self.n_attributes} attributes with values from {self.levels}.",
        )
        return matches.argmax(-1) @ grid.place_values(len(self.levels), self.n_attributes)

    def features(self, words: Any = None) -> Float[Array, "word feature"]:
        """A constant and the attributes. Over the whole vocabulary, FᵀF = V·I."""
        attributes = self.attributes(words)
        return jnp.hstack([jnp.ones_like(attributes[:, :1]), attributes])

    def log_ratio(self, rows: Any = None, columns: Any = None) -> Float[Array, "row column"]:
        """log M(i,j), the PMI."""
        return self.interaction(self.attributes(rows), self.attributes(columns))

    def ratio(self, rows: Any = None, columns: Any = None) -> Float[Array, "row column"]:
        """M(i,j)."""
        return jnp.exp(self.log_ratio(rows, columns))

    def log_weights(self, words: Any = None) -> Float[Array, " word"]:
        """log w(i), where P(i,j) is proportional to w(i) w(j) M(i,j). Uniform unless overridden."""
        return jnp.zeros_like(self.attributes(words)[:, 0])

    def row_sums(self) -> Float[Array, " word"]:
        """Σⱼ w(i) w(j) M(i,j). Override it where a formula beats the V² sum."""
        weights = jnp.exp(self.log_weights())
        return weights * jax.lax.map(
            lambda word: (self.ratio(word[None])[0] * weights).sum(), jnp.arange(self.size), batch_size=256
        )

    @property
    def marginals(self) -> Float[Array, " word"]:
        """P(i)."""
        sums = self.row_sums()
        return sums / sums.sum()

    def joint(self, rows: Any = None, columns: Any = None) -> Float[Array, "row column"]:
        """P(i,j). Its rows sum to P(i)."""
        return jnp.exp(log_pair_weights(self, rows, columns)) / self.row_sums().sum()

    def questions(self, words: Any = None, *, sample: int | None = None, key: Any = None) -> Questions:
        """For each pair of attributes k < l and each base word with both at −1: base, +k, +l and +k+l.

        Each pair of attributes is a family, in the order (1,2), (1,3), ….

        Args:
            words: a sorted subset of the vocabulary. Questions then index into it, and those that need
                another word get weight 0.
            sample: ask at most this many questions, drawn with `key`.
        """
        require(self.n_attributes >= 2, "An analogy needs at least 2 attributes.")
        require(
            self.levels[:2] == (1, -1),
            "A model's levels must start with 1, -1, or it must override questions.",
        )
        require(sample is None or key is not None, "Sampling questions needs a key.")
        return grid.questions(len(self.levels), self.n_attributes, words, sample, key)

    def spectrum(
        self, target: str = "pmi", k: int | None = None, *, order: str = "value", words: Any = None
    ) -> Spectrum:
        """The top k eigenpairs of "pmi" or "ratio" in closed form, without forming the matrix.

        For the PMI, `words` may restrict the vocabulary. Its null space is left as zero columns: any
        basis would do, and it adds nothing to an embedding.
        """
        size = self.size if words is None else len(words)
        k = size if k is None else k
        require(1 <= k <= size, f"k must be from 1 to the vocabulary size, {size}; got {k}.")
        if target == "pmi" and (core := self.pmi_core()) is not None:
            return modes.low_rank_spectrum(self.features(words), core, k, order, orthogonal=words is None)
        factors = self.factors() if target == "ratio" and words is None else None
        require(
            factors is not None,
            f"{type(self).__name__} has no closed form for {target!r} on these words. Use jaxsem.eigenpairs.",
        )
        return modes.kronecker_spectrum(factors, k, order)


def log_pair_weights(model: AttributeModel, rows: Any, columns: Any) -> Float[Array, "row column"]:
    """log P(i,j) up to a constant."""
    return model.log_ratio(rows, columns) + model.log_weights(rows)[:, None] + model.log_weights(columns)


def check_size(levels: int, attributes: int) -> None:
    most = int(np.log(MAX_WORDS + 0.5) / np.log(levels))
    require(
        attributes <= most,
        f"{attributes} attributes make {levels}^{attributes} words, past the limit of {MAX_WORDS:,}. "
        f"Use at most {most} attributes.",
    )


def per_attribute(name: str, values: Any, strengths: Array) -> Array:
    """One value, or one for each attribute, in the precision of the strengths."""
    values = floats(values, strengths.dtype)
    require(
        values.size == 1 or values.shape == strengths.shape,
        f"Give one {name}, or one for each of the {strengths.size} attributes; got {values.size}.",
    )
    return jnp.broadcast_to(values, strengths.shape)
